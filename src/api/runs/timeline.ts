import { setTimeout as sleep } from 'node:timers/promises';
import { optionalTsToMs } from '@temporalio/common';
import { RequestError } from '../../core/api/request-error.js';
import { readDecision } from '../../core/run/gates/signal.js';
import type { Decision } from '../../core/run/gate-state.js';
import type { RunEvent } from '../../core/view/events.js';
import type { RunError } from '../../core/view/schema.js';
import { archivedEvents } from '../../platform/store/archive.js';
import type { Bucket } from '../../platform/store/store.js';
import { withTimeout } from '../../platform/waiting.js';
import { lateEvents } from '../../worker/files/errand.js';
import { EventLog } from './event-log.js';
import type { Pace, Rest } from './pace.js';
import { isKept, noSuchRun, readArchived, readCutShort, recordCutShort } from './records.js';
import { SharedWait } from './shared-wait.js';
import {
  CANCELLER,
  type Description,
  type HistoryEvent,
  REQUEST_TIMEOUT_MS,
  type Temporal,
  WORKFLOW_TYPE,
} from './temporal.js';

/** Temporal has just answered, so it is there. A page can hold megabytes, which a busy server is slow to read. */
const PAGE_TIMEOUT_MS = 3 * REQUEST_TIMEOUT_MS;
const AWAY_PAUSE_MS = 500;
/** A reader that gets this many events of the history at once is behind, and does not rest. */
const BEHIND_EVENTS = 200;

interface TimelineSources {
  temporal: Temporal;
  pace: Pace;
  bucket: Bucket;
  endCommands(): Promise<void>;
  /** Aborts when the API closes. */
  closing: AbortSignal;
}

/** How far a run's history has been read. It is replaced, never changed, so a late page can tell that it is late. */
interface HistoryCursor {
  log: EventLog;
  execution: string;
  token?: Uint8Array;
  /** The last event of the execution's history that has been read. */
  eventId?: number;
  unjudged?: Signalled[];
  /** The execution has closed, and all of it has been read. */
  closed?: Closing;
}

/** How an execution closed, for a run that did not say so itself. */
interface Closing {
  atMs: number;
  error: RunError;
  by?: string;
}

/** A run as it was at some moment after it was asked for. Its log may grow later. */
export interface Reading {
  log: EventLog;
  execution: string;
  /** Undefined if Temporal no longer has the run. */
  description: Description | undefined;
  /** The decisions that were signalled and await a worker, oldest first. */
  unjudged: Decision[];
}

/** One run's events, read from its history and its archive. No worker is involved. */
export class Timeline {
  private cursor: HistoryCursor | undefined;
  private readonly poll = new SharedWait((signal) => this.readPage(signal));

  constructor(
    readonly id: string,
    private readonly sources: TimelineSources,
  ) {}

  get watched(): boolean {
    return this.poll.active;
  }

  /** The newest event that has been read. */
  get last(): RunEvent | undefined {
    return this.cursor?.log.last;
  }

  async read(): Promise<Reading> {
    const reading = await this.find();
    if (reading) return reading;
    throw noSuchRun(this.id);
  }

  /** Catches up with everything that the run had published when this was called. */
  async find(): Promise<Reading | undefined> {
    const reading = await this.findPublished();
    if (!reading?.log.ended || !reading.log.view().files) return reading;
    reading.log.add(await lateEvents(this.sources.bucket, reading.execution, reading.log.seq));
    return reading;
  }

