// The routes and their roles, with the real server and client. What stands behind the routes only notes what reaches it.
import { makeKeyring } from '../../../src/api/access/keyring.js';
import { startApi } from '../../../src/api/server.js';
import { BelayClient } from '../../../src/client/client.js';

const ROLES = ['viewer', 'runner', 'approver'];
const keyOf = (name) => `${name}-0123456789abcdef`;
const PATCH = Buffer.from('+<script>caf\xe9\r\n', 'latin1');
const STANDING = {
  goal: { isolate: true, apply: 'ask' },
  plain: {},
  isolated: { isolate: true },
  automatic: { isolate: true, apply: 'auto' },
};

let api;
let reached;
const noting =
  (answer = () => ({})) =>
  async (...args) => {
    reached = args;
    return answer(...args);
  };
const as = (name) => new BelayClient({ url: api.url, token: keyOf(name) });
const send = (path, init = {}) =>
  fetch(api.url + path, { ...init, headers: { authorization: `Bearer ${keyOf('admin')}` } });

/** The roles other than admin that may make a call. */
async function whoMay(call) {
  await call(as('admin'));
  const allowed = [];
  for (const role of ROLES) {
    await call(as(role)).then(
      () => allowed.push(role),
      (error) => expect(error.status).toBe(403),
    );
  }
  return allowed;
}

beforeAll(async () => {
  const keyring = makeKeyring(
    keyOf('admin'),
    Object.fromEntries(ROLES.map((role) => [role, { tokenEnv: role, role }])),
    Object.fromEntries(ROLES.map((role) => [role, keyOf(role)])),
  );
  const runs = {
    get: async (id) => ({ source: id === 'inline' ? 'plan' : 'flow', interventions: [], budget: { usd: 2 } }),
    start: noting(() => ({ run: { id: 'new' }, created: true })),
    changes: noting(),
    diff: noting(() => PATCH),
    restore: noting(),
    apply: noting(() => ({ applied: [], conflicts: ['a'] })),
    fork: noting((_id, { id = 'new' }) => ({ run: { id }, created: id !== 'old' })),
    prune: noting(),
  };
  api = await startApi({
    runs,
    schedules: { create: noting(() => ({ schedule: { id: 's' }, created: true })) },
    standingOf: async (flow = 'goal') => ({ budget: {}, ...STANDING[flow] }),
    gateway: {},
    access: { keyring, allowedHosts: [], requestsPerSecond: 10_000 },
    console: {},
    host: '127.0.0.1',
    port: 0,
  });
});
afterAll(() => api?.close());

test('a patch keeps its bytes, and no browser takes it for a page', async () => {
  const { headers } = await send('/v1/runs/r/diff');
  expect([headers.get('content-type'), headers.get('x-content-type-options')]).toEqual([
    'text/x-diff',
    'nosniff',
  ]);
  const query = { step: 'fix[0]', path: 'a b/é&c', staged: false };
  expect(Buffer.from(await as('viewer').diffBytes('team/r', query))).toEqual(PATCH);
  expect(reached).toEqual(['team/r', query]);
  expect(await as('viewer').diff('r')).toBe('+<script>caf\ufffd\r\n');
});

test('changes are paged like other lists', async () => {
  await as('viewer').changes('r', { step: 'fix', limit: 2, cursor: 'c' });
  expect(reached).toEqual(['r', { step: 'fix', limit: 2, cursor: 'c' }]);
  await expect(as('viewer').changes('r', { limit: 1001 })).rejects.toMatchObject({ status: 422 });
});

test('an empty body is an empty request, and a conflict is an answer', async () => {
  for (const verb of ['restore', 'apply']) {
    expect((await send(`/v1/runs/r/${verb}`, { method: 'POST' })).status).toBe(200);
    expect(reached).toEqual(['r', {}, 'admin']);
  }
  expect((await as('approver').apply('r')).conflicts).toEqual(['a']);
  await expect(as('runner').restore('r', { dryrun: true })).rejects.toThrow('did you mean "dryRun"');
  await expect(as('runner').fork('r', {})).rejects.toThrow('"after" is required');
});

test.each([
  ['team/new', 201, '/v1/runs/team%2Fnew'],
  ['old', 200, '/v1/runs/old'],
])('the fork %s answers %d and where it is', async (id, status, location) => {
  const answer = await send('/v1/runs/r/fork', { method: 'POST', body: JSON.stringify({ after: 'a', id }) });
  expect([answer.status, answer.headers.get('location'), await answer.json()]).toEqual([
    status,
    location,
    { id },
  ]);
});

test('the OpenAPI document has the routes', async () => {
  const { paths } = await as('viewer').openApi();
  expect(Object.keys(paths['/v1/runs/{id}/diff'].get.responses[200].content)).toEqual(['text/x-diff']);
  for (const verb of ['changes', 'restore', 'apply', 'fork'])
    expect(paths[`/v1/runs/{id}/${verb}`]).toBeDefined();
});

test.each([
  ['changes', 'r', {}, ROLES],
  ['diff', 'r', {}, ROLES],
  ['restore', 'r', { undo: true, force: false }, ['runner']],
  ['restore', 'r', { force: true, dryRun: true }, []],
  ['apply', 'r', {}, ['approver']],
  ['apply', 'r', { force: true }, []],
  ['fork', 'r', { after: 'a', budget: { usd: 2 } }, ['runner']],
  ['fork', 'r', { after: 'a', budget: { usd: 3 } }, []],
  ['fork', 'inline', { after: 'a' }, []],
  ['prune', { force: true }, undefined, []],
])('%s of %j with %j is open to %j', async (method, id, request, roles) => {
  expect(await whoMay((client) => client[method](id, request))).toEqual(roles);
});

test.each([
  [{ flow: 'plain', isolate: true, apply: 'auto', protect: ['test/**'], snapshots: true }, true],
  [{ flow: 'plain', isolate: false }, true],
  [{ flow: 'plain', snapshots: false }, false],
  [{ flow: 'isolated', apply: 'never' }, true],
  [{ flow: 'isolated', isolate: false }, false],
  [{ flow: 'isolated', isolate: true, apply: 'auto' }, false],
  [{ flow: 'automatic', apply: 'auto' }, true],
  [{ goal: 'Fix it', apply: 'ask' }, true],
  [{ goal: 'Fix it', isolate: false }, false],
  [{ goal: 'Fix it', apply: 'auto' }, false],
])('a runner may start or schedule %j: %s', async (run, may) => {
  const roles = may ? ['runner'] : [];
  expect(await whoMay((client) => client.start(run))).toEqual(roles);
  expect(await whoMay((client) => client.schedules.create({ id: 's', cron: '@daily', run }))).toEqual(roles);
  expect(reached[0].run).toEqual(run);
});
