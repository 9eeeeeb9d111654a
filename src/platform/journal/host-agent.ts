import { errorMessage } from '../../core/text.js';
import type { Store } from '../store/store.js';
import { repeat } from '../waiting.js';
import { HostBucket, type HostRequest } from './hosts.js';

const ROUND_MS = 500;

interface HostAgentOptions {
  store: Store;
  host: string;
  /** False if the request is for another process on this host to answer. */
  answer(request: HostRequest): Promise<boolean>;
  log(line: string): void;
}

/** Answers the requests of other hosts, until `signal`. A request that fails stays, and is tried again. */
export async function runHostAgent(options: HostAgentOptions, signal: AbortSignal): Promise<void> {
  const bucket = new HostBucket(options.store, options.host);
  const taken = new Set<string>();
  let complaint: string | undefined;

  function complain(error: unknown): void {
    const message = errorMessage(error);
    if (message !== complaint && !signal.aborted) options.log((complaint = message));
  }

  async function take(id: string): Promise<void> {
    const request = await bucket.readRequest(id);
    if (request && (await options.answer(request))) await bucket.removeRequest(id);
  }

  async function round(): Promise<void> {
    const ids = await bucket.requestIds();
    if (ids.length > 0) await bucket.heartbeat();
    for (const id of ids.filter((each) => !taken.has(each))) {
      taken.add(id);
      void take(id)
        .catch(complain)
        .finally(() => taken.delete(id));
    }
  }

  await repeat(() => round().catch(complain), { everyMs: ROUND_MS, signal, ref: false });
}
