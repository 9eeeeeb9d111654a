import { bash, hold } from '../durability/trial.js';
import { GIT } from './site.js';

const random = (id, fields = {}) => bash(id, 'echo $RANDOM$RANDOM', fields);
const undoable = (id, deps = []) => bash(id, `echo ${id}`, { deps, undo: 'true' });
const agent = (prompt, fields = {}) => ({ id: 'a', type: 'agent', prompt, ...fields });
const ask = { id: 'ask', type: 'approval', message: 'Go on with {{a}}?', timeout: '3650d' };
const after = bash('b', 'echo after {{a}}', { deps: ['ask'] });
const whileRecording = 'while [ -e $BELAY_RUN.recording ]; do sleep 0.2; done';
const loseCommand = async (run) => process.kill((await run.running()).supervisor.pid, 'SIGKILL');
const retrying = (request) => async (run, client) => {
  await run.settled();
  await client.retry(run.id, request);
};
const NOTES = { notes: 'begun\n' };

/**
 * What `npm run fixtures` records: one run an entry, which is left once it has ended or parked.
 *
 * - `steps`, `request`: the plan's steps, if it is no goal, and the other fields of the request
 * - `files`: empty files that are in the workspace only while recording
 * - `repository`: the files of a workspace of its own, in which it may write
 * - `parent`, `start`: the run that it needs, and how it is started from that if `request` does not say
 * - `drive`: what to do to the run first
 * - `rolls`: continue as new after every call
 * - `status` or `gate`: how the run must have ended, or the kind of gate at which it must wait
 * - `approval`: who approves it in a later build (`by`), with what `edit` or `comment`, and the `output` and `files` that must then come
 */
