import { eventsOf } from '../support/runs.js';
import { eventually, startService, type TestService } from '../support/service.js';

const VIEWER = 'a-token-that-may-only-look';
const wait = (id: string, event: string, more = {}) => ({ id, type: 'wait', event, ...more });
const files = {
  'belay.yaml': JSON.stringify({ tokens: { watcher: { tokenEnv: 'VIEWER', role: 'viewer' } } }),
};

let service: TestService;
beforeAll(async () => {
  service = await startService({ files, env: { VIEWER } });
});
afterAll(() => service?.stop());

async function asleep(id: string, steps: object[], more = {}) {
  await service.client.start({ id, plan: { steps, ...more } });
  await eventually('a wait', async () => (await service.client.get(id)).steps.some(({ sleep }) => sleep));
}

async function request(path: string, { body = undefined, headers = {}, method = 'POST' }: RequestInit = {}) {
  const authorization = `Bearer ${service.token}`;
  const response = await fetch(service.url + path, { method, body, headers: { authorization, ...headers } });
  return { status: response.status, text: await response.text() };
}

async function post(path: string, init?: RequestInit) {
  const { status, text } = await request(`/v1/runs/${path}`, init);
  return { ...JSON.parse(text), status };
}

describe('an event', () => {
  test('is taken or kept, counts once, and keeps its data exactly', async () => {
    const later = ['b', 'c', 'd', 'e'].map((id) => wait(id, id, { deps: ['a'] }));
    await asleep('events', [wait('a', 'ci:done'), ...later], {
      output: ['{{a}}', '{{b}}', '{{c}}', '{{d}}', '{{e}}'],
    });
    const kept = { status: 200, applied: true, repeated: false, takenBy: null };
    expect(await post('events/signals/b?id=1')).toEqual(kept);
    const again = { body: '"other"', headers: { 'idempotency-key': '1' } };
    expect(await post('events/signals/b', again)).toEqual({ ...kept, repeated: true });
    expect(await post('events/signals/c', { body: '' })).toEqual(kept);
    await service.client.send('events', { name: 'd', data: false });
    await service.client.send('events', { name: 'e', data: '', id: 'é/1 &' });
    const body = '{"n":12345678901234567890,"price":3.10}';
    expect(await post('events/signals/ci:done?id=1', { body })).toEqual({ ...kept, takenBy: 'a' });

    const received = (await eventsOf(service.client, 'events')).filter(
      ({ type }) => type === 'event.received',
    );
    expect(received).toMatchObject(
      ['1', undefined, undefined, 'é/1 &', '1'].map((id) => ({ by: 'admin', ...(id && { id }) })),
    );
    expect((await request('/v1/runs/events/output', { method: 'GET' })).text).toBe(
      `[${body},null,null,false,""]`,
    );
    expect(await post('events/signals/ci:done?id=1', { body })).toEqual({ ...kept, repeated: true });
    expect(await post('events/signals/ci:done?id=2')).toMatchObject({
      status: 409,
      detail: expect.stringMatching(/has ended/),
    });
  });

  test('that is wrong is refused, and one that no worker takes up is recorded', async () => {
    await service.client.start({ id: 'unserved', queue: 'nobody', plan: { steps: [wait('a', 'go')] } });
    const refused = await Promise.all([
      post('nobody/signals/go'),
      post('unserved/signals/two%20words'),
      post('unserved/signals/go', { body: 'green' }),
      post('unserved/signals/go', { body: JSON.stringify('x'.repeat(300_000)) }),
      post('unserved/signals/go?id='),
      post('unserved/signals/go?id=1', { headers: { 'idempotency-key': '2' } }),
      post('unserved/signals/go', { headers: { authorization: `Bearer ${VIEWER}` } }),
    ]);
    expect(refused.map(({ status }) => status)).toEqual([404, 422, 400, 422, 422, 422, 403]);
    expect(await post('unserved/signals/go')).toEqual({
      status: 202,
      applied: false,
      repeated: false,
      takenBy: null,
    });
  });

  test('is sent from the command line, which says how to send text', async () => {
    await asleep('typed', [wait('a', 'go')]);
    const wrong = await service.cli(['send', 'typed', 'go', 'green']);
    expect(wrong).toMatchObject({ code: 2, stderr: expect.stringContaining(`'"green"'`) });
    const sent = await service.cli(['send', 'typed', 'go', '[1.50]', '--id', 'x']);
    expect(sent).toMatchObject({ code: 0, stdout: expect.stringContaining('The step a took the event go.') });
    expect(await eventsOf(service.client, 'typed')).toContainEqual(
      expect.objectContaining({ name: 'go', id: 'x' }),
    );
    expect((await request('/v1/runs/typed/output', { method: 'GET' })).text).toBe('[1.50]');
  });
});