  private async findPublished(): Promise<Reading | undefined> {
    const { temporal, bucket } = this.sources;
    for (;;) {
      const before = this.cursor;
      const description = await temporal.describe(this.id);
      const info = description?.workflowExecutionInfo;
      if (info?.type?.name !== WORKFLOW_TYPE) return this.fromArchive();
      if (info.closeTime && !(await isKept(bucket))) return (this.cursor = undefined);
      const execution = info.execution?.runId ?? '';
      const summary = await temporal.summary(info);
      if (!summary) return undefined;
      if (this.cursor?.execution !== execution) {
        // Another reader has moved on meanwhile, perhaps past this description.
        if (this.cursor?.execution !== before?.execution) continue;
        // A retry goes on from the old events and a reset does not. Reading afresh is right for both.
        this.cursor = { log: new EventLog(), execution };
      }
      const cursor = await this.catchUp(
        execution,
        info.closeTime ? Infinity : summary.seq,
        Number(info.historyLength),
      );
      if (!cursor || (cursor.closed && !info.closeTime)) continue;
      if (cursor.closed && !cursor.log.ended) await this.cutShort(cursor, cursor.closed);
      const unjudged = (cursor.unjudged ?? []).map(({ decision }) => decision);
      return { log: cursor.log, execution, description, unjudged };
    }
  }

  /**
   * The log once `done` holds for it, the run has ended or `signal` aborts. Rides out Temporal's absence.
   * A `leisurely` reader may learn late that `done` holds, though not that the workflow has closed.
   */
  async until(
    from: EventLog,
    done: (log: EventLog) => boolean,
    signal: AbortSignal,
    { leisurely = false } = {},
  ): Promise<EventLog> {
    let log = from;
    const follow = async (stop: AbortSignal, rest: Rest): Promise<void> => {
      const goesOn = (): boolean => !log.ended && !done(log) && !stop.aborted;
      while (goesOn()) {
        try {
          const { cursor } = this;
          if (cursor?.log !== log || cursor.closed) log = (await this.read()).log;
          else {
            await this.poll.join(stop);
            const read = (this.cursor?.eventId ?? Infinity) - (cursor.eventId ?? 0);
            if (leisurely && read < BEHIND_EVENTS && goesOn()) await rest(cursor.execution);
          }
        } catch (error) {
          if (!(error instanceof RequestError) || error.kind !== 'unavailable') throw error;
          await sleep(AWAY_PAUSE_MS);
        }
      }
    };
    const { pace, closing } = this.sources;
    await withTimeout(Infinity, [signal, closing], (stop) =>
      pace.lend(this.id, stop, (rest) => follow(stop, rest)),
    );
    if (closing.aborted) throw stopping();
    return log;
  }

  /** Undefined if the run has gone on to another execution. */
  private async catchUp(execution: string, seq: number, eventId: number): Promise<HistoryCursor | undefined> {
    const { closing } = this.sources;
    for (let cursor = this.cursor; cursor?.execution === execution; cursor = this.cursor) {
      // A decision may follow the run's last event in the history.
      const sawDecisions = cursor.log.openGates === 0 || (cursor.eventId ?? 0) >= eventId;
      if (cursor.closed || (cursor.log.seq >= seq && sawDecisions)) return cursor;
      const late = await withTimeout(PAGE_TIMEOUT_MS, [closing], async (signal) => {
        await this.poll.join(signal);
        return signal.aborted;
      });
      if (closing.aborted) throw stopping();
      if (late)
        throw new RequestError('unavailable', `Temporal does not send the history of run ${this.id}.`);
    }
    return undefined;
  }

  private async readPage(signal: AbortSignal): Promise<void> {
    const { temporal, bucket } = this.sources;
    const { cursor } = this;
    if (!cursor) return;
    const { log, execution } = cursor;
    const page = await temporal.history({ workflowId: this.id, runId: execution }, cursor.token, signal);
    const history = page?.history?.events ?? [];
    const batches: RunEvent[][] = [];
    for (const event of history) {
      const start = event.workflowExecutionStartedEventAttributes;
      if (start && log.seq === 0) {
        batches.push(await archivedEvents(bucket, (await temporal.memo(start.memo, 'segment')) ?? null));
      }
      const memo = start?.memo ?? event.workflowPropertiesModifiedEventAttributes?.upsertedMemo;
      if (memo) batches.push((await temporal.memo(memo, 'events')) ?? []);
    }
    const unjudged = await unjudgedAfter(temporal, cursor.unjudged ?? [], {
      history,
      events: batches.flat(),
    });
    if (this.cursor !== cursor) return;
    if (!page) return void (this.cursor = undefined);
    for (const batch of batches) log.add(batch);

    const last = history.at(-1);
    const next = last?.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    const eventId = last ? Number(last.eventId) : cursor.eventId;
    if (next) this.cursor = { log, execution: next };
    else if (page.nextPageToken.length > 0)
      this.cursor = { log, execution, token: page.nextPageToken, eventId, unjudged };
    else this.cursor = { log, execution, closed: closingOf(last) };
  }

