import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeInBrowser } from '../support/browser.js';
import { eventually } from '../support/eventually.js';
import { bash } from '../support/runs.js';
import { button, inspect, MOUSE, sees, WAYS } from './person.js';
import { openScene } from './scene.js';

const { press } = MOUSE;

describeInBrowser('taking work back in the console', () => {
  let scene;
  beforeAll(async () => {
    scene = await openScene();
  });
  afterEach(async () => expect(await scene.tidy()).toEqual([]));
  afterAll(() => scene?.close());

  test.each(WAYS)('undone work is not green, and a retry asks about each doubt, $name', async (way) => {
    const { press, type, choose, use, inspect, tag: id } = way;
    const { client, dir } = scene.service;
    const steps = [
      bash('make', `mkdir ${id}`, { undo: `rm -rf ${id}` }),
      bash('write', `echo hello > ${id}/index`, { deps: ['make'] }),
      bash('lock', 'echo held > lock', { undo: 'exit 1' }),
      bash('upload', `echo up > ${id}.uploaded; sleep 600`, { deps: ['lock'] }),
      bash('announce', 'ehco {{upload}}', { deps: ['write'] }),
    ];
    await client.start({ id, plan: { steps } });
    await eventually('the upload', async () => {
      const written = (await client.get(id)).steps.find((step) => step.id === 'write').endedAt;
      return written && existsSync(join(dir, `${id}.uploaded`));
    });
    await client.cancel(id);
    const page = await scene.visit(`#/runs/${id}?step=lock&part=Logs`, way.window);
    await sees(page.getByRole('alert'), /^The undo of lock failed/);
    await sees(
      page.getByRole('region', { name: 'Progress' }),
      '1 of 5 steps completed 1 undone 1 undo failed',
    );
    expect(await page.locator('.node.completed').count()).toBe(0);
    await sees(page.locator('.log'), /^Try 1echo held > lockexit 0Undoexit 1exit 1$/);
    await inspect(page, 'undone');
    await use(page.getByRole('tab', { name: 'Timeline' }));
    expect(await page.locator('.lane.completed').count()).toBe(0);

    await press(page, 'Retry');
    const form = page.getByRole('form', { name: 'Retry' });
    await sees(form.getByRole('group', { name: 'Will ask' }), /^write: .*make/);
    await type(form.getByLabel('Run again'), 'mkae');
    await sees(form, 'did you mean "make"');
    expect(await button(form, 'Retry the run').isDisabled()).toBe(true);
    await type(form.getByLabel('Run again'), '');
    await choose(form.getByLabel('Flow'), 'Edit it here');
    const plan = form.getByLabel('Plan (YAML)');
    await type(plan, (await plan.inputValue()).replace('ehco', 'echo') + '\nbudget: { usd: 7 }');
    await sees(form.getByRole('group', { name: 'Budget' }), 'usd goes from 5 to 7');
    await sees(form.getByRole('group', { name: 'Will run' }), 'announce');
    await inspect(page, 'retry');
    await press(form, 'Retry the run');

    await sees(page.getByRole('region', { name: 'Record' }), 'with an inline plan');
    const decide = (label) => press(page, label).then(() => sees(page, `You chose “${label}”`));
    for (const text of ['Stale work', 'The effect stands']) await sees(page, text);
    await decide('The effect stands');
    // The upload rests on the lock, so its doubt opens only now.
    await sees(page, 'It is not run again');
    await inspect(page, 'retry-gates');
    for (const label of ['Keep them', 'It happened']) await decide(label);
    await type(page.getByRole('textbox', { name: 'Its output', exact: true }), 'upload-7');
    await press(page, 'Use this output');
    await sees(page.getByRole('region', { name: 'Result' }), 'upload-7');
    await sees(page.locator('.lane', { hasText: 'write' }), 'stale');
    await use(page.getByRole('tab', { name: 'Steps' }));
    await sees(page.locator('.step-row', { hasText: 'write' }).locator('.badge.waiting'), 'completed');
    await use(page.getByRole('tab', { name: 'History' }));
    await sees(page.getByRole('tabpanel', { name: 'History' }), 'upload: a person gave its output');
    await inspect(page, 'history');
  });

  test.each(WAYS)('200 files are reviewed beside their checks, and applied, $name', async (way) => {
    const { press, type, use, inspect, tag } = way;
    const id = `many-${tag}`;
    const source = `export const name = "file $n"; // $(seq -s ' ' 60)`;
    const command = `mkdir ${id}; for n in $(seq 100 299); do echo "${source.replaceAll('"', '\\"')}" > ${id}/f$n.ts; done`;
    const plan = { steps: [bash('write', command, { accept: [`test -e ${id}/f299.ts`] })] };
    await scene.service.client.start({ id, plan, isolate: true });
    const page = await scene.visit(`#/runs/${id}`, way.window);
    const gate = page.getByRole('article');
    for (const text of ['200 files changed', '1 check passed', `test -e ${id}`, 'No model was called'])
      await sees(gate.getByRole('group', { name: 'Checks and cost' }), text);
    await sees(gate.locator('.hljs-keyword'), 'export');
    expect(await gate.locator('.diff').count()).toBeLessThan(40);
    await inspect(page, 'review');

    await type(gate.getByLabel('Find a file'), 'F298');
    await use(gate.getByRole('button', { name: /f298/ }));
    await sees(gate.locator('.hljs-string'), '"file 298"');
    await use(gate.getByLabel('Viewed'));
    await page.reload();
    await sees(gate, '1 of 200 viewed');
    await press(gate, 'Apply');
    await sees(page.getByRole('region', { name: 'Files' }), 'merged into the workspace');
    expect(readFileSync(join(scene.service.dir, id, 'f298.ts'), 'utf8')).toContain('file 298');
  });

  test('changes are reviewed, sent back, applied, restored, brought back and forked', async () => {
    const { client, dir } = scene.service;
    const limits = () => readFileSync(join(dir, 'limits.ini'), 'utf8');
    const page = await scene.visit('#/new');
    await page.getByLabel('What should be done?').fill('Allow more retries');
    await page.getByLabel('Work in').selectOption('A private copy');
    const sent = page.waitForRequest((request) => request.method() === 'POST');
    await press(page, 'Start run');
    expect((await sent).postDataJSON()).toEqual({
      id: expect.any(String),
      goal: 'Allow more retries',
      isolate: true,
    });

    await page.getByRole('link', { name: 'See the diff so far' }).click();
    const tab = page.getByRole('tabpanel', { name: 'Changes' });
    await sees(tab, 'No file has been changed so far');
    const { id } = (await sent).postDataJSON();
    await press(page, 'Allow');
    await sees(tab, '+retries = 5');
    const gate = page.getByRole('article', { name: /: changes/ }).last();
    await sees(gate, '+retries = 5');
    await gate.getByLabel('Viewed').check();
    await gate.getByLabel('Comment').fill('Make it seven');
    await sees(gate, /\$0\.\d+ for \d+ model call/);
    await inspect(page, 'changes-gate');
    await press(gate, 'Request changes');
    await press(page, 'Allow');
    await sees(tab, '+retries = 7');
    await sees(gate, '+retries = 7');
    expect(limits()).toContain('retries = 3');
    await press(gate, 'Stop the run');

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
    await page.reload();
    await sees(files, 'Restore 1 file');
    await inspect(page, 'restore');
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
    expect((await client.list({ q: 'Allow more retries' })).items).toHaveLength(2);
  });

  test('a run that only planned only plans again', async () => {
    await scene.service.client.start({ id: 'sketch', goal: 'Only a canary', planOnly: true });
    expect(await scene.ended('sketch')).toMatchObject({ planOnly: true });
    const page = await scene.visit('#/new?from=sketch');
    await sees(page, 'it only makes a plan');
    await press(page, 'Make the plan');
    await page.waitForURL('**/runs/*');
    expect(await scene.ended(page.url().split('/').at(-1))).toMatchObject({ planOnly: true, steps: [] });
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
    await inspect(page, 'event');
    await page.route('**/signals/built*', (route) => route.abort());
    const send = async () => {
      const sent = page.waitForRequest((request) => request.method() === 'POST');
      await press(page, 'Send built');
      return new URL((await sent).url()).searchParams.get('id');
    };
    const id = await send();
    await sees(page.getByRole('alert'), 'may or may not have been done');
    await page.unrouteAll();
    expect([id, await send()]).toEqual([expect.any(String), id]);
    await sees(page, 'partly undone');
    expect(await client.output('nested', 'roll[0]/ci')).toBe('green');
  });
});
