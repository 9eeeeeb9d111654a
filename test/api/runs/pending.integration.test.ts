import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { BelayClient } from '../../../src/client/client.js';
import { approval, bash, eventsOf, linesOf, settled, workflow } from '../../support/runs.js';
import { makeWorkspace, startService, type TestService, type Workspace } from '../../support/service.js';

const BOB = 'bob-0123456789abcdef';
const PEOPLE = { ANA: 'ana-0123456789abcdef', CY: 'cy-0123456789abcdef' };
const files = {
  'belay.yaml': JSON.stringify({
    permissions: { ask: ['bash(echo *)', 'write_file'] },
    tokens: {
      bob: { tokenEnv: 'BOB', role: 'admin' },
      ana: { tokenEnv: 'ANA', role: 'approver' },
      cy: { tokenEnv: 'CY', role: 'approver' },
    },
  }),
};
const write = { id: 'a', type: 'tool', tool: 'write_file', args: { path: 'file', content: 'text' } };
const RUNS = {
  twice: [[approval('ok')]],
  raced: [[approval('ok')]],
  three: [
    [
      approval('ok', {
        quorum: 3,
        selfApproval: false,
        fields: { reason: { type: 'string', enum: ['fix', 'feature'] } },
      }),
      bash('say', 'printf %s {{ok.fields.reason}}'),
    ],
  ],
  plan: [[bash('a', 'true')], { review: true }],
  command: [[bash('a', 'echo original >> ledger')]],
  tool: [[write]],
  budget: [[bash('a', 'true'), bash('b', 'true', { deps: ['a'] })], { budget: { maxSteps: 1 } }],
};

let service: TestService;
let other: Workspace;
let api;
/** The admin at one API process, and Bob at another. */
let admin: BelayClient;
let bob: BelayClient;
const gates = {};

const approveAs = (token, edit?) =>
  new BelayClient({ url: service.url, token }).decide('three', 'ok', { decision: 'approve', edit });

beforeAll(async () => {
  service = await startService({ files, env: { BOB, ...PEOPLE } });
  admin = service.client;
  for (const [id, [steps, more]] of Object.entries(RUNS))
    gates[id] = (await settled(admin, id, steps, more)).gates[0].id;
  await approveAs(PEOPLE.ANA, { reason: 'fix' });
  // More than the inbox reads unprompted.
  await Promise.all(
    Array.from({ length: 10 }, (_, index) => settled(admin, `newer-${index}`, [approval('ok')])),
  );
  await settled(admin, 'raw-newest', [approval('ok', { approvers: ['bob'] })]);
  await service.kill();
  api = await service.serve({ BELAY_PORT: new URL(service.url).port }, ['api']);
  const env = {
    BOB,
    TEMPORAL_ADDRESS: service.info().temporalAddress,
    TEMPORAL_NAMESPACE: service.namespace,
  };
  other = await makeWorkspace({ files, env });
  mkdirSync(other.home, { mode: 0o700 });
  symlinkSync(join(service.home, 'store'), join(other.home, 'store'));
  await other.serve({}, ['api']);
  bob = new BelayClient({ url: other.info().url, token: BOB });
});
afterAll(() => Promise.all([other?.stop(), service?.stop()]));

const inboxGate = async (run) => (await bob.inbox()).items.find((gate) => gate.run === run);

