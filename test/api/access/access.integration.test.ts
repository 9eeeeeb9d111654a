import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { BelayClient } from '../../../src/client/client.js';
import { startService, type TestService } from '../../support/service.js';
import { sandboxed } from '../../workspace/sandbox/box.js';

const token = (name) => `${name}-0123456789abcdef`;
const config = JSON.stringify({
  budget: { usd: 2 },
  tokens: {
    view: { sha256: createHash('sha256').update(token('view')).digest('hex'), role: 'viewer' },
    ci: { tokenEnv: 'CI_HOME', role: 'runner' },
    ops: { tokenEnv: 'OPS', role: 'approver' },
    lead: { tokenEnv: 'LEAD', role: ['runner', 'approver'] },
    unset: { tokenEnv: 'UNSET', role: 'admin' },
  },
});
const bash = (command, fields = {}) => ({ steps: [{ id: 'a', type: 'bash', command, ...fields }] });

let service: TestService;
beforeAll(async () => {
  service = await startService({
    env: {
      CI_HOME: token('ci'),
      OPS: token('ops'),
      LEAD: token('lead'),
      A_API_KEY: token('key'),
      BELAY_ALLOWED_HOSTS: 'belay.test',
    },
    files: {
      'belay.yaml': config,
      'flows/gated.yaml': 'steps: [{ id: ok, type: approval, message: Go, approvers: [lead] }]',
      'flows/fails.json': JSON.stringify({ ...bash('false'), budget: { duration: '10m' } }),
    },
  });
});
afterAll(() => service?.stop());

const as = (name) => new BelayClient({ url: service.url, token: token(name) });
const refused = (answer, words) =>
  expect(answer).rejects.toMatchObject({ status: 403, message: expect.stringContaining(words) });
const settled = async (request, client = service.client) =>
  client.get((await client.start(request)).id, { wait: '90s' });

test('a viewer reads every route that reads, and changes nothing', async () => {
  const headers = { authorization: `Bearer ${token('view')}` };
  const { paths } = await (await fetch(`${service.url}/openapi.json`, { headers })).json();
  expect(Object.keys(paths).length).toBeGreaterThan(10);
  for (const [path, methods] of Object.entries(paths)) {
    for (const method of Object.keys(methods)) {
      const { status } = await fetch(service.url + path.replace(/\{\w+\}/g, 'x'), {
        method: method.toUpperCase(),
        headers,
      });
      // A trigger takes a signature, and no token counts there.
      if (path === '/v1/triggers/{name}') {
        expect(status).toBe(404);
        continue;
      }
      const reads =
        method === 'get' || ['/v1/plans/validate', '/v1/sign-in-codes', '/v1/sessions'].includes(path);
      expect([method, path, status === 403]).toEqual([method, path, !reads]);
    }
  }
  expect(service.output()).toContain('The token "unset" cannot be used: UNSET is not set');
});

test('a runner follows up on a run, but needs an approver to have its copy applied unasked', async () => {
  await settled({ id: 'held', plan: bash('echo x > held.txt'), isolate: true, apply: 'never' });
  const request = { goal: 'Compute average of [1,3]', follows: 'held' };
  await refused(as('ci').start({ ...request, apply: 'auto' }), 'needs the role approver');
  await refused(as('ci').start({ ...request, accept: ['true'] }), '"accept"');
  expect(await settled(request, as('ci'))).toMatchObject({
    follows: 'held',
    status: 'completed',
    files: { unapplied: true, touched: ['held.txt'] },
  });
});

test("a runner gets no flow's trust", async () => {
  await refused(as('ci').start({ plan: bash('true') }), 'An inline plan needs the role admin');
  await refused(as('ci').start({ goal: 'x', accept: ['true'] }), '"accept"');
  await refused(as('ci').start({ goal: 'x', queue: 'other' }), '"queue"');
  await refused(as('ops').start({ flow: 'gated' }), 'needs the role runner');
  await refused(as('ci').prune({}), 'needs the role admin');
  await refused(
    as('ci').retry((await settled({ plan: { ...bash('false'), name: 'fails' } })).id, {}),
    'inline plan',
  );
  const { code, stderr } = await service.cli(['run', 'flows/gated.yaml'], {
    env: { BELAY_URL: service.url, BELAY_TOKEN: token('ci') },
  });
  expect([code, stderr]).toEqual([1, expect.stringContaining('belay run --flow NAME')]);
});

