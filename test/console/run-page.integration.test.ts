import { describeInBrowser } from '../support/browser.js';
import { approval, bash } from '../support/runs.js';
import { MOUSE, sees } from './person.js';
import { openScene } from './scene.js';

const { inspect, choose, type, press } = MOUSE;
const LAPTOP = { viewport: { width: 1280, height: 900 } };

describeInBrowser('what the console says of a run', () => {
  let scene, client;
  beforeAll(async () => {
    scene = await openScene();
    client = scene.service.client;
  });
  afterEach(async () => expect(await scene.tidy()).toEqual([]));
  afterAll(() => scene?.close());

  test('an unknown cost is not drawn as a spent budget', async () => {
    await scene.start('free', { id: 'say', type: 'agent', model: 'unpriced/small', prompt: 'Greet.' });
    await scene.ended('free');
    const page = await scene.visit('#/runs/free', LAPTOP);
    const card = page.getByRole('region', { name: 'Budget' });
    await sees(card, /^Cost unknown · 1 call of 500/);
    await sees(card, 'The limit of $5.00 cannot count');
    expect((await card.locator('.meter span').boundingBox()).width).toBeLessThan(10);
    await inspect(page, 'unpriced');
  });

  test('a run with no planner has no Planner tab', async () => {
    await client.start({ id: 'direct', goal: 'Greet', strategy: 'direct' });
    await scene.ended('direct');
    const page = await scene.visit('#/runs/direct');
    await page.getByRole('tab', { name: 'Revisions' }).waitFor();
    expect(await page.getByRole('tab', { name: 'Planner' }).count()).toBe(0);
  });

  test('all nine tabs fit on one line', async () => {
    await client.start({ id: 'full', goal: 'Prepare release 2.4.0', accept: ['true'] });
    await client.get('full', { wait: '90s' });
    await client.decide('full', 'sign-off', { decision: 'approve' });
    await scene.ended('full');
    const page = await scene.visit('#/runs/full', LAPTOP);
    const tabs = page.getByRole('tablist', { name: 'Views of the run' }).getByRole('tab');
    await tabs.nth(8).waitFor();
    expect(new Set(await tabs.evaluateAll((all) => all.map((tab) => tab.offsetTop))).size).toBe(1);
    await inspect(page, 'tabs');
  });

  test('an outside agent is named on its step', async () => {
    const fix = { id: 'fix', type: 'agent', agent: 'opencode', prompt: 'Never started.', deps: ['hold'] };
    await scene.start('outside', approval('hold'), fix);
    const page = await scene.visit('#/runs/outside?step=fix', LAPTOP);
    await sees(page.getByRole('region', { name: 'Step', exact: true }), 'agent · opencode');
    await sees(page.locator('.node'), 'opencode');
    await inspect(page, 'outside');
    await client.cancel('outside');
  });

  test('with an outside agent, planning first is neither offered nor sent', async () => {
    const page = await scene.visit('#/new');
    await type(page.getByLabel('What should be done?'), 'Greet');
    await choose(page.getByLabel('Strategy'), 'Plan first, then run the steps');
    await choose(page.getByRole('combobox', { name: 'Agent', exact: true }), 'opencode');
    expect(await page.getByRole('option', { name: 'Plan first' }).count()).toBe(0);
    await page.route('**/v1/runs', (route) => route.abort());
    const sent = page.waitForRequest((request) => request.method() === 'POST');
    await press(page, 'Start run');
    expect((await sent).postDataJSON()).toEqual({ id: expect.any(String), goal: 'Greet', agent: 'opencode' });
  });

  test("a run's row flags a failed undo", async () => {
    await scene.start(
      'left',
      bash('lock', 'true', { undo: 'false' }),
      bash('b', 'false', { deps: ['lock'] }),
    );
    const page = await scene.visit('#/runs', LAPTOP);
    await sees(page.locator('.run-row', { hasText: 'left' }), 'undo failed');
    await inspect(page, 'rows');
  });
});
