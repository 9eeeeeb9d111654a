import { z } from 'zod';
import { HeartbeatWatch, writeHeartbeat } from '../lease.js';
import { readRecord, recordText } from '../store/records.js';
import { type Bucket, digest, type Store } from '../store/store.js';
import { type Claim, readClaim } from './claim.js';

/** The stored names of a host's requests and of its heartbeat. */
const REQUESTS = 'asks';
const HEARTBEAT = 'sign';
/** A claim's deadline is by the clock of its host. */
const CLOCK_SLACK_MS = 300_000;

const requestSchema = z.object({ run: z.string(), name: z.string(), stop: z.boolean() });

/** Asks the host that holds a claim to see it to its end, or to stop it. */
export type HostRequest = z.infer<typeof requestSchema>;

/** A host's bucket, through which other hosts reach it. It writes heartbeats there while it has requests. */
export class HostBucket {
  private readonly bucket: Bucket;

  constructor(store: Store, host: string) {
    this.bucket = store.bucket('hosts', host);
  }

  async request({ run, name, stop }: HostRequest): Promise<void> {
    const text = recordText({ run, name, stop });
    await this.bucket.create(`${REQUESTS}/${digest(text)}`, text);
  }

  async hasRequest({ run, name, stop }: HostRequest): Promise<boolean> {
    return (await this.readRequest(digest(recordText({ run, name, stop })))) !== undefined;
  }

  requestIds(): Promise<string[]> {
    return this.bucket.list(REQUESTS);
  }

  readRequest(id: string): Promise<HostRequest | undefined> {
    return readRecord(this.bucket, `${REQUESTS}/${id}`, requestSchema);
  }

  removeRequest(id: string): Promise<void> {
    return this.bucket.remove(`${REQUESTS}/${id}`);
  }

  heartbeat(): Promise<void> {
    return writeHeartbeat(this.bucket, HEARTBEAT);
  }

  watchHeartbeat(): HeartbeatWatch {
    return new HeartbeatWatch(this.bucket, HEARTBEAT);
  }
}

/** Asks every host to stop what it still does for a run. One that is away finds the request when it is back. */
export async function stopEverywhere(store: Store, run: string): Promise<void> {
  for await (const { name, claim } of openClaims(store, run))
    await new HostBucket(store, claim.host).request({ run, name, stop: true });
}

/** Whether some host has yet to stop a call of the run. A command's own timeout ends it even if the host is away. */
export async function isStopping(store: Store, run: string): Promise<boolean> {
  for await (const { name, claim } of openClaims(store, run)) {
    if (Date.now() > claim.deadlineMs + CLOCK_SLACK_MS) continue;
    if (await new HostBucket(store, claim.host).hasRequest({ run, name, stop: true })) return true;
  }
  return false;
}

async function* openClaims(store: Store, run: string): AsyncGenerator<{ name: string; claim: Claim }> {
  const bucket = store.run(run);
  const keys = new Set(await bucket.list('journal'));
  for (const key of keys) {
    const name = /^(.*)\.claim$/.exec(key)?.[1];
    if (name === undefined || keys.has(`${name}.result`)) continue;
    const claim = await readClaim(bucket, name);
    if (claim) yield { name, claim };
  }
}
