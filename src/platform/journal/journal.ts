import { z } from 'zod';
import type { Json } from '../../core/json.js';
import { bootId, processStart } from '../processes.js';
import { checked, readRecord, recordText } from '../store/records.js';
import type { Bucket, Store } from '../store/store.js';
import { poll, sharedPace, waitAtMost } from '../waiting.js';
import { type Claim, isOrphaned, readClaim } from './claim.js';
import { HostBucket, type HostRequest } from './hosts.js';
import { keepUntilStored, Unstored } from './keep.js';

const POLL_MS = 100;
const nextFarLook = sharedPace(250);
/** How long a holder gets, past its timeout or after a stop, to report. */
const REPORT_MS = 10_000;
/** A holder may be late only because the store was away. A look needs the store, so these give it time to catch up. */
const LATE_LOOKS = 20;
const USUAL_SILENCE_MS = 60_000;
/** The position of no call. */
const NOBODY = '';

const entrySchema = z.object({ by: z.string(), result: z.unknown() });
const silenceSchema = z.object({ sign: z.string() });

/** `lost`: it was begun, and nobody knows how it ended. `unstarted`: it was stopped before it began. */
export type Ended<R> = R | 'lost' | 'unstarted';

export interface Entry<R> {
  by: string;
  result: Ended<R>;
  /** It is `lost` only because its host does not answer: it may still run, and its result may yet come. */
  silent?: true;
}

export interface Act<R> {
  by: string;
  /** What a recorded result is checked against. */
  schema: z.ZodType<R>;
  timeoutMs: number;
  /** Once aborted, nothing is begun and what is running is ended. */
  stop: AbortSignal;
  /** The work outlives this process, and `act` on the same machine joins it instead of repeating it. */
  detached: boolean;
  /** Of detached work: what a `Rejoin` is given. */
  memo?: Json;
  /** If its host is silent, the entry stays open. Otherwise it is closed as lost, and the host is asked to stop it. */
  staysOpen?: boolean;
  act(signal: AbortSignal): Promise<Ended<R>>;
}

/** Waits for detached work of this host, or ends it, and never begins it. */
export type Rejoin = (run: string, name: string, memo: Json, stop: AbortSignal) => Promise<Ended<unknown>>;

/** What was learnt of an entry after its end. */
export type Note = 'undone' | 'happened' | 'repeatable';

interface Flight {
  entry: Promise<Entry<unknown>>;
  stop: AbortController;
  detached: boolean;
}

/** Claim, act, record: whoever comes to an entry later gets its result, and never acts again. */
export class Journal {
  private readonly flights = new Map<string, Flight>();
  /** Gives a result that the store has refused so far, once what it refers to is stored. */
  private readonly unrecorded = new Map<string, () => Promise<Entry<unknown>>>();

  /** `host` names this machine's home: the place where detached work can be joined. */
  constructor(
    private readonly store: Store,
    readonly host: string,
    private readonly silenceMs = USUAL_SILENCE_MS,
  ) {}

  async runOrJoin<R>(run: string, name: string, act: Act<R>): Promise<Entry<R>> {
    const id = JSON.stringify([run, name]);
    let flight = this.flights.get(id);
    if (!flight) {
      const stop = new AbortController();
      if (act.stop.aborted) stop.abort();
      const entry = this.resolve(id, run, name, { ...act, stop: stop.signal });
      flight = { entry: entry.finally(() => this.flights.delete(id)), stop, detached: act.detached };
      this.flights.set(id, flight);
    }
    const { stop, entry } = flight;
    const relay = (): void => stop.abort();
    if (act.stop.aborted) relay();
    act.stop.addEventListener('abort', relay);
    // One name always stands for one kind of call.
    return entry.finally(() => act.stop.removeEventListener('abort', relay)) as Promise<Entry<R>>;
  }

  async isClaimed(run: string, name: string): Promise<boolean> {
    return (await this.store.run(run).read(`journal/${name}.claim`)) !== undefined;
  }

  async note(run: string, name: string, note: Note): Promise<void> {
    await this.store.run(run).create(`journal/${name}.${note}`, recordText({}));
  }

  async hasNote(run: string, name: string, note: Note): Promise<boolean> {
    return (await this.store.run(run).read(`journal/${name}.${note}`)) !== undefined;
  }

  /** Sees a claim of this host to its end for a worker elsewhere. False if another process here holds it. */
  async answer({ run, name, stop: stops }: HostRequest, rejoin: Rejoin): Promise<boolean> {
    const claim = await readClaim(this.store.run(run), name);
    if (claim?.host !== this.host) return true;
    if (!this.flights.has(JSON.stringify([run, name])) && !isOrphaned(claim)) return false;
    const { memo = null, boot } = claim;
    const stop = stops ? AbortSignal.abort() : new AbortController().signal;
    const act = (signal: AbortSignal): Promise<Ended<unknown>> => rejoin(run, name, memo, signal);
    await this.runOrJoin(run, name, {
      by: NOBODY,
      schema: z.unknown(),
      timeoutMs: 0,
      stop,
      detached: memo !== null,
      act,
    });
    // An entry that was closed in this host's absence may still have its command running.
    if (stops && memo !== null && boot === bootId()) await act(stop);
    return true;
  }

