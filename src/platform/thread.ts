// The program of a thread that threads.ts starts. It does one job at a time.
import { getHeapStatistics } from 'node:v8';
import { parentPort, receiveMessageOnPort } from 'node:worker_threads';
import {
  type Job,
  type Lent,
  movable,
  type Report,
  settle,
  type Settled,
  unpack,
} from './thread-messages.js';

parentPort?.on('message', (job: Job) => void work(job));

async function work({ module, name, args, lent, answered }: Job): Promise<void> {
  /** Calls a lent function, and stands still until its answer has come. */
  function call(at: number, key: string, given: unknown[]): unknown {
    Atomics.store(answered, 0, 0);
    report({ kind: 'call', at, key, args: given });
    while (Atomics.load(answered, 0) === 0) Atomics.wait(answered, 0, 0);
    return unpack((parentPort && receiveMessageOnPort(parentPort))?.message as Settled);
  }
  const borrow = (at: number, keys: string[]): Lent =>
    Object.fromEntries(keys.map((key) => [key, (...given: unknown[]) => call(at, key, given)]));

  const settled = await settle(async () => {
    const exported = (await import(module)) as Lent;
    const job = exported[name];
    if (!job) throw new Error(`${module} does not export ${name}.`);
    return job(...args.map((arg, at) => (lent[at] ? borrow(at, lent[at]) : arg)));
  });
  const { total_heap_size: heap, external_memory: external } = getHeapStatistics();
  report({ kind: 'end', heldBytes: heap + external, ...settled }, movable(settled));
}

function report(message: Report, moved: ArrayBuffer[] = []): void {
  parentPort?.postMessage(message, moved);
}
