/* global document, getComputedStyle */
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeInBrowser } from '../support/browser.js';
import { eventually } from '../support/eventually.js';
import { openScene, photograph, VIEWER } from './scene.js';

const press = (where, name) => where.getByRole('button', { name, exact: true }).click();
const tab = (page, name) => page.getByRole('tab', { name }).click();
const sees = (where, text) => where.getByText(text).first().waitFor();

describeInBrowser('the console', () => {
  let scene, client;
  const start = (id, ...steps) => client.start({ id, plan: { steps } });
  const ended = (id) =>
    eventually(`${id} to end`, () => client.get(id).then((run) => run.endedAt !== null && run));

  beforeAll(async () => {
    scene = await openScene();
    client = scene.service.client;
  });
  afterEach(() => expect(scene.faults).toEqual([]));
  afterAll(() => scene?.close());

  test.concurrent('the printed link signs in once, and leaves the token nowhere', async () => {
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
    await photograph(page, 'sign-in');
    await page.goto((await service.cli(['console'])).stdout.trim());
    await page.getByRole('heading', { name: 'Inbox' }).waitFor();
    await page.close();
  });

  test.concurrent(
    'a viewer who pastes a token reaches the linked run, and is offered no decision',
    async () => {
      await start('team/a b', { id: 'ask', type: 'approval' });
      const page = await scene.blank();
      await page.goto(`${scene.service.url}/#/runs/team%2Fa%20b`);
      await page.getByLabel('Token').fill(VIEWER);
      await page.keyboard.press('Enter');
      await sees(page, 'This waits for an approver');
      expect(await page.getByRole('button', { name: /Approve|Cancel|Steer/ }).count()).toBe(0);
      await page.close();
    },
  );

  test.concurrent(
    'on a phone, the inbox shows a command and a diff, and takes an edit and a rejection',
    async () => {
      const args = { path: 'limits.ini', content: 'retries = 5\ntimeout = 30\n' };
      await start('edit-me', { id: 'mark', type: 'bash', command: `touch ${'long'.repeat(30)}` });
      await start('reject-me', { id: 'raise', type: 'tool', tool: 'write_file', args });
      const page = await scene.visit('#/inbox', { viewport: { width: 375, height: 700 } });
      const [command, write] = ['edit-me', 'reject-me'].map((name) => page.getByRole('article', { name }));
      await sees(command.locator('pre'), 'touch longlong');
      await sees(write, '+retries = 5');
      expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(375);
      await photograph(page, 'phone');
      await press(command, 'Edit');
      await command.getByRole('textbox', { name: 'Command' }).fill('touch edited');
      await press(command, 'Approve as edited');
      await write.getByLabel('Comment').fill('Too many');
      await press(write, 'Reject');
      expect((await ended('reject-me')).gates).toMatchObject([{ status: 'rejected', comment: 'Too many' }]);
      await ended('edit-me');
      expect(existsSync(join(scene.service.dir, 'edited'))).toBe(true);
      await page.close();
    },
  );

  test.concurrent('an emptied plan is not approved', async () => {
    await client.start({ id: 'emptied', review: true, plan: { steps: [{ id: 'a', type: 'approval' }] } });
    const page = await scene.visit('#/runs/emptied');
    await press(page, 'Edit');
    await page.getByLabel('Plan (YAML)').fill('');
    await press(page, 'Approve as edited');
    await sees(page.getByRole('alert'), 'The edit is empty');
    expect((await client.get('emptied')).gates).toMatchObject([{ status: 'open' }]);
    await page.close();
  });

  test.concurrent(
    'a run is found by text, shows its record, and its cost is in the usage table',
    async () => {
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
      await page.getByLabel('Since').fill('2020-01-01');
      await press(page, 'Filter');
      await eventually('the one match', async () => (await page.locator('.run-row').count()) === 1);
      await sees(page.locator('.run-row'), /\$0\.\d+/);
      await photograph(page, 'search');
      await page.locator('.run-row').click();
      for (const text of ['Started by admin', 'Oslo', 'Cancelled by admin'])
        await sees(page.getByRole('region', { name: 'Record' }), text);
      await photograph(page, 'record');
      await page.getByRole('link', { name: 'Usage' }).click();
      await page.getByRole('link', { name: 'flow' }).click();
      await sees(page.getByRole('row', { name: 'audited' }), /\$0\.\d+/);
      await photograph(page, 'usage');
      await page.close();
    },
  );

  test.concurrent(
    'a goal is reviewed, watched and steered, with its cost, transcript and revisions',
    async () => {
      const page = await scene.visit('#/new');
      await page.getByLabel('What should be done?').fill('Prepare and publish release 2.4.0');
      await page.getByLabel('Budget in dollars').fill('0.5');
      await page.getByLabel('When out of quota').selectOption('wait');
      await page.getByLabel('Review the plan').check();
      await photograph(page, 'new');
      await press(page, 'Start run');
      await sees(page.getByRole('article'), 'command: echo published');
      const { budget } = await scene.service.client.get(page.url().split('/').at(-1));
      expect(budget).toMatchObject({ usd: 0.5, onUnavailable: 'wait' });
      await press(page, 'Approve');
      await sees(page.getByRole('article'), 'Publish 2.4.0?');
      await sees(page.getByRole('region', { name: 'Budget' }), 'mock/small');
      await page.locator('.node', { hasText: 'notes' }).click();
      await sees(page.getByRole('region', { name: 'Step' }), 'Uploads resume');
      await photograph(page, 'run');
      await tab(page, 'Transcript');
      await sees(
        page.getByRole('tabpanel', { name: 'Transcript' }).locator('.user'),
        'Write the release notes.',
      );
      await tab(page, 'Timeline');
      await sees(page.locator('.critical'), 'checkout');
      await photograph(page, 'timeline');
      await tab(page, 'Checks');
      await sees(page, 'exit 0');
      await press(page, 'Steer');
      await page.getByLabel('Message').fill('Publish a canary');
      await press(page, 'Send');
      const review = page.getByRole('article', { name: /: plan\./ });
      await sees(review.locator('.added'), 'echo canary');
      await sees(review.locator('.added'), 'echo healthy');
      await press(review, 'Approve');
      await tab(page, 'Revisions');
      await sees(page.getByRole('tabpanel').locator('.removed'), 'echo published');
      await photograph(page, 'revisions');
      await page.close();
    },
  );

  test.concurrent(
    'a flow starts from its form, is cancelled, retried and approved by keyboard, and is listed',
    async () => {
      const page = await scene.visit('#/new');
      await tab(page, 'Flow');
      await page.getByLabel('Registered flow').selectOption('upper');
      await sees(page.getByRole('status'), 'Line 1: {{ inputs.word | upper }} is left as text');
      await photograph(page, 'warning');
      await page.getByLabel('Registered flow').selectOption('release');
      await page.getByRole('textbox', { name: 'version' }).fill('1.2.0');
      await page.getByLabel('notify').check();
      await photograph(page, 'new');
      await press(page, 'Start run');
      await sees(page, 'Nothing more can happen');
      await press(page, 'Cancel');
      await page.keyboard.press('Enter');
      await press(page, 'Retry');
      await sees(page, 'Will keep');
      await page.keyboard.press('Enter');
      await sees(page.getByRole('article'), 'Publish 1.2.0?');
      for (const key of ['j', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
      await sees(page.getByRole('region', { name: 'Result' }), 'published 1.2.0 true');
      const id = page.url().split('/').at(-1);
      expect(await page.getByRole('link', { name: 'Open in Temporal' }).getAttribute('href')).toBe(
        `${scene.service.info().temporalUiUrl}/namespaces/default/workflows/${id}`,
      );
      await page.keyboard.type('gr');
      await sees(page.locator('.run-row'), id);
      await photograph(page, 'runs');
      await page.getByRole('textbox', { name: 'Flow' }).fill('release');
      await press(page, 'Filter');
      await eventually('one row', async () => (await page.locator('.run-row').count()) === 1);
      await sees(page.locator('.run-row'), id);
      await page.close();
    },
  );

  test.concurrent('numbers typed into a form keep their digits, and are shown with them', async () => {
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
    await page.close();
  });

  test.concurrent(
    "an approval's fields are a form, and its first answers are shown to the next person",
    async () => {
      const fields = {
        reason: { type: 'string', enum: ['fix', 'feature'], description: 'Why now' },
        hosts: { type: 'integer', minimum: 1, maximum: 3, default: 1 },
      };
      await start('two', { id: 'ok', type: 'approval', quorum: 2, fields });
      const page = await scene.visit('#/runs/two');
      await press(page, 'Approve');
      await sees(page, 'check the answers');
      await page.getByRole('combobox', { name: 'reason' }).selectOption('fix');
      await page.getByRole('spinbutton', { name: 'hosts' }).fill('2');
      await photograph(page, 'answers');
      await press(page, 'Approve');
      await sees(page, 'Approved by 1 of 2: admin');
      await sees(page, 'This waits for someone else');
      await photograph(page, 'quorum');
      expect(await page.locator('.gate dd').allTextContents()).toEqual(['fix', '2']);
      expect(await page.getByRole('button', { name: /^Approve/ }).count()).toBe(0);
      await press(page, 'Reject');
      expect(await ended('two')).toMatchObject({ stopReason: 'rejected' });
      await page.close();
    },
  );

  test.concurrent('a budget is raised and a question answered', async () => {
    await client.start({ id: 'asks', goal: 'Greet a team', budget: { modelCalls: 0 } });
    const page = await scene.visit('#/runs/asks');
    await page.getByLabel('New limits').fill('modelCalls: 10');
    await press(page, 'Approve as edited');
    await page.getByLabel('Your answer').fill('The night shift');
    await press(page, 'Answer');
    await sees(page.locator('.node.completed'), 'greet');
    await page.close();
  });

  test.concurrent('logs arrive while a command runs, and markup in them stays text', async () => {
    const markup = '<img src=x onerror=alert(1)><script>alert(2)</script>';
    const command = `echo '${markup}\u202e'; until [ -e go ]; do sleep 0.1; done`;
    await start('markup', { id: 'constructor', type: 'bash', command, description: markup });
    const page = await scene.visit('#/runs/markup');
    await sees(page.getByRole('tabpanel', { name: 'Logs' }), `${markup}‹U+202E›`);
    writeFileSync(join(scene.service.dir, 'go'), '');
    await sees(page.getByRole('region', { name: 'Result' }), markup);
    expect(await page.locator('main img, main script').count()).toBe(0);
    await page.close();
  });

  test.concurrent('a run of 1,000 steps draws a part of its graph, and finds any step', async () => {
    const chain = Array.from({ length: 499 }, (_, i) => ({
      id: `c${i}`,
      type: 'merge',
      deps: [i ? `c${i - 1}` : 'ask'],
    }));
    const wide = Array.from({ length: 500 }, (_, i) => ({ id: `w${i}`, type: 'merge', deps: ['c0'] }));
    await start('large', { id: 'ask', type: 'approval' }, ...chain, ...wide);
    const page = await scene.visit('#/runs/large');
    await sees(page.locator('.node'), '500 steps');
    expect(await page.locator('.node').count()).toBe(80);
    await photograph(page, 'large');
    await tab(page, 'Steps');
    await page.getByLabel('Find a step').fill('c498');
    await page.getByRole('link', { name: 'c498' }).click();
    await tab(page, 'Graph');
    await sees(page.locator('.node[aria-current=true]'), 'c498');
    await page.close();
  });

  test.concurrent('the API page opens a route down to its fields, and the theme can be chosen', async () => {
    const page = await scene.visit('#/api');
    await page.locator('summary', { hasText: /POST\/v1\/runs(?!\/)/ }).click();
    await page.locator('summary', { hasText: /^Request/ }).click();
    await sees(page, 'The name of a registered flow.');
    await photograph(page, 'api');
    await press(page, 'Theme: auto');
    await press(page, 'Theme: light');
    await page.waitForFunction(() => getComputedStyle(document.body).backgroundColor === 'rgb(15, 18, 24)');
    await page.close();
  });
});