export const SCENARIOS = {
  completed: {
    steps: [
      random('a', { accept: ['true'] }),
      bash('each', 'echo {{item}}', { forEach: [1, 2] }),
      bash('never', 'false', { when: 'false' }),
      { id: 'sum', type: 'tool', tool: 'calc', args: { expression: '1 + 2' } },
      bash('large', 'cat', { stdin: 'large '.repeat(5000) }),
      { id: 'report', type: 'merge', deps: ['a', 'each', 'never', 'sum'] },
    ],
    status: 'completed',
  },
  approved: { steps: [random('a'), ask, after], drive: (run) => run.decide('approve'), status: 'completed' },
  expired: {
    steps: [random('a'), { ...ask, timeout: '100ms' }],
    drive: (run) => run.events(),
    status: 'failed',
  },
  'failed-with-undo': {
    steps: [undoable('a'), undoable('b', ['a']), bash('c', 'exit 3', { deps: ['b'], retries: 1 })],
    status: 'failed',
  },
  cancelled: {
    steps: [undoable('a'), bash('b', hold('cancel'), { deps: ['a'] })],
    async drive(run, client) {
      await run.reached('cancel');
      await client.cancel(run.id);
    },
    status: 'cancelled',
  },
  'continued-as-new': { steps: [random('a'), bash('b', 'echo {{a}}')], rolls: true, status: 'completed' },
  'approval-gate': {
    steps: [random('a'), ask, after],
    gate: 'approval',
    approval: { output: '^after \\d+$' },
  },
  'approval-gate-after-continue-as-new': {
    steps: [random('a'), ask, after],
    rolls: true,
    gate: 'approval',
    approval: { output: '^after \\d+$' },
  },
  'plan-gate': {
    steps: [bash('a', 'echo reviewed')],
    request: { review: true },
    gate: 'plan',
    approval: { output: '^reviewed$' },
  },
  'budget-gate': {
    steps: [random('a'), bash('b', 'echo after {{a}}')],
    request: { budget: { maxSteps: 1 } },
    gate: 'budget',
    approval: { edit: { maxSteps: 2 }, output: '^after \\d+$' },
  },
  'tool-gate': { steps: [bash('a', 'echo guarded')], gate: 'tool', approval: { output: '^guarded$' } },
  agent: { steps: [agent('Run a command.', { model: 'handoff', accept: ['true'] })], status: 'completed' },
  'agent-at-tool-gate': {
    steps: [agent('Run the guarded command.')],
    gate: 'tool',
    approval: { output: '^The command said guarded$' },
  },
  'agent-at-budget-gate': {
    steps: [agent('Run a command.')],
    request: { budget: { modelCalls: 1 } },
    gate: 'budget',
    approval: { edit: { modelCalls: 2 }, output: '^The command said free$' },
  },
  replanned: { request: { goal: 'Fail first.' }, status: 'completed' },
  'question-gate': {
    request: { goal: 'Ask first.' },
    gate: 'question',
    approval: { comment: 'That one.', output: '^planned$' },
  },
  'doubt-gate': {
    steps: [bash('a', `${whileRecording}; echo again`, { effect: 'once' })],
    files: ['doubt-gate.recording'],
    drive: loseCommand,
    gate: 'doubt',
    approval: { edit: { outcome: 'retry' }, output: '^again$' },
  },
  'output-doubt-gate': {
    steps: [bash('a', whileRecording, { effect: 'once' }), bash('b', 'echo after {{a}}')],
    files: ['output-doubt-gate.recording'],
    async drive(run) {
      await loseCommand(run);
      await run.decide('approve', { outcome: 'happened' });
    },
    gate: 'doubt about output',
    approval: { edit: { outcome: 'happened', output: 'given' }, output: '^after given$' },
  },
  'undo-doubt-gate': {
    steps: [
      random('a', { undo: 'exit 1' }),
      bash('b', '[ ! -e $BELAY_RUN.recording ] || { seq 1000; exit 3; }; echo after {{a}}'),
    ],
    files: ['undo-doubt-gate.recording'],
    drive: retrying({}),
    gate: 'doubt about undo',
    approval: { edit: { outcome: 'keep' }, output: '^after \\d+$' },
  },
  'repeat-doubt-gate': {
    steps: [bash('a', 'echo again', { effect: 'once', accept: ['false'] })],
    drive: retrying({
      plan: { steps: [{ id: 'g', type: 'group', steps: [bash('b', 'echo again', { effect: 'once' })] }] },
    }),
    gate: 'doubt about repeat',
    approval: { edit: { outcome: 'retry' }, output: '^again$' },
  },
  'attempt-doubt-gate': {
    repository: NOTES,
    steps: [
      agent('Go online, or edit.', { attempts: ['efficient', 'capable'], accept: ['grep -q edited notes'] }),
    ],
    async drive(run, client) {
      const [{ id }] = (await run.settled()).gates;
      await client.decide(run.id, id, { decision: 'approve', remember: true });
    },
    gate: 'doubt about attempt',
    approval: { output: '^Edited.$', files: { notes: 'edited\n', online: null } },
  },
  'agent-at-question-gate': {
    steps: [agent('Ask first.')],
    gate: 'question',
    approval: { comment: 'That one.', output: '^The command said .*That one' },
  },
  'quorum-gate': {
    steps: [
      random('a'),
      { ...ask, quorum: 2, selfApproval: false, fields: { reason: { type: 'string' } } },
      bash('b', 'echo {{ask.approvals[0].by}} {{ask.by}} {{ask.fields.reason}}'),
    ],
    async drive(run, _client, as) {
      await run.settled();
      await as('ana').decide(run.id, 'ask', { decision: 'approve', edit: { reason: 'hotfix' } });
    },
    gate: 'approval',
    approval: { by: 'bo', edit: { reason: 'hotfix' }, output: '^ana bo hotfix$' },
  },
  'stale-gate': {
    steps: [random('a'), random('b', { deps: ['a'], effect: 'once' }), bash('c', 'echo after {{b}}')],
    drive: retrying({ rerun: ['a', 'c'] }),
    gate: 'stale',
    approval: { edit: { outcome: 'keep' }, output: '^after \\d+$' },
  },
  'changes-gate': {
    repository: NOTES,
    steps: [
      agent('Edit.', { protect: ['test'] }),
      bash('commit', `${GIT} commit -qam Edit && echo new > new && echo committed`, { deps: ['a'] }),
    ],
    request: { isolate: true },
    gate: 'changes',
    approval: {
      output: '^committed$',
      files: { notes: 'edited\n', new: 'new\n' },
    },
  },
  restored: {
    repository: NOTES,
    steps: [
      bash('a', 'echo a >> notes'),
      { id: 'b', type: 'tool', tool: 'write_file', deps: ['a'], args: { path: 'new', content: 'new\n' } },
    ],
    request: { snapshots: true },
    drive: (run, client) => run.settled().then(() => client.restore(run.id, { to: 'a' })),
    status: 'completed',
  },
  applied: {
    repository: NOTES,
    steps: [bash('a', 'echo a >> notes')],
    request: { isolate: true, apply: 'never' },
    drive: (run, client) => run.settled().then(() => client.apply(run.id)),
    status: 'completed',
  },
  unapplied: {
    repository: NOTES,
    steps: [
      bash('a', 'echo a >> notes; echo kept > {{run.dir}}/note; echo a'),
      ask,
      bash('b', 'echo b >> notes; cat notes {{run.dir}}/note', { deps: ['ask'] }),
    ],
    request: { isolate: true, apply: 'never' },
    drive: (run) => run.decide('approve'),
    status: 'completed',
  },
  fork: {
    parent: 'unapplied',
    start: (client) => client.fork('unapplied', { id: 'fork', after: 'a' }),
    gate: 'approval',
    approval: { output: '^begun\na\nb\nkept$' },
  },
  'follow-up': {
    parent: 'unapplied',
    request: { goal: 'Ask first, and show the notes.', follows: 'unapplied' },
    gate: 'question',
    approval: { comment: 'That one.', output: '^begun\na\nb$' },
  },
};
