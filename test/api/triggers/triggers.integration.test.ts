import { createHmac } from 'node:crypto';
import { eventually, startService, type TestService } from '../../support/service.js';

const SECRET = 'a-secret-for-the-hook';
const files = {
  'belay.yaml': `
permissions: { approval: ask }
triggers:
  push:
    verify: github
    secretEnv: HOOK_SECRET
    when: body.ref == "main"
    flow: say
    inputs: { word: "{{body.after}}", version: 1.10 }
  script:
    verify: github
    secretEnv: HOOK_SECRET
    flow: script
    inputs: { fixed: "touch fixed", given: "{{body.script}}", host: "{{body.host}}" }
  ask: { verify: gitlab, secretEnv: HOOK_SECRET, goal: "Compute average of {{body.list}}", workItem: "{{event}}" }
`,
  'flows/say.yaml': `
inputs: { word: { type: string }, version: { type: string } }
steps: [{ id: say, type: bash, command: 'echo {{inputs.word}} {{inputs.version}} \${HOOK_SECRET-unset}' }]`,
  'flows/script.yaml': `
inputs: { fixed: { type: string }, given: { type: string }, host: { type: string } }
steps:
  - { id: fixed, type: bash, command: "bash -c {{inputs.fixed}}" }
  - { id: data, type: bash, deps: [fixed], command: "echo {{inputs.given}} > note" }
  - { id: program, type: bash, deps: [data], command: "bash -c {{inputs.given}}" }
  - { id: variable, type: bash, deps: [data], env: { S: "{{inputs.given}}" }, command: 'eval "$S"' }
  - { id: folder, type: bash, deps: [data], cwd: "{{inputs.host}}", command: "touch here" }
  - { id: host, type: tool, deps: [data], tool: http, args: { url: "http://{{inputs.host}}/" } }`,
};

let service: TestService;
beforeAll(async () => {
  service = await startService({ files, env: { HOOK_SECRET: SECRET } });
});
afterAll(() => service?.stop());

async function send(name: string, payload: object | string, headers = {}) {
  const body = typeof payload === 'string' ? payload : JSON.stringify(payload);
  const signature = `sha256=${createHmac('sha256', SECRET).update(body).digest('hex')}`;
  const response = await fetch(`${service.url}/v1/triggers/${name}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'x-hub-signature-256': signature, ...headers },
    body,
  });
  return { ...JSON.parse((await response.text()) || '{}'), status: response.status };
}
const ended = (id: string) =>
  eventually('the end', () => service.client.get(id).then((run) => run.endedAt !== null && run));

test('a delivery starts one run, also when it comes again at once, after the end or after a prune', async () => {
  const push = { ref: 'main', after: '$(echo no) {{body.ref}}' };
  const answers = await Promise.all(
    [1, 2, 3].map((n) => send('push', push, { 'x-github-delivery': `${n}` })),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 200, 201]);
  const [{ id }] = answers;
  expect(await ended(id)).toMatchObject({ startedBy: 'trigger:push', output: `${push.after} 1.10 unset` });
  expect(await send('push', push)).toEqual({ status: 200, id });
  expect((await service.client.prune({ olderThan: '1ms' })).runs).toMatchObject([{ id }]);
  expect(await send('push', push)).toEqual({ status: 200, id });
  await expect(service.client.get(id)).rejects.toMatchObject({ status: 404 });
});

test("GitHub's form is read, and a long number keeps its digits", async () => {
  const form = new URLSearchParams({ payload: '{"ref": "main", "after": 12345678901234567891}' });
  const { id } = await send('push', `${form}`, { 'content-type': 'application/x-www-form-urlencoded' });
  expect((await ended(id)).inputs.word).toBe('12345678901234567891');
});

test.each([
  ['push', { ref: 'dev' }, {}, 204, undefined],
  ['push', { zen: 'Keep it logically awesome.' }, { 'x-github-event': 'ping' }, 204, undefined],
  ['push', { ref: 'main', after: 'a' }, { 'x-hub-signature-256': 'sha256=00' }, 401, /is wrong/],
  ['push', { ref: 'main' }, {}, 422, /inputs.word: \{\{body.after\}\}: body has no key "after"/],
  ['push', { action: 'opened' }, {}, 422, /when: .*ref.*has\(body.KEY\)/],
  ['push', '{"ref": ', {}, 400, /not JSON/],
  ['constructor', {}, {}, 404, /no trigger "constructor"/],
])('%s with %j and %j gets %i', async (name, body, headers, status, detail) => {
  const answer = await send(name, body, headers);
  expect([answer.status, answer.detail]).toEqual([status, detail && expect.stringMatching(detail)]);
});

test("an input from a body never has the flow's trust, not after a retry either", async () => {
  const { client } = service;
  const { id } = await send('script', { script: 'touch given', host: new URL(service.url).host });
  const gatedSteps = async () => {
    const open = async () => (await client.get(id)).gates.filter(({ status }) => status === 'open');
    await eventually('four gates', async () => (await open()).length === 4);
    return (await open()).map(({ step }) => step).sort();
  };
  expect(await gatedSteps()).toEqual(['folder', 'host', 'program', 'variable']);
  await client.cancel(id);
  await ended(id);
  await client.retry(id, { reload: true });
  expect(await gatedSteps()).toEqual(['folder', 'host', 'program', 'variable']);
});

test('a goal is made from a body', async () => {
  const { id } = await send(
    'ask',
    { list: [1, 2, 3] },
    { 'x-gitlab-token': SECRET, 'x-gitlab-event': 'Note Hook' },
  );
  expect(await ended(id)).toMatchObject({
    status: 'completed',
    goal: 'Compute average of [1,2,3]',
    workItem: 'Note Hook',
    startedBy: 'trigger:ask',
  });
});

test('triggers are listed with their URLs and no secret, to those who have a token', async () => {
  const listing = await service.client.triggers();
  expect(listing.items[0]).toMatchObject({
    name: 'push',
    url: `${service.url}/v1/triggers/push`,
    ready: true,
  });
  expect(JSON.stringify(listing)).not.toMatch(/secret/i);
  expect((await fetch(`${service.url}/v1/triggers`)).status).toBe(401);
  expect((await service.client.openApi()).paths['/v1/triggers/{name}'].post.security).toEqual([]);
});

test('without the secret, validate warns and the service does not start, and both name the line', async () => {
  expect(await service.cli(['validate', 'belay.yaml'], { env: { HOOK_SECRET: '' } })).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/belay.yaml:6:\d+: warning: trigger "push": the variable HOOK_SECRET/),
  });
  expect(await service.cli(['serve'], { env: { HOOK_SECRET: '' } })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/belay.yaml:6:\d+: trigger "push": the variable HOOK_SECRET is not set/),
  });
});
