/* global document, getComputedStyle */
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeInBrowser } from '../support/browser.js';
import { eventually } from '../support/eventually.js';
import { button, inspect, MOUSE, PHONE, sees, stopClock } from './person.js';
import { openScene, VIEWER } from './scene.js';

const { press } = MOUSE;
const tab = (page, name) => page.getByRole('tab', { name }).click();

describeInBrowser('the console', () => {
  let scene, client, start, ended;
  beforeAll(async () => {
    scene = await openScene({ temporal: 'embedded' });
    ({ start, ended } = scene);
    client = scene.service.client;
  });
  afterEach(async () => expect(await scene.tidy()).toEqual([]));
  afterAll(() => scene?.close());

  test('an empty console leads a newcomer to a first run', async () => {
    const page = await scene.visit('#/inbox');
    await sees(page.getByRole('region', { name: 'Getting started' }), '3 flows');
    await inspect(page, 'welcome');
    await page.getByRole('link', { name: 'Compute average' }).click();
    expect(await page.getByLabel('What should be done?').inputValue()).toBe('Compute average of [1,2,3,4]');
  });

  test('the printed link signs in once, and leaves the token nowhere', async () => {
    const { service } = scene;
    const [link] = await eventually('the link', () => /http\S+#\/sign-in\/\S+/.exec(service.output()));
    const page = await scene.blank();
    const response = await page.goto(link);
    await page.getByRole('heading', { name: 'Inbox' }).waitFor();
    expect(response.headers()['content-security-policy']).toMatch(/^default-src 'none'; script-src 'self';/);
    expect(page.url()).toBe(`${service.url}/#/inbox`);
    expect(service.output() + (await page.evaluate('JSON.stringify(localStorage)'))).not.toContain(
      service.token,
    );
    await press(page, 'Sign out');
    await page.goto(link);
    await sees(page, 'has been used or has expired');
    await inspect(page, 'sign-in');
    await page.goto((await service.cli(['console'])).stdout.trim());
    await page.getByRole('heading', { name: 'Inbox' }).waitFor();
  });

  test('a viewer who pastes a token reaches the linked run, and is offered no decision', async () => {
    await start('team/a b', { id: 'ask', type: 'approval' });
    const page = await scene.blank();
    await page.goto(`${scene.service.url}/#/runs/team%2Fa%20b`);
    await page.getByLabel('Token').fill(VIEWER);
    await page.keyboard.press('Enter');
    await sees(page, 'This waits for an approver');
    expect(await page.getByRole('button', { name: /Approve|Cancel|Steer/ }).count()).toBe(0);
  });

  test('on a phone, the inbox shows a command and a diff, and takes an edit and a rejection', async () => {
    const args = { path: 'limits.ini', content: 'retries = 5\ntimeout = 30\n' };
    await start('edit-me', { id: 'mark', type: 'bash', command: `touch ${'long'.repeat(30)}` });
    await start('reject-me', { id: 'raise', type: 'tool', tool: 'write_file', args });
    const page = await scene.visit('#/inbox', PHONE);
    const [command, write] = ['edit-me', 'reject-me'].map((name) => page.getByRole('article', { name }));
    await sees(command.locator('pre'), 'touch longlong');
    await sees(write, '+retries = 5');
    await inspect(page, 'phone');
    await press(command, 'Edit the command');
    await command.getByRole('textbox', { name: 'Command' }).fill('touch edited');
    await press(command, 'Allow as edited');
    await write.getByLabel('Comment').fill('Too many');
    await press(write, 'Refuse');
    expect((await ended('reject-me')).gates).toMatchObject([{ status: 'rejected', comment: 'Too many' }]);
    await ended('edit-me');
    expect(existsSync(join(scene.service.dir, 'edited'))).toBe(true);
  });

  test('a run is found by text, shows its record, and its cost is in the usage table', async () => {
    const steps = [
      { id: 'say', type: 'agent', model: 'efficient', prompt: 'Greet {{inputs.city}}.' },
      { id: 'ask', type: 'approval', deps: ['say'] },
    ];
    const plan = { name: 'audited', inputs: { city: { type: 'string' } }, steps };
    await client.start({ id: 'on-record', plan, inputs: { city: 'Oslo' } });
    await client.get('on-record', { wait: '90s' });
    await client.cancel('on-record');
    const page = await scene.visit('#/runs');
    await page.getByLabel('Search').fill(' AUDIT ');
    await page.waitForURL(/q=/);
    await page.getByLabel('Since').fill('2020-01-01');
    await page.waitForURL(/since=/);
    await eventually('the one match', async () => (await page.locator('.run-row').count()) === 1);
    await sees(page.locator('.run-row'), /\$0\.\d+/);
    await inspect(page, 'search');
    await page.locator('.run-row').click();
    for (const text of ['Started by admin', 'Oslo', 'Cancelled by admin'])
      await sees(page.getByRole('region', { name: 'Record' }), text);
    await inspect(page, 'record');
    await page.getByRole('link', { name: 'Usage' }).click();
    await page.getByRole('img', { name: /^dollars for each day/ }).waitFor();
    await sees(page.getByRole('region', { name: 'By model' }), 'mock/small');
    await sees(page.getByRole('region', { name: 'By flow' }), 'audited');
    await page.getByRole('link', { name: 'flow' }).click();
    await sees(page.getByRole('row', { name: 'audited' }), /\$0\.\d+/);
    await inspect(page, 'usage');
  });

  test('a goal is reviewed, watched and steered, with its cost, transcript and revisions', async () => {
    const page = await scene.visit('#/new');
    await page.getByLabel('What should be done?').fill('Prepare and publish release 2.4.0');
    await page.getByLabel('Budget in dollars').fill('0.5');
    await page.getByText('More options').click();
    await page.getByLabel('When out of quota').selectOption('wait');
    await page.getByLabel('Review the plan').check();
    await inspect(page, 'new');
    await press(page, 'Start run');
    await sees(page.getByRole('article'), 'command: echo published');
    const { budget } = await scene.service.client.get(page.url().split('/').at(-1));
    expect(budget).toMatchObject({ usd: 0.5, onUnavailable: 'wait' });
    await press(page, 'Run this plan');
    await press(page, 'Hide');
    await sees(page.getByRole('article'), 'Publish 2.4.0?');
    await sees(page.getByRole('region', { name: 'Budget' }), 'mock/small');
    await page.locator('.node', { hasText: 'notes' }).click();
    await sees(page.getByRole('region', { name: 'Step' }), 'Uploads resume');
    await inspect(page, 'run');
    await tab(page, 'Transcript');
    await sees(
      page.getByRole('tabpanel', { name: 'Transcript' }).locator('.user'),
      'Write the release notes.',
    );
    await tab(page, 'Timeline');
    await sees(page.locator('.critical'), 'checkout');
    await inspect(page, 'timeline');
    await tab(page, 'Checks');
    await sees(page, 'exit 0');
    await press(page, 'Steer');
    await page.getByLabel('Message').fill('Publish a canary');
    await press(page, 'Send');
    const review = page.getByRole('article', { name: /: plan\./ });
    await sees(review.locator('.added'), 'echo canary');
    await sees(review.locator('.added'), 'echo healthy');
    await press(review, 'Run this plan');
    await tab(page, 'Revisions');
    await sees(page.getByRole('tabpanel').locator('.removed'), 'echo published');
    await inspect(page, 'revisions');
  });

  test('a flow starts from its form, is cancelled, retried and approved by keyboard, and is listed', async () => {
    const page = await scene.visit('#/new');
    await tab(page, 'Flow');
    await page.getByLabel('Registered flow').selectOption('upper');
    await sees(page.getByRole('status'), 'Line 1: {{ inputs.word | upper }} is left as text');
    await inspect(page, 'warning');
    await page.getByLabel('Registered flow').selectOption('release');
    await page.getByRole('textbox', { name: 'version' }).fill('1.2.0');
    await page.getByLabel('notify').check();
    await inspect(page, 'new-flow');
    await press(page, 'Start run');
    await sees(page, 'Nothing more can happen');
    await press(page, 'Cancel');
    await page.keyboard.press('Enter');
    await press(page, 'Retry');
    await sees(page, 'Will keep');
    await page.keyboard.press('Enter');
    await page.getByRole('button', { name: 'Approve' }).waitFor();
    await page.locator('h1').click();
    for (const key of ['j', 'j', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
    await sees(page.getByRole('region', { name: 'Result' }), 'published 1.2.0 true');
    const id = page.url().split('/').at(-1);
    expect(await page.getByRole('link', { name: 'Open in Temporal' }).getAttribute('href')).toBe(
      `${scene.service.info().temporalUiUrl}/namespaces/default/workflows/${id}`,
    );
    await page.getByRole('link', { name: 'Run again' }).click();
    expect(await page.getByRole('textbox', { name: 'version' }).inputValue()).toBe('1.2.0');
    const sent = page.waitForRequest((request) => request.method() === 'POST');
    await press(page, 'Start run');
    expect((await sent).postDataJSON()).toMatchObject({ flow: 'release' });
    expect((await sent).postDataJSON().inputs).toEqual({ version: '1.2.0', notify: true });
    await sees(page.getByRole('article'), 'Publish 1.2.0?');
    await page.keyboard.type('gr');
    await sees(page.locator('.run-row'), id);
    await inspect(page, 'runs');
    await page.keyboard.type('/');
    await page.keyboard.type(id);
    await eventually('one row', async () => (await page.locator('.run-row').count()) === 1);
  });

  test('Run again keeps every limit of the request, also those that the form has no field for', async () => {
    const settings = {
      budget: { usd: 2, modelCalls: 7 },
      tools: ['calc'],
      context: 'Be brief.',
      strategy: 'plan',
      replan: 'never',
      review: true,
      isolate: false,
      snapshots: false,
    };
    const { id } = await scene.service.client.start({ goal: 'What is 2 + 3?', ...settings });
    expect(await scene.service.client.settings(id)).toEqual(settings);
    const page = await scene.visit(`#/new?from=${id}`);
    await sees(page, 'Also carried over: its list of tools, the rest of its budget, its context');
    await page.getByLabel('Budget in dollars').fill('3');
    const sent = page.waitForRequest((request) => request.method() === 'POST');
    await press(page, 'Start run');
    await page.waitForURL(/#\/runs\//);
    const again = (await sent).postDataJSON();
    expect(again).toMatchObject({ ...settings, budget: { usd: 3, modelCalls: 7 } });
    await Promise.all([id, again.id].map((run) => scene.service.client.cancel(run)));
  });

  test('numbers typed into a form keep their digits, and are shown with them', async () => {
    const page = await scene.visit('#/new');
    await tab(page, 'Flow');
    await page.getByLabel('Registered flow').selectOption('numbers');
    await page.getByRole('spinbutton', { name: 'id', exact: true }).fill('1311768467463790321');
    await page.getByRole('textbox', { name: 'prices' }).fill('[3.10]');
    await press(page, 'Start run');
    await sees(
      page.getByRole('region', { name: 'Result' }),
      /"id": 1311768467463790321,\s+"prices": \[\s+3\.10\s/,
    );
  });

  test("an approval's fields are a form, and its first answers are shown to the next person", async () => {
    const fields = {
      reason: { type: 'string', enum: ['fix', 'feature'], description: 'Why now' },
      hosts: { type: 'integer', minimum: 1, maximum: 3, default: 1 },
    };
    await start('two', { id: 'ok', type: 'approval', quorum: 2, fields });
    const page = await scene.visit('#/runs/two');
    await press(page, 'Approve');
    expect(await page.locator('select:focus:invalid').count()).toBe(1);
    await page.getByRole('combobox', { name: 'reason' }).selectOption('fix');
    await page.getByRole('spinbutton', { name: 'hosts' }).fill('2');
    await inspect(page, 'answers');
    await press(page, 'Approve');
    await sees(page, 'Approved by 1 of 2: admin');
    await sees(page, 'This waits for someone else');
    await inspect(page, 'quorum');
    expect(await page.locator('.gate dd').allTextContents()).toEqual(['fix', '2']);
    expect(await page.getByRole('button', { name: /^Approve/ }).count()).toBe(0);
    await press(page, 'Reject');
    expect(await ended('two')).toMatchObject({ stopReason: 'rejected' });
  });

  test('a schedule is made, fired, paused and deleted', async () => {
    const page = await scene.visit('#/schedules');
    await page.getByRole('link', { name: 'New schedule' }).click();
    await tab(page, 'Plan');
    await page.getByRole('textbox', { name: 'Name' }).fill('nightly');
    await page.getByRole('textbox', { name: 'When' }).fill('0 3 1 1 *');
    await inspect(page, 'new-schedule');
    await press(page, 'Create the schedule');
    const card = page.getByRole('article', { name: 'nightly' });
    const firings = [];
    page.on('request', (request) => request.url().endsWith('/trigger') && firings.push(request));
    await card.waitFor();
    await stopClock(page);
    await press(card, 'Run now');
    await sees(card.getByRole('status'), 'A run is starting');
    await button(card, 'Run now').click({ force: true });
    await page.clock.resume();
    await card.getByRole('link', { name: /^nightly/ }).waitFor();
    await press(card, 'Pause');
    await sees(card, 'paused');
    expect(firings).toHaveLength(1);
    await press(card, 'Delete…');
    await inspect(page, 'schedules');
    await press(card, 'Delete the schedule');
    await sees(page, 'Nothing is scheduled');
  });

  test('logs arrive while a command runs, and markup in them stays text', async () => {
    const markup = '<img src=x onerror=alert(1)><script>alert(2)</script>';
    const command = `echo '${markup}\u202e'; until [ -e go ]; do sleep 0.1; done`;
    await start('markup', { id: 'constructor', type: 'bash', command, description: markup });
    const page = await scene.visit('#/runs/markup');
    await sees(page.getByRole('tabpanel', { name: 'Logs' }).locator('pre'), `${markup}‹U+202E›`);
    writeFileSync(join(scene.service.dir, 'go'), '');
    await sees(page.getByRole('region', { name: 'Result' }), markup);
    expect(await page.locator('main img, main script').count()).toBe(0);
  });

  test('a run of 1,000 steps in nested groups draws a part of its graph, and finds any step', async () => {
    const chain = Array.from({ length: 499 }, (_, i) => ({
      id: `c${i}`,
      type: 'merge',
      deps: [i ? `c${i - 1}` : 'ask'],
    }));
    const wide = Array.from({ length: 500 }, (_, i) => ({ id: `w${i}`, type: 'merge', deps: ['c0'] }));
    const inner = { id: 'inner', type: 'group', steps: [{ id: 'ask', type: 'approval' }, ...chain, ...wide] };
    await start('large', { id: 'outer', type: 'group', steps: [inner] });
    const page = await scene.visit('#/runs/large?step=outer/inner/ask');
    await sees(page.locator('.node'), '500 steps');
    expect(await page.locator('.node').count()).toBe(80);
    await inspect(page, 'large');
    await tab(page, 'Steps');
    await page.getByLabel('Find a step').fill('c498');
    await page.getByRole('link', { name: 'c498' }).click();
    await tab(page, 'Graph');
    await sees(page.locator('.node[aria-current=true]'), 'c498');
    await press(page, 'Approve');
    await sees(page.getByRole('region', { name: 'Progress' }), '1,002 of 1,002');
  });

  test('the API page opens a route down to its fields, and the theme can be chosen', async () => {
    const page = await scene.visit('#/api');
    await page.locator('summary', { hasText: /POST\/v1\/runs(?!\/)/ }).click();
    await page.locator('summary', { hasText: /^Request/ }).click();
    await sees(page, 'The name of a registered flow.');
    await inspect(page, 'api');
    await press(page, 'Theme: auto');
    await press(page, 'Theme: light');
    await page.waitForFunction(() => getComputedStyle(document.body).backgroundColor === 'rgb(15, 18, 24)');
  });
});
