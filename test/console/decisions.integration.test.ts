import { BelayClient } from '../../src/client/client.js';
import { describeInBrowser } from '../support/browser.js';
import { eventually } from '../support/eventually.js';
import { approval, bash } from '../support/runs.js';
import { button, MOUSE, sees, stopClock, WAYS } from './person.js';
import { ANA, openScene } from './scene.js';

const cardOf = (page, run) => page.getByRole('article', { name: `${run}: ` });
const posted = (page) => page.waitForRequest((request) => /\/gates\//.test(request.url()));

describeInBrowser('deciding in the console', () => {
  let scene, client;
  const parked = async (request) => client.get((await client.start(request)).id, { wait: '90s' });
  const release = (id) => parked({ id, plan: { steps: [approval('ship')] } });
  beforeAll(async () => {
    scene = await openScene();
    client = scene.service.client;
  });
  afterEach(async () => {
    expect(await scene.tidy()).toEqual([]);
    for (const { run } of (await client.inbox()).items) await client.cancel(run);
  });
  afterAll(() => scene?.close());

  test.each([
    ['a desktop', WAYS[0]],
    ['a phone', WAYS[1]],
  ])('on %s no card moves as gates come and go, so a second tap approves nothing', async (device, way) => {
    const { inspect, window } = way;
    const [last, middle, first, late] = ['last', 'middle', 'first', 'late'].map(
      (name) => `${name} on ${device}`,
    );
    for (const id of [last, middle, first]) await release(id);
    const page = await scene.visit('#/inbox', window);
    const places = () => page.locator('article').evaluateAll((cards) => cards.map((card) => card.offsetTop));
    await cardOf(page, last).waitFor();
    const before = await places();

    const approve = button(cardOf(page, first), 'Approve');
    // A locator's click may scroll the page first, and then a second tap at the same place is on something else.
    await approve.click({ trial: true });
    const { x, y } = await approve.boundingBox();
    const tap = () => page.mouse.click(x + 5, y + 5);
    await tap();
    await sees(cardOf(page, first), 'You chose “Approve”');
    await tap();
    await release(late);
    await client.decide(middle, 'ship', { decision: 'reject', comment: 'Not today' });
    await sees(cardOf(page, middle), 'admin chose “Reject”');
    await cardOf(page, late).waitFor();
    await tap();
    expect(page.url()).toMatch(/#\/inbox$/);
    expect((await places()).slice(0, 3)).toEqual(before);
    expect((await client.inbox()).items.map(({ run }) => run)).toEqual([late, last]);
    await inspect(page, 'inbox');

    // The page's clock stands still from here on, so the press comes right after the move however slow this machine is.
    await stopClock(page);
    await button(page, 'Clear 2 decided').click();
    await cardOf(page, last).getByRole('button', { name: 'Approve', disabled: true }).click({ force: true });
    await page.clock.resume();
    await button(cardOf(page, last), 'Reject').click();
    expect(await scene.ended(last)).toMatchObject({ stopReason: 'rejected' });
  });

  test("another's approval makes the buttons wait again, and a person's own typing does not", async () => {
    await parked({ id: 'pair', plan: { steps: [approval('ship', { quorum: 2 })] } });
    const page = await scene.visit('#/inbox');
    const reject = button(page, 'Reject');
    await reject.click({ trial: true });
    await stopClock(page);
    const before = await reject.boundingBox();
    await MOUSE.type(page.getByLabel('Comment'), 'One\nTwo\nThree');
    await eventually('the move', async () => (await reject.boundingBox()).y > before.y);
    expect(await reject.isEnabled()).toBe(true);
    const ana = new BelayClient({ url: scene.service.url, token: ANA });
    await ana.decide('pair', 'ship', { decision: 'approve', comment: 'Fine by me' });
    // The cache tells the page of news by a timer.
    await eventually('the approval', () =>
      page.clock.runFor(1).then(() => page.getByText('Fine by me').count()),
    );
    expect(await reject.isEnabled()).toBe(false);
    await page.clock.resume();
    await reject.click({ trial: true });
  });

  describe.each(WAYS)('$name', ({ press, type, use, inspect, tag, window }) => {
    test('of two people who decide at once, the loser is told so, and it stays', async () => {
      const id = `race-${tag}`;
      await release(id);
      const [winner, loser] = await Promise.all([
        scene.visit('#/inbox', window, ANA),
        scene.visit('#/inbox', window),
      ]);
      const held = new Promise((resolve) => loser.route('**/gates/ship', resolve));
      await press(loser, 'Reject');
      await press(winner, 'Approve');
      await sees(winner.getByRole('status'), 'You chose “Approve”');
      await sees(loser, 'ana chose “Approve”');
      await (await held).continue();
      await sees(loser.getByRole('alert'), 'Your “Reject” did not count');
      await sees(loser, 'Clear 1 decided');
      await inspect(loser, 'lost');
      await sees(loser.getByRole('alert'), 'ana chose “Approve”');
      expect(await winner.getByRole('alert').count()).toBe(0);
    });

    test('a budget sends only the limit that was raised, so a model with no price goes on', async () => {
      const id = `unpriced-${tag}`;
      const steps = [{ id: 'say', type: 'agent', model: 'unpriced/small', prompt: 'Greet.' }];
      await parked({ id, plan: { steps }, budget: { modelCalls: 0 } });
      const page = await scene.visit(`#/runs/${id}`, window);
      await type(page.getByRole('spinbutton', { name: 'Model calls' }), '10');
      await inspect(page, 'budget');
      const sent = posted(page);
      await press(page, 'Raise the budget');
      expect((await sent).postDataJSON()).toEqual({ decision: 'approve', edit: { modelCalls: 10 } });
      expect(await scene.ended(id)).toMatchObject({ status: 'completed' });
    });

    test('a plan is sent back by one button, and its run stopped by another, whatever the comment says', async () => {
      const id = `plan-${tag}`;
      await parked({ id, goal: 'Prepare release 2.4.0', review: true });
      const page = await scene.visit(`#/runs/${id}`, window, ANA);
      const comment = page.getByRole('textbox', { name: 'Comment' });
      await type(comment, 'Only a canary');
      expect(await button(page, 'Edit the plan').count()).toBe(0);
      await press(page, 'Request changes');
      await sees(page.locator('.added'), 'echo canary');
      await type(comment, "Stop, don't do this");
      await sees(page, 'It ends, and this plan does not run. What you typed is not sent.');
      await inspect(page, 'plan');
      await press(page, 'Stop the run');
      expect(await scene.ended(id)).toMatchObject({ stopReason: 'rejected', plan: null });
    });

    test("a plan's editor marks errors on their lines, and its draft outlasts a link", async () => {
      const id = `edit-${tag}`;
      await parked({ id, review: true, plan: { steps: [bash('say', 'echo old')] } });
      const page = await scene.visit('#/inbox', window);
      await press(page, 'Edit the plan');
      expect(await button(page, 'Request changes').count()).toBe(0);
      const editor = page.getByLabel('Plan (YAML)');
      await type(editor, '');
      await press(page, 'Run the edited plan');
      await sees(page.getByRole('alert'), 'Nothing was sent');
      const plan = (deps) =>
        `steps:\n  - id: say\n    type: bash\n    deps: [${deps}]\n    command: echo new\n`;
      await type(editor, plan('nobody'));
      await sees(page.locator('.faults'), /^Line 4: .*nobody/);
      expect(await page.locator('.editor .failed').allTextContents()).toEqual(['4']);
      await inspect(page, 'editor');

      await use(cardOf(page, id).getByRole('link'));
      await page.getByRole('heading', { name: id, level: 1 }).waitFor();
      expect(await editor.inputValue()).toBe(plan('nobody'));
      await type(editor, plan(''));
      await press(page, 'Run the edited plan');
      expect(await scene.ended(id)).toMatchObject({ output: 'new' });
    });

    test("a question's card says what the run is for, and what becomes of a typed answer", async () => {
      const id = `asks-${tag}`;
      await parked({ id, goal: 'Greet a team', workItem: 'JIRA-1' });
      const page = await scene.visit('#/inbox', window);
      await page.getByRole('heading', { name: 'Greet a team' }).waitFor();
      await sees(page, `${id} · JIRA-1 · started by admin`);
      await type(page.getByLabel('Your answer'), 'The night shift');
      await sees(page, 'It ends here, and can be retried later. What you typed is not sent.');
      await inspect(page, 'question');
      await press(page, 'Send the answer');
      expect(await scene.ended(id)).toMatchObject({ steps: [{ id: 'greet', output: 'hello' }] });
    });

    test('steering that the planner could not act on is shown as dropped', async () => {
      const id = `steer-${tag}`;
      await parked({ id, goal: 'Prepare release 2.4.0', budget: { maxReplans: 0 } });
      const page = await scene.visit(`#/runs/${id}`, window);
      await press(page, 'Steer');
      await sees(page, 'If it cannot, the present plan goes on.');
      await type(page.getByLabel('Message'), 'Leave the release out');
      await press(page, 'Send');
      await sees(
        page.getByRole('alert'),
        'The message “Leave the release out” was not acted on. The planner failed',
      );
      await sees(page.getByRole('region', { name: 'Record' }), 'not acted on');
      await inspect(page, 'steer');
      expect((await scene.service.cli(['status', id])).stdout).toContain('not acted on (The planner failed');
    });
  });
});
