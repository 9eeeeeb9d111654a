import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BelayClient } from '../../src/client/client.js';
import { describeInBrowser } from '../support/browser.js';
import { eventually } from '../support/eventually.js';
import { approval, bash } from '../support/runs.js';
import { button, inspect, sees, WAYS } from './person.js';
import { ANA, openScene } from './scene.js';

const connection = (page) => page.getByRole('complementary', { name: 'Connection' });
const untilLive = (page) => connection(page).getByText('Out of date').waitFor({ state: 'detached' });

describeInBrowser('the console through tabs, links and outages', () => {
  let scene, service, client;
  beforeAll(async () => {
    scene = await openScene();
    ({ service } = scene);
    ({ client } = service);
  });
  afterEach(async () => expect(await scene.tidy()).toEqual([]));
  afterAll(() => scene?.close());

  async function beside(page, hash) {
    const other = await page.context().newPage();
    await other.goto(`${service.url}/${hash}`);
    return other;
  }

  test('with seven tabs of live logs, none polls and a cancel is sent', async () => {
    const wait = (name) => `until [ -e ${name} ]; do sleep 0.1; done`;
    await scene.start('loud', bash('talk', `echo one-$((0)); ${wait('more')}; echo two-$((0)); sleep 600`));
    const pages = [await scene.visit('#/runs/loud')];
    while (pages.length < 7) pages.push(await beside(pages[0], '#/runs/loud'));
    for (const page of pages) await sees(page.locator('.log'), 'one-0');
    // From here on, only a tab's own connection can bring news.
    await pages[0].context().route(/\/v1\/(gates|runs\/loud(\/steps.*)?)(\?.*)?$/, (route) => route.abort());
    writeFileSync(join(service.dir, 'more'), '');
    for (const page of pages) await sees(page.locator('.log'), 'two-0');
    await button(pages[6], 'Cancel').click();
    await button(pages[6], 'Cancel the run').click();
    await sees(pages[0], 'Cancelled by admin');
  });

  test('a frozen or killed service makes the page say that it is stale, until it is back', async () => {
    await scene.start('thaw', approval('ok'));
    const page = await scene.visit('#/runs/thaw');
    await button(page, 'Approve').waitFor();
    const { pid } = service.info();
    process.kill(pid, 'SIGSTOP');
    try {
      await sees(connection(page), 'Out of date since');
      await sees(page, 'was waiting');
      await inspect(page, 'stale');
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    await untilLive(page);

    await service.kill();
    await sees(connection(page), 'Belay does not answer');
    await button(page, 'Approve').click();
    await sees(page.getByRole('alert'), 'may or may not have been done');
    await service.restart();
    await untilLive(page);
    await client.decide('thaw', 'ok', { decision: 'reject' });
    await sees(page, 'admin chose “Reject”');
  });

  test('a tab that opens in an outage keeps its session, and works behind a proxy that passes no WebSocket', async () => {
    const first = await scene.visit('#/inbox');
    const context = first.context();
    await context.route('**/v1/**', (route) => route.abort());
    await context.routeWebSocket('**/v1/live', (socket) => socket.close());
    const page = await beside(first, '#/runs/later');
    await sees(page.getByRole('alert'), 'Belay does not answer');
    expect(await page.getByLabel('Token').count()).toBe(0);
    await inspect(page, 'connecting');
    await context.unroute('**/v1/**');
    await sees(page, 'There is no such run');
    await scene.start('later', bash('say', 'echo at last'));
    await sees(page.getByRole('region', { name: 'Result' }), 'at last');
  });

  test('a draft outlasts a session that ran out in another tab, and never passes to another person', async () => {
    await scene.start('drafted', approval('ok'));
    const page = await scene.visit('#/runs/drafted');
    const comment = page.getByLabel('Comment');
    await comment.fill('Half a thought');
    const other = await page.context().newPage();
    await other.route('**/v1/service', (route) => route.fulfill({ status: 401, json: {} }), { times: 1 });
    await other.goto(service.url);
    await sees(page, 'Your session has ended');
    await page.getByLabel('Token').fill(service.token);
    await page.keyboard.press('Enter');
    expect(await comment.inputValue()).toBe('Half a thought');
    await other.goto((await new BelayClient({ url: service.url, token: ANA }).signInLink()).url);
    await sees(page.locator('.caller'), 'ana');
    expect(await comment.inputValue()).toBe('');
  });

  describe.each(WAYS)('$name', ({ press, type, use, choose, inspect, tag, window }) => {
    test('signing out in one tab signs all out', async () => {
      await scene.start(`out-${tag}`, approval('ok'));
      const page = await scene.visit('#/inbox', window);
      const other = await beside(page, `#/runs/out-${tag}`);
      await button(other, 'Approve').waitFor();
      await press(page, 'Sign out');
      await other.getByLabel('Token').waitFor();
      expect(await button(other, 'Approve').count()).toBe(0);
    });

    test('a start whose answer was lost finds its run again, also after a reload', async () => {
      const page = await scene.visit('#/new', window);
      const goal = `Greet a team ${tag}`;
      await type(page.getByLabel('What should be done?'), goal);
      await type(page.getByLabel('Checks'), 'true\n\n echo fine \n');
      await type(page.getByLabel('Protected files'), 'test/**');
      await choose(page.getByLabel('Strategy'), 'Plan first, then run the steps');
      await page.route('**/v1/runs', (route) => route.fetch().then(() => route.abort()), { times: 1 });
      const sent = page.waitForRequest((request) => request.method() === 'POST');
      await press(page, 'Start run');
      const { id, ...request } = (await sent).postDataJSON();
      expect(request).toEqual({
        goal,
        accept: ['true', 'echo fine'],
        protect: ['test/**'],
        strategy: 'plan',
      });
      await sees(page.getByRole('alert'), 'Press again: it cannot start twice');
      await inspect(page, 'start');
      await page.reload();
      await press(page, 'Start run');
      await page.waitForURL(`**/runs/${id}`);
      expect((await client.list({ q: goal })).items).toHaveLength(1);
    });

    test('the page of a search, the tab and the step outlast Back and a reload', async () => {
      for (let n = 0; n < 51; n++) {
        const plan = {
          name: 'Quick-Check',
          steps: [
            { id: 'a', type: 'merge' },
            { id: 'b', type: 'merge' },
          ],
        };
        await client.start({ id: `paged-${n}`, workItem: 'JIRA-1', plan });
      }
      await eventually(
        'their ends',
        async () => (await client.list({ q: 'paged', status: 'running' })).items.length === 0,
      );
      const page = await scene.visit('#/runs', window);
      await type(page.getByLabel('Search'), tag === 'mouse' ? 'quick' : 'JIRA-1 ');
      await page.waitForURL(/q=/);
      await eventually(
        'only matches',
        async () => (await page.locator('.run-row', { hasText: 'paged' }).count()) === 25,
      );
      await inspect(page, 'paged');
      for (const number of [2, 3]) {
        await use(page.getByRole('link', { name: 'Next' }));
        await sees(page, `Page ${number}`);
      }
      await eventually('the last page', async () => (await page.locator('.run-row').count()) === 1);
      await use(page.locator('.run-row'));
      await use(page.getByRole('tab', { name: 'Steps' }));
      await use(page.locator('.step-row').first());
      await use(page.getByRole('tab', { name: 'Definition' }));
      await page.reload();
      await sees(page.getByRole('tabpanel', { name: 'Definition' }), 'id: a');
      await page.getByRole('tabpanel', { name: 'Steps' }).waitFor();
      await page.goBack();
      await page.goBack();
      await sees(page, 'Page 3');
    });

    test("a failed item shows its value, its command, and each try's log in order", async () => {
      const id = `item-${tag}`;
      const command =
        'echo to {{item}} in {{inputs.zone}}; sleep 0.5; echo slow >&2; sleep 0.5; echo no; false';
      const steps = [bash('push', command, { forEach: ['blue'], retries: 1, backoff: '1ms' })];
      await client.start({
        id,
        plan: { inputs: { zone: { type: 'string' } }, steps },
        inputs: { zone: 'eu' },
      });
      await scene.ended(id);
      const page = await scene.visit(`#/runs/${id}`, window);
      await use(page.getByRole('link', { name: 'push[0] (blue)' }));
      const panel = page.getByRole('region', { name: 'Step' });
      await sees(panel.getByRole('group', { name: 'Command' }), /^echo to '?blue'? in '?eu'?;/);
      expect(await panel.locator('.facts div').allTextContents()).toEqual(['itemblue', 'inputs.zoneeu']);
      const printed = 'to blue in eu\nslow\nno\n';
      expect(await panel.locator('.log :is(h3, pre)').allTextContents()).toEqual([
        'Try 1',
        printed,
        'Try 2',
        printed,
      ]);
      await inspect(page, 'item');
    });
  });
});