test("a runner lowers a budget, but raises neither the config's, the default nor the flow's", async () => {
  await refused(as('ci').start({ goal: 'x', budget: { usd: 3 } }), 'usd is 2, not 3');
  await refused(as('ci').start({ goal: 'x', budget: { maxSteps: 31 } }), 'maxSteps is 30');
  await refused(as('ci').start({ id: 'low', flow: 'fails', budget: { duration: '1h' } }), 'duration is 10m');
  const run = await settled({ id: 'low', flow: 'fails', budget: { usd: 1, tokens: 9 } }, as('ci'));
  expect(run).toMatchObject({ status: 'failed', budget: { usd: 1, tokens: 9 } });
  await refused(as('ci').retry('low', { budget: { usd: 1.5 } }), 'usd is 1');
  expect((await as('ci').retry('low', { budget: { usd: 0.5 } })).budget.usd).toBe(0.5);
});

test("a gate is decided by its approvers, under the token's name", async () => {
  const { id } = await settled({ flow: 'gated' }, as('ci'));
  await refused(as('ci').decide(id, 'ok', { decision: 'approve' }), 'needs the role approver');
  await refused(as('ops').decide(id, 'ok', { decision: 'approve' }), 'is for lead to decide');
  expect((await as('lead').decide(id, 'ok', { decision: 'approve' })).gate.decidedBy).toBe('lead');
});

test('a review is no way to an inline plan', async () => {
  const { id, gates } = await settled({ goal: 'Compute average of [1,2]', review: true }, as('lead'));
  await refused(
    as('lead').decide(id, gates[0].id, { decision: 'approve', edit: bash('true') }),
    'Editing a plan',
  );
});

test('no command gets a token, even by naming it', async () => {
  const { output } = await settled({
    plan: bash('env | grep -c 0123456789abcdef; true', { sandbox: false }),
  });
  expect(output).toBe('0');
  const { error } = await settled({ plan: bash('true', { secrets: ['OPS'] }) });
  expect(error).toMatchObject({
    type: 'denied',
    message: expect.stringContaining("OPS is one of Belay's own keys"),
  });
});

test.each([
  [{ host: 'localhost:1' }, 200],
  [{ host: '[::1]:1' }, 200],
  [{ host: 'Belay.test' }, 200],
  [{ host: 'other.test' }, 403],
  [{ host: 'localhost:1', origin: 'http://localhost:1' }, 200],
  [{ host: 'localhost:1', origin: 'http://localhost:2' }, 403],
  [{ origin: 'https://belay.test' }, 200],
  [{ origin: 'null' }, 403],
])('the headers %j give %i', async (given, status) => {
  const headers = { authorization: `Bearer ${service.token}`, ...given };
  const response = await new Promise((resolve) => get(`${service.url}/v1/flows`, { headers }, resolve));
  expect(response.resume().statusCode).toBe(status);
});

sandboxed("a flow's command", () => {
  test('gets no token, no key, no write to the config and no connection to Belay', async () => {
    const attempts = [
      `cat ${service.home}/token`,
      'cat /proc/*/environ | grep -a 0123456789abcdef',
      'echo x >belay.yaml',
      `(exec 3<>/dev/tcp/127.0.0.1/${new URL(service.url).port})`,
    ];
    const { output } = await settled({ plan: bash(attempts.map((each) => `${each} || echo no`).join('\n')) });
    expect(output).toBe('no\nno\nno\nno');
    expect(readFileSync(join(service.dir, 'belay.yaml'), 'utf8')).toBe(config);
  });
});