  /** Waits for the work that would be lost with this process. */
  async drain(withinMs: number): Promise<void> {
    const own = [...this.flights.values()].filter((flight) => !flight.detached);
    await waitAtMost(withinMs, Promise.allSettled(own.map((flight) => flight.entry)));
  }

  private async resolve<R>(id: string, run: string, name: string, act: Act<R>): Promise<Entry<unknown>> {
    const bucket = this.store.run(run);
    const recorded = await readEntry(bucket, name, act.schema);
    if (recorded) return recorded;
    const entry = await (this.unrecorded.get(id)?.() ?? this.claimAndAct(id, run, name, act));
    if (entry.silent) return entry;
    this.unrecorded.set(id, () => Promise.resolve(entry));
    const first = await keepUntilStored(() => bucket.create(`journal/${name}.result`, recordText(entry)));
    this.unrecorded.delete(id);
    return first ? entry : ((await readEntry(bucket, name, act.schema)) ?? entry);
  }

  private async claimAndAct<R>(id: string, run: string, name: string, act: Act<R>): Promise<Entry<R>> {
    const bucket = this.store.run(run);
    const key = `journal/${name}.claim`;
    const own: Claim = {
      by: act.by,
      blocks: act.stop.aborted || undefined,
      host: this.host,
      boot: bootId(),
      pid: process.pid,
      start: processStart(process.pid) ?? '',
      deadlineMs: Date.now() + act.timeoutMs,
      memo: act.memo,
    };
    const fresh = await bucket.create(key, recordText(own));
    const claim = fresh ? own : await readClaim(bucket, name);
    if (!claim) return { by: act.by, result: 'lost' };
    const { by } = claim;
    if (claim.blocks) return { by, result: 'unstarted' };
    if (claim.host !== this.host) return this.awaitHost(run, name, claim, act);
    // Detached work has a claim of its own in the spool, so acting on another's claim joins it and starts nothing.
    // After a restart of the machine, even a missing trace of detached work proves nothing.
    if (fresh || (claim.boot === own.boot && act.detached)) {
      const result = await act.act(act.stop).catch((error: unknown) => {
        if (error instanceof Unstored)
          this.unrecorded.set(id, async () => ({ by, result: await error.again() }));
        throw error;
      });
      // An `unstarted` under a call's own name ends that call as stopped. Under any other, it goes on to the next entry.
      return { by: result === 'unstarted' && act.by === NOBODY ? NOBODY : by, result };
    }
    return this.awaitProcess(bucket, name, claim, act);
  }

  /** Waits for another process of this host, for as long as it lives and its time is not up. */
  private awaitProcess<R>(bucket: Bucket, name: string, claim: Claim, act: Act<R>): Promise<Entry<R>> {
    let { deadlineMs } = claim;
    let lateLooks = 0;
    async function look(): Promise<Entry<R> | undefined> {
      if (act.stop.aborted) deadlineMs = Math.min(deadlineMs, Date.now());
      if (Date.now() > deadlineMs + REPORT_MS) lateLooks++;
      const hopeless = lateLooks > LATE_LOOKS || isOrphaned(claim);
      const recorded = await readEntry(bucket, name, act.schema);
      return recorded ?? (hopeless ? { by: claim.by, result: 'lost' } : undefined);
    }
    return poll(look, { everyMs: POLL_MS, ref: false });
  }

  /** Waits for as long as the claim's host writes heartbeats. Timeouts are that host's to enforce. */
  private async awaitHost<R>(run: string, name: string, claim: Claim, act: Act<R>): Promise<Entry<R>> {
    const bucket = this.store.run(run);
    const host = new HostBucket(this.store, claim.host);
    const watch = host.watchHeartbeat();
    // The heartbeat (stored as `sign`) after which the host fell silent, so that no later call waits that out again.
    const silentAt = `journal/${name}.silent`;
    const noted = await readRecord(bucket, silentAt, silenceSchema);
    let requestedStop: boolean | undefined;
    const look = async (): Promise<Entry<R> | undefined> => {
      if (requestedStop !== act.stop.aborted) {
        requestedStop = act.stop.aborted;
        await host.request({ run, name, stop: requestedStop });
      }
      const { heartbeat, silentMs } = await watch.look();
      const recorded = await readEntry(bucket, name, act.schema);
      if (recorded) return recorded;
      const lapsed = heartbeat === noted?.sign || silentMs >= this.silenceMs;
      if (lapsed) await bucket.write(silentAt, recordText({ sign: heartbeat }));
      else if (!requestedStop || silentMs < REPORT_MS) return undefined;
      if (act.staysOpen) return { by: claim.by, result: 'lost', silent: true };
      await host.request({ run, name, stop: true });
      return { by: claim.by, result: 'lost' };
    };
    for (; ; await nextFarLook(act.stop)) {
      const entry = await look();
      if (entry) return entry;
    }
  }
}

async function readEntry<R>(
  bucket: Bucket,
  name: string,
  schema: z.ZodType<R>,
): Promise<Entry<R> | undefined> {
  const key = `journal/${name}.result`;
  const entry = await readRecord(bucket, key, entrySchema);
  if (!entry) return undefined;
  const { by, result } = entry;
  if (result === 'lost' || result === 'unstarted') return { by, result };
  return { by, result: checked(result, schema, `The record ${key} in Belay's store`) };
}
