// Temporal tells an activity of a cancel, or of its workflow's end, only in the answer to a heartbeat. Heartbeats are
// dear and so rare. Instead the worker looks at each workflow, and passes the news on to its attempts.
import type { Info } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import { LRUCache } from 'lru-cache';
import { type Description, Temporal } from '../src/api/runs/temporal.js';
import { pause } from '../src/platform/waiting.js';
import { ACTIVITY_STATE, handBack, type IsAbandoned, isTaken } from './hand-back.js';

/** What a worker knows of a workflow is fresh for this long. */
const FRESH_MS = 1500;
/** The pause after a look, which bounds the cost of looking however many workflows and activities there are. */
const PAUSE_MS = { least: 100, forEachActivity: 5 };
/** How long an attempt may be on its way to this worker, and its result on the way back. */
const ARRIVAL_MS = 1000;
const DEPARTURE_MS = 30_000;
const NEWS_MS = 4;
const REMEMBERED = 5000;

/** `gone`: Temporal does not have the attempt any more. The answer to a heartbeat says why. */
type News = 'cancelled' | 'gone';

interface Attempt {
  news?: News;
  listener?: (news: News) => void;
}

interface Watched {
  attempts: Map<string, Attempt>;
  knownAtMs: number;
  looking?: Promise<void>;
  /** A sign of cancels has come since the last look began. */
  suspect?: boolean;
  /** A run cancels its calls all at once, so one look finds every cancel. */
  sawCancel?: true;
}

/** The activities that this worker is running. */
export class Attempts {
  /** When a look last found an attempt missing that it had not missed before. */
  missedAtMs = -Infinity;
  /** By workflow id, in the order in which they are to be looked at. */
  private readonly workflows = new Map<string, Watched>();
  private readonly running = new Map<string, Attempt>();
  private readonly ended = new LRUCache<string, true>({ max: REMEMBERED, ttl: DEPARTURE_MS });
  private readonly missedSinceMs = new LRUCache<string, number>({ max: REMEMBERED });
  private readonly temporal: Temporal;

  constructor(
    private readonly client: Client,
    private readonly identity: string,
  ) {
    this.temporal = new Temporal(client);
  }

  async during<T>(info: Info, work: () => Promise<T>): Promise<T> {
    if (info.isLocal) return work();
    const [id, key, attempt] = [workflowOf(info), keyOf(info), {}];
    const watched = this.workflows.get(id) ?? { attempts: new Map(), knownAtMs: performance.now() };
    this.workflows.set(id, watched);
    for (const map of [watched.attempts, this.running]) map.set(key, attempt);
    try {
      return await work();
    } finally {
      for (const map of [watched.attempts, this.running]) map.delete(key);
      if (watched.attempts.size === 0) this.workflows.delete(id);
      this.ended.set(key, true);
    }
  }

  onNews(info: Info, listener: (news: News) => void): void {
    const attempt = this.running.get(keyOf(info));
    if (attempt) attempt.listener = listener;
  }

  /** Gives the attempt what news there is, by fresh knowledge unless Temporal is away. */
  async catchUp(info: Info): Promise<News | undefined> {
    await this.refresh(workflowOf(info));
    const { news, listener } = this.running.get(keyOf(info)) ?? {};
    if (news) listener?.(news);
    return news;
  }

  /** Until a look has settled it, none of that workflow's attempts can catch up. */
  suspectCancels(info: Info): void {
    const watched = this.workflows.get(workflowOf(info));
    if (!watched || watched.sawCancel || watched.attempts.size === 1) return;
    watched.suspect = true;
    void this.refresh(workflowOf(info));
  }

  /** An answer of Temporal's, or one to it, can be lost. It takes two looks to be sure. */
  readonly lacks: IsAbandoned = ({ activityId, attempt, lastWorkerIdentity }, execution) => {
    const key = `${execution} ${activityId} ${attempt}`;
    if (lastWorkerIdentity !== this.identity || this.running.has(key) || this.ended.has(key)) return false;
    const sinceMs = this.missedSinceMs.get(key) ?? (this.missedAtMs = performance.now());
    this.missedSinceMs.set(key, sinceMs);
    return performance.now() - sinceMs >= ARRIVAL_MS;
  };

  /** After an outage, no result can be taken to be on its way. */
  doubtResults(): void {
    this.ended.clear();
  }

  async watch(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const [id, next] = [...this.workflows].find(([, watched]) => isStale(watched)) ?? [];
      if (id !== undefined) await this.refresh(id);
      const ms = next ? PAUSE_MS.least + PAUSE_MS.forEachActivity * next.attempts.size : FRESH_MS / 3;
      await pause(ms, { signal, ref: false });
    }
  }

  private async refresh(id: string): Promise<void> {
    const watched = this.workflows.get(id);
    while (watched && (watched.looking || isStale(watched))) {
      await (watched.looking ??= this.look(id, watched).finally(() => {
        Object.assign(watched, { knownAtMs: performance.now(), looking: undefined });
        if (this.workflows.get(id) === watched && this.workflows.delete(id)) this.workflows.set(id, watched);
      }));
    }
  }

  private async look(id: string, watched: Watched): Promise<void> {
    // One that arrives meanwhile may be newer than the answer.
    const attempts = [...watched.attempts];
    watched.suspect = false;
    try {
      const description = await this.temporal.describe(id);
      const pending = description ? pendingIn(description) : new Map<string, number>();
      const told = attempts.filter(([key]) => pending.get(key) !== ACTIVITY_STATE.started);
      for (const [key, attempt] of told) attempt.news = pending.has(key) ? 'cancelled' : 'gone';
      if ([...pending.values()].includes(ACTIVITY_STATE.cancelRequested)) watched.sawCancel = true;
      void this.tell(told);
      if (description) await handBack(this.client, description, this.lacks);
    } catch {
      // Temporal is away. The next look, or a heartbeat, brings the news.
    }
  }

  /** One at a time, since each goes on to do some work and to ask Temporal. */
  private async tell(attempts: [string, Attempt][]): Promise<void> {
    for (const [key, { news, listener }] of attempts) {
      if (!news || !this.running.has(key)) continue;
      listener?.(news);
      await pause(NEWS_MS, { ref: false });
    }
  }
}

/** The state of each attempt that has begun. */
function pendingIn({ workflowExecutionInfo: info, pendingActivities }: Description): Map<string, number> {
  return new Map(
    (info?.closeTime ? [] : pendingActivities)
      .filter(isTaken)
      .map(({ activityId, attempt, state }) => [
        `${info?.execution?.runId} ${activityId} ${attempt}`,
        Number(state),
      ]),
  );
}

function isStale({ knownAtMs, suspect }: Watched): boolean {
  return suspect === true || performance.now() - knownAtMs >= FRESH_MS;
}

function workflowOf({ workflowExecution }: Info): string {
  return workflowExecution?.workflowId ?? '';
}

function keyOf({ workflowExecution, activityId, attempt }: Info): string {
  return `${workflowExecution?.runId} ${activityId} ${attempt}`;
}