  /** Ends the story of a workflow that was given no chance to. Every process makes the same event. */
  private async cutShort({ log, execution }: HistoryCursor, closed: Closing): Promise<void> {
    const { bucket } = this.sources;
    const event: RunEvent = {
      seq: log.seq + 1,
      at: new Date(closed.atMs).toISOString(),
      type: 'run.cancelled',
      stopReason: 'cancelled',
      error: closed.error,
      by: closed.by,
    };
    const events = [...log.events, event];
    // Only once, since the commands that are found later belong to a retry.
    if ((await readCutShort(bucket))?.execution !== execution) {
      await this.sources.endCommands();
      await recordCutShort(bucket, this.id, execution, events);
    }
    log.add([event]);
  }

  private async fromArchive(): Promise<Reading | undefined> {
    const archived = await readArchived(this.sources.bucket);
    if (!archived) return undefined;
    const log = new EventLog();
    log.add(archived.events);
    return { log, execution: archived.execution, description: undefined, unjudged: [] };
  }
}

function closingOf(last: HistoryEvent | undefined): Closing {
  const atMs = optionalTsToMs(last?.eventTime) ?? Date.now();
  const terminated = last?.workflowExecutionTerminatedEventAttributes;
  if (terminated?.identity?.startsWith(CANCELLER)) {
    const error: RunError = { type: 'internal', message: terminated.reason ?? '' };
    return { atMs, error, by: terminated.identity.slice(CANCELLER.length) };
  }
  const how = terminated
    ? 'terminated'
    : last?.workflowExecutionTimedOutEventAttributes
      ? 'timed out'
      : 'closed';
  const why = terminated?.reason ? ` (${terminated.reason})` : '';
  const message = `The run's workflow was ${how} in Temporal${why}. Nothing was undone.`;
  return { atMs, error: { type: 'cancelled', message } };
}

function stopping(): RequestError {
  return new RequestError('unavailable', 'The service is stopping.');
}

/** A `decide` signal, and its place in the history of its execution. */
interface Signalled {
  eventId: number;
  decision: Decision;
}

/**
 * The decisions that still await a worker after one more page of history, which published `events`.
 * The run answers a decision with a request id by an event. Any other is judged in the next workflow task.
 */
async function unjudgedAfter(
  temporal: Temporal,
  earlier: Signalled[],
  { history, events }: { history: HistoryEvent[]; events: RunEvent[] },
): Promise<Signalled[]> {
  const signalled = [...earlier];
  let takenUpTo = 0;
  for (const event of history) {
    takenUpTo = Number(event.workflowTaskCompletedEventAttributes?.startedEventId ?? takenUpTo);
    const signal = event.workflowExecutionSignaledEventAttributes;
    if (signal?.signalName !== 'decide') continue;
    const payload = await temporal.signalData(signal.input?.payloads?.[0]);
    const decision = readDecision(payload, optionalTsToMs(event.eventTime) ?? Date.now());
    if (typeof decision !== 'string') signalled.push({ eventId: Number(event.eventId), decision });
  }
  if (signalled.length === 0) return signalled;
  const answered = new Set(events.map((event) => 'requestId' in event && event.requestId));
  return signalled.filter(({ eventId, decision: { requestId } }) =>
    requestId === undefined ? eventId > takenUpTo : !answered.has(requestId),
  );
}
