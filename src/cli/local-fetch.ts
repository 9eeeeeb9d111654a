import { request } from 'node:http';
import { arrayBuffer, json, text } from 'node:stream/consumers';
import type { Fetch } from '../client/transport.js';

/** As long as `fetch` waits. */
const SILENCE_MS = 300_000;

/** Asks the home's own service, over plain HTTP. Loading Node's `fetch` takes longer than all else in a command. */
export const localFetch: Fetch = (url, { body, ...options }) =>
  new Promise((resolve, reject) => {
    const asked = request(url, { ...options, agent: false, timeout: SILENCE_MS }, (answer) =>
      resolve({
        url: url.href,
        status: answer.statusCode ?? 0,
        statusText: answer.statusMessage ?? '',
        headers: { get: (name) => answer.headers[name]?.toString() ?? null },
        body: answer,
        arrayBuffer: () => arrayBuffer(answer),
        json: () => json(answer),
        text: () => text(answer),
      }),
    );
    asked.on('timeout', () => asked.destroy(Object.assign(new Error('no answer'), { code: 'ETIMEDOUT' })));
    asked.on('error', reject).end(body);
  });
