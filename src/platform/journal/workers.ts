// Each worker of a task queue keeps a lease in the store. That, and not a heartbeat for each of its calls,
// is how the others learn that it is gone.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { z } from 'zod';
import { HeartbeatWatch } from '../lease.js';
import { identify, isRunning } from '../processes.js';
import { readRecord, recordText } from '../store/records.js';
import type { Bucket, Store } from '../store/store.js';

const LEASES = 'leases';
const SILENCE_MS = 3500;
/** By two machines' clocks, so it is only for telling people. */
const OVERDUE_MS = 10_000;

/** The commands that wait at a worker: its limit, and the steps that wait, for each run. */
const backlogSchema = z.object({
  limit: z.int(),
  runs: z.array(z.object({ run: z.string(), steps: z.array(z.string()) })),
});

const leaseSchema = z.object({
  /** The heartbeat. */
  atMs: z.number(),
  /** The worker's name in Temporal. */
  identity: z.string(),
  host: z.string(),
  pid: z.int(),
  start: z.string(),
  backlog: backlogSchema,
});

export type Backlog = z.infer<typeof backlogSchema>;
type LeaseRecord = z.infer<typeof leaseSchema>;

export interface LostWorker {
  identity: string;
  /** Its process is known to have ended. Otherwise it is only silent, and Temporal may still send it tasks. */
  dead: boolean;
  forget(): Promise<void>;
}

export class WorkerLease {
  private readonly id = randomUUID().slice(0, 8);
  /** In a container, a restart brings the same pid and host name. */
  readonly identity = `${process.pid}@${hostname()}/${this.id}`;
  private readonly process = identify(process.pid);
  private readonly bucket: Bucket;
  private watches = new Map<string, HeartbeatWatch>();
  private written = '';

  constructor(
    private readonly store: Store,
    queue: string,
    private readonly host: string,
  ) {
    this.bucket = leasesOf(store, queue);
  }

  /** Call it about once a second. It gives the other workers that are lost. */
  async renew(backlog: Backlog): Promise<LostWorker[]> {
    const { bucket, identity, host } = this;
    const ids = await bucket.list(LEASES);
    const others = ids.filter((id) => id !== this.id);
    const text = JSON.stringify(backlog);
    // A worker that has a home's store to itself leaves the disk in peace: anyone there can see its process.
    const isAlone = !this.store.shared && ids.length === 1 && others.length === 0;
    if (!isAlone || text !== this.written) {
      const lease: LeaseRecord = { atMs: Date.now(), identity, host, ...this.process, backlog };
      await bucket.write(keyOf(this.id), recordText(lease));
      this.written = text;
    }
    this.watches = new Map(
      others.map((id) => [id, this.watches.get(id) ?? new HeartbeatWatch(bucket, keyOf(id))]),
    );
    return (await Promise.all([...this.watches].map(([id, watch]) => this.judge(id, watch)))).flat();
  }

  private async judge(id: string, watch: HeartbeatWatch): Promise<LostWorker[]> {
    const { silentMs } = await watch.look();
    const lease = await readRecord(this.bucket, keyOf(id), leaseSchema);
    const dead = lease?.host === this.host && !isRunning(lease);
    if (!lease || (!dead && silentMs < SILENCE_MS)) return [];
    return [{ identity: lease.identity, dead, forget: () => this.bucket.remove(keyOf(id)) }];
  }
}

export interface KnownWorker {
  identity: string;
  seemsLost: boolean;
  backlog: Backlog;
}

/** The workers of a queue, by one look at their leases. */
export async function workersOf(store: Store, queue: string): Promise<KnownWorker[]> {
  const bucket = leasesOf(store, queue);
  const ids = await bucket.list(LEASES);
  const leases = await Promise.all(ids.map((id) => readRecord(bucket, keyOf(id), leaseSchema)));
  return leases
    .filter((lease) => lease !== undefined)
    .map((lease) => ({
      ...lease,
      seemsLost: store.shared ? Date.now() - lease.atMs > OVERDUE_MS : !isRunning(lease),
    }));
}

function leasesOf(store: Store, queue: string): Bucket {
  return store.bucket('workers', queue);
}

function keyOf(id: string): string {
  return `${LEASES}/${id}`;
}
