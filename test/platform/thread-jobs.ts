import { isMainThread } from 'node:worker_threads';
import { needThread, threaded } from '../../src/platform/threads.js';

export const askAnywhere = threaded(import.meta.url, { ask }, { what: 'Asking' });
export const hangAnywhere = threaded(import.meta.url, { hang }, { what: 'Waiting' });

export async function ask(isHeavy, lent) {
  if (isHeavy) needThread();
  return { isMainThread, answer: await lent.ask(1) };
}

/** Never returns, and never yields. */
export function hang(lent) {
  needThread();
  lent.begin();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
}