describe('with no worker', () => {
  test.concurrent('a decision shows as pending, and a second one is told of it', async () => {
    const request = { decision: 'approve', comment: 'read it' };
    const gate = { status: 'open', pending: { ...request, by: 'admin' } };
    expect(await admin.decide('twice', 'ok', request)).toMatchObject({ applied: false, gate });
    expect((await bob.get('twice')).gates).toMatchObject([gate]);
    expect(await inboxGate('twice')).toMatchObject(gate);
    await expect(bob.decide('twice', 'ok', { decision: 'reject' })).rejects.toMatchObject({
      status: 409,
      message: expect.stringContaining('already has an approval by admin'),
    });
    expect(await admin.decide('twice', 'ok', request)).toMatchObject({ applied: false, gate });
    for (const args of [['status', 'twice'], ['inbox']]) {
      const { stdout } = await service.cli(args);
      expect(stdout).toContain('An approval by admin ("read it") is pending.');
      expect(stdout).not.toContain('belay reject twice');
    }
  });

  test.concurrent('of two decisions at once, one is recorded and the other refused', async () => {
    const answers = await Promise.allSettled([
      admin.decide('raced', 'ok', { decision: 'approve' }),
      bob.decide('raced', 'ok', { decision: 'reject' }),
    ]);
    expect(answers.map(({ reason }) => reason?.status ?? 202).sort()).toEqual([202, 409]);
    gates.winner = answers.find(({ value }) => value).value.gate.pending.by;
  });

  test.concurrent('a raw signal is pending only if the run would take it', async () => {
    const signal = (data) =>
      workflow(service, 'signal', 'raw-newest', '--name', 'decide', '--input', JSON.stringify(data));
    const sound = { gate: 'ok', decision: 'approve', by: 'bob' };
    for (const data of ['approve', { ...sound, by: 'eve' }, { ...sound, edit: {} }]) await signal(data);
    expect((await admin.get('raw-newest')).gates[0].pending).toBeUndefined();
    await signal({ ...sound, decision: 'reject' });
    expect(await inboxGate('raw-newest')).toMatchObject({ pending: { decision: 'reject', by: 'bob' } });
  });

  test.concurrent.each([
    ['plan', { steps: [bash('a', 'true', { deps: ['nowhere'] })] }, 'nowhere'],
    ['plan', { steps: [bash('a', 'true')], budget: { usd: 99 } }, "cannot change the run's budget"],
    ['tool', { path: 7 }, 'do not fit write_file'],
    ['budget', { usd: 'lots' }, 'number'],
    ['budget', undefined, 'takes the new limits'],
  ])('an invalid edit of a %s is refused at once: %j', async (id, edit, words) => {
    await expect(admin.decide(id, gates[id], { decision: 'approve', edit })).rejects.toMatchObject({
      status: 422,
      message: expect.stringContaining(words),
    });
    expect((await bob.get(id)).gates[0].pending).toBeUndefined();
  });

  test.concurrent('an approval that was counted before the kill stands, and the quorum goes on', async () => {
    const [fix, counted] = [{ reason: 'fix' }, { status: 'open', approvals: [{ by: 'ana' }] }];
    expect(await inboxGate('three')).toMatchObject({ ...counted, answers: fix });
    expect(await approveAs(PEOPLE.ANA, fix)).toMatchObject({ applied: true, gate: counted });
    await expect(approveAs(service.token, fix)).rejects.toMatchObject({
      status: 403,
      message: expect.stringContaining('admin started this run'),
    });
    for (const edit of [undefined, { reason: 'feature' }])
      await expect(approveAs(BOB, edit)).rejects.toMatchObject({
        status: 409,
        message: expect.stringContaining('{"reason":"fix"}'),
      });
    expect(await approveAs(BOB, fix)).toMatchObject({ applied: false, gate: { pending: { by: 'bob' } } });
    const asCy = (...flags) =>
      service.cli(['approve', 'three', 'ok', ...flags], {
        env: { BELAY_URL: service.url, BELAY_TOKEN: PEOPLE.CY },
      });
    expect(await asCy()).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/1 of 3: ana.*reason: "fix".*approve three ok --field reason=fix/s),
    });
    expect(await asCy('--field', 'reason=fix')).toMatchObject({ code: 0 });
  });

  test.concurrent('a refused edit leaves room for a valid one', async () => {
    const approve = (edit) => admin.decide('command', gates.command, { decision: 'approve', edit });
    await expect(approve({ command: '' })).rejects.toMatchObject({ status: 422 });
    const edit = { command: 'echo edited >> ledger' };
    expect(await approve(edit)).toMatchObject({ applied: false, gate: { pending: { edit } } });
  });
});

test('a worker then applies exactly the decisions that were shown as pending', async () => {
  api.child.kill('SIGKILL');
  await new Promise((resolve) => api.child.once('exit', resolve));
  await service.restart();
  const decided = async (id) => (await eventsOf(admin, id).then(() => admin.get(id))).gates[0];
  expect(await decided('twice')).toMatchObject({ status: 'approved', decidedBy: 'admin' });
  expect((await decided('twice')).pending).toBeUndefined();
  expect(await decided('raced')).toMatchObject({ decidedBy: gates.winner });
  expect(await decided('raw-newest')).toMatchObject({ status: 'rejected', decidedBy: 'bob' });
  expect((await decided('three')).approvals.map(({ by }) => by)).toEqual(['ana', 'bob', 'cy']);
  expect((await admin.get('three')).output).toBe('fix');
  await decided('command');
  expect(linesOf(service, 'ledger')).toEqual(['edited']);
});
