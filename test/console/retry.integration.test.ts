import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeInBrowser } from '../support/browser.js';
import { eventually } from '../support/eventually.js';
import { bash } from '../support/runs.js';
import { openScene, photograph } from './scene.js';

const press = (where, name) => where.getByRole('button', { name, exact: true }).click();
const sees = (where, text) => where.getByText(text).first().waitFor();

describeInBrowser('taking work back in the console', () => {
  let scene;
  beforeAll(async () => {
    scene = await openScene();
  });
  afterAll(() => scene?.close());

  test('a retry is shown first, takes an edited plan, and asks about each doubt and about stale work', async () => {
    const { client, dir } = scene.service;
    const steps = [
      bash('make', 'mkdir site', { undo: 'rm -rf site' }),
      bash('write', 'echo hello > site/index', { deps: ['make'] }),
      bash('lock', 'echo held > lock', { undo: 'exit 1' }),
      bash('upload', 'echo up > uploaded; sleep 600', { deps: ['lock'] }),
      bash('announce', 'ehco {{upload}}', { deps: ['write'] }),
    ];
    await client.start({ id: 'site', plan: { steps } });
    await eventually('the upload', async () => {
      const written = (await client.get('site')).steps.find(({ id }) => id === 'write').endedAt;
      return written && existsSync(join(dir, 'uploaded'));
    });
    await client.cancel('site');
    const page = await scene.visit('#/runs/site');
    await sees(page, 'undo failed');
    await sees(page.getByRole('alert'), /^The undo of lock failed/);
    await press(page, 'Retry');
    const form = page.getByRole('form', { name: 'Retry' });
    await sees(form.getByRole('group', { name: 'Will ask' }), /^write: .*make/);

    await form.getByLabel('Run again').fill('mkae');
    await sees(form, 'did you mean "make"');
    expect(await form.getByRole('button', { name: 'Retry the run' }).isDisabled()).toBe(true);
    await form.getByLabel('Run again').fill('');
    await form.getByLabel('Flow').selectOption('edit');
    const plan = form.getByLabel('Plan (YAML)');
    await plan.fill((await plan.inputValue()).replace('ehco', 'echo') + '\nbudget: { usd: 7 }');
    await sees(form.getByRole('group', { name: 'Budget' }), 'usd goes from 5 to 7');
    await sees(form.getByRole('group', { name: 'Will run' }), 'announce');
    await photograph(page, 'retry');
    await press(form, 'Retry the run');

    await sees(page, 'Stale work');
    await sees(page.getByRole('region', { name: 'Record' }), 'with an inline plan');
    await sees(page, 'The effect stands');
    await photograph(page, 'retry-gates');
    await press(page, 'Keep them');
    await press(page, 'The effect stands');
    await press(page, 'It happened');
    await page.getByLabel('Its output', { exact: true }).fill('upload-7');
    await photograph(page, 'retry-output');
    await press(page, 'Use this output');
    await sees(page.getByRole('region', { name: 'Result' }), 'upload-7');
    await sees(page.locator('.node', { hasText: 'write' }), 'stale');
    await page.getByRole('tab', { name: 'Timeline' }).click();
    await sees(page.getByRole('region', { name: 'Retries and undo' }), 'upload: a person gave its output');
    await photograph(page, 'retry-timeline');
    expect(scene.faults).toEqual([]);
  });

  test('changes are reviewed, sent back, applied, restored, brought back and forked', async () => {
    const { client, dir } = scene.service;
    const limits = () => readFileSync(join(dir, 'limits.ini'), 'utf8');
    const page = await scene.visit('#/new');
    await page.getByLabel('What should be done?').fill('Allow more retries');
    await page.getByText('Files:').click();
    await page.getByLabel('Work in').selectOption('A private copy');
    const sent = page.waitForRequest((request) => request.method() === 'POST');
    await press(page, 'Start run');
    expect((await sent).postDataJSON()).toEqual({ goal: 'Allow more retries', isolate: true });

    await page.getByRole('link', { name: 'See the diff so far' }).click();
    const tab = page.getByRole('tabpanel', { name: 'Changes' });
    await sees(tab, 'No file has been changed so far');
    const id = (await client.inbox()).items[0].run;
    await press(page, 'Approve');
    await sees(tab, '+retries = 5');
    const gate = page.getByRole('article', { name: /: changes/ });
    await sees(gate, '+retries = 5');
    await gate.getByLabel('Comment').fill('Make it seven');
    expect(await gate.getByRole('button', { name: 'Reject' }).isDisabled()).toBe(true);
    await photograph(page, 'changes-gate');
    await press(gate, 'Request changes');
    await press(page, 'Approve');
    await sees(tab, '+retries = 7');
    await sees(gate, '+retries = 7');
    expect(limits()).toContain('retries = 3');
    await press(gate, 'Reject');

    const files = page.getByRole('region', { name: 'Files' });
    await sees(files, 'not applied');
    const download = page.waitForEvent('download');
    await press(tab, 'Download the patch');
    expect(readFileSync(await (await download).path(), 'utf8')).toBe(await client.diff(id));
    await press(files, 'Apply');
    await press(files, 'Apply the changes');
    await sees(files, 'Applied to 1 file');
    expect(limits()).toContain('retries = 7');
    await press(files, 'Close');

    writeFileSync(join(dir, 'limits.ini'), 'retries = 9\n');
    await press(files, 'Restore');
    await sees(files, 'edited since, left alone');
    await files.getByLabel('Also overwrite').check();
    await photograph(page, 'restore');
    await press(files, 'Restore 1 file');
    await sees(files, 'Restored 1 file');
    expect(limits()).toContain('retries = 3');
    await press(files, 'Undo');
    await press(files, 'Bring back 1 file');
    const record = page.getByRole('region', { name: 'Record' });
    for (const verb of ['Applied', 'Restored', 'Restore undone']) await sees(record, `${verb} by admin`);
    expect(limits()).toBe('retries = 9\n');

    await page.goto(`${scene.service.url}/#/runs/${id}?step=set-5`);
    await press(page, 'Fork from here');
    await page.getByRole('button', { name: 'Start the fork' }).dblclick();
    await sees(record, `Forked from ${id}, after set-5`);
    expect(page.url()).toContain(`${id}-fork-`);
    expect(scene.faults).toEqual([]);
  });

  test('a step inside a group is found, approved, given its event, and shown as undone', async () => {
    const { client } = scene.service;
    const inner = [
      bash('push', 'true', { undo: 'true' }),
      { id: 'ok', type: 'approval', message: 'Go on?', deps: ['push'] },
      { id: 'ci', type: 'wait', event: 'built', deps: ['ok'] },
    ];
    const steps = [
      { id: 'roll', type: 'group', forEach: ['blue'], steps: inner },
      bash('last', 'false', { deps: ['roll'] }),
    ];
    await client.start({ id: 'nested', plan: { steps } });
    const page = await scene.visit('#/runs/nested');
    await sees(page.getByRole('article'), 'roll[0]/ok (blue)');
    await press(page, 'Approve');
    await sees(page.getByRole('status'), 'roll[0]/ci waits for the event built');
    await sees(page, 'The plan › roll[0] (blue)');
    await page.getByLabel('Data (JSON)').fill('green');
    await press(page, 'Send built');
    await sees(page.getByRole('alert'), 'The data is not valid JSON');
    await page.getByLabel('Data (JSON)').fill('"green"');
    await photograph(page, 'event');
    await press(page, 'Send built');
    await sees(page, 'partly undone');
    expect(await client.output('nested', 'roll[0]/ci')).toBe('green');
    expect(scene.faults).toEqual([]);
  });
});
