import { once } from 'node:events';
import { jest } from '@jest/globals';
import { fastify } from 'fastify';
import { WebSocket } from 'undici';
import { RateLimit } from '../../src/api/access/rate.js';
import { liveRoute, ServedRequest } from '../../src/api/live/route.js';
import { TopicWatcher } from '../../src/api/live/topics.js';
import { RequestError } from '../../src/core/api/request-error.js';
import { eventually } from '../support/eventually.js';

afterEach(() => jest.restoreAllMocks());

async function connect(runs, rate) {
  const app = fastify({ http: { IncomingMessage: ServedRequest } });
  app.addHook('onRequest', async (request) => void (request.caller = { name: 'ana' }));
  await liveRoute(app, new TopicWatcher(runs, {}), rate);
  const url = await app.listen({ host: '127.0.0.1', port: 0 });
  const socket = new WebSocket(`${url.replace('http', 'ws')}/v1/live`);
  const messages = [];
  socket.addEventListener('message', ({ data }) => messages.push(JSON.parse(data)));
  await once(socket, 'open');
  return { app, socket, messages };
}

test('a topic is behind from its last good reading, once the next hangs or fails and until one succeeds', async () => {
  let nowMs = 1000;
  jest.spyOn(performance, 'now').mockImplementation(() => nowMs);
  const readings = [];
  const commands = () => new Promise((resolve, reject) => readings.push({ resolve, reject }));
  const reading = (index) => eventually(`reading ${index}`, () => readings[index]);
  const { leave, behindMs } = new TopicWatcher({ commands }, {}).listen(['commands', {}], () => {});
  try {
    (await reading(0)).resolve({ items: [] });
    await reading(1);
    nowMs += 4999;
    expect(behindMs()).toBe(0);
    nowMs += 1;
    expect(behindMs()).toBe(5000);
    readings[1].reject(new RequestError('unavailable', 'Temporal does not answer.'));
    await reading(2);
    expect(behindMs()).toBe(5000);
    readings[2].reject(new RequestError('not_found', 'There is no such run.'));
    await reading(3);
    expect(behindMs()).toBe(0);
  } finally {
    leave();
  }
});

test("a beat says that a topic is behind, and each new topic counts against the caller's rate", async () => {
  const get = jest.fn(() => Promise.reject(new RequestError('unavailable', 'Temporal does not answer.')));
  const { app, socket, messages } = await connect({ get }, new RateLimit(0.001, 2));
  const ask = (...ids) => socket.send(JSON.stringify(ids.map((id) => ['run', { id }])));
  try {
    ask('a');
    ask('a', 'b');
    await eventually('the beat', () => messages.some(({ behindMs }) => behindMs > 0));
    ask('c');
    expect(await once(socket, 'close')).toMatchObject([{ code: 1013 }]);
    expect(new Set(get.mock.calls.flat())).toEqual(new Set(['a', 'b']));
  } finally {
    await app.close();
  }
});
