import { setTimeout as sleep } from 'node:timers/promises';
import { optionalTsToMs } from '@temporalio/common';
import type { RunMemo } from '../../core/run/history.js';
import type { RunEvent } from '../../core/view/events.js';
import type { RunsDeps } from './deps.js';
import { among } from './keywords.js';
import { isKept, readCutShort } from './records.js';
import { type ExecutionInfo, WORKFLOW_TYPE } from './temporal.js';

/** The most runs that one search asks for. */
export const BATCH = 100;
/** An older event has long reached the index. */
const RECENT_MS = 60_000;
const CATCH_UP_MS = 3000;
/** The pause doubles, since by default a cluster answers only ten searches a second. */
const PAUSE_MS = { first: 25, longest: 400 };

export interface Row {
  info: ExecutionInfo;
  summary: RunMemo['summary'];
}

/** Temporal's index of executions, read as one of runs. */
export class Visibility {
  private readonly indexed = new WeakSet<RunEvent>();

  constructor(private readonly deps: RunsDeps) {}

  /** Up to `size` runs. There may be fewer, or none, although more follow. */
  async page(
    conditions: string[],
    size: number,
    token?: Uint8Array,
  ): Promise<{ rows: Row[]; next?: Uint8Array }> {
    const page = await this.deps.temporal.list(runsWhere(conditions), Math.min(size, BATCH), token);
    const closed = page.executions.filter((info) => info.closeTime);
    const latest = await this.latest(closed.map(workflowIdOf));
    const current = page.executions.filter(
      (info) => !info.closeTime || latest.get(workflowIdOf(info))?.execution?.runId === info.execution?.runId,
    );
    const rows = (await Promise.all(current.map((info) => this.rowOf(info)))).flatMap((row) => row ?? []);
    return { rows, next: page.nextPageToken.length > 0 ? page.nextPageToken : undefined };
  }

  async *all(conditions: string[]): AsyncGenerator<Row> {
    let token: Uint8Array | undefined;
    do {
      const { rows, next } = await this.page(conditions, BATCH, token);
      yield* rows;
      token = next;
    } while (token);
  }

  /** The index lags. This waits, briefly, until it shows all that this process has told its callers. */
  async catchUp(): Promise<void> {
    const deadline = Date.now() + CATCH_UP_MS;
    const told = this.deps.timelines
      .lastEvents()
      .filter(([, { at }]) => Date.now() - Date.parse(at) < RECENT_MS);
    const behind = new Map(told.filter(([, event]) => !this.indexed.has(event)));
    for (let pauseMs = PAUSE_MS.first; behind.size > 0; pauseMs = Math.min(2 * pauseMs, PAUSE_MS.longest)) {
      const latest = await this.latest([...behind.keys()]);
      for (const [id, event] of behind) {
        const info = latest.get(id);
        const row = info && (await this.rowOf(info));
        if ((row?.summary.seq ?? 0) < event.seq && Date.now() < deadline) continue;
        this.indexed.add(event);
        behind.delete(id);
      }
      if (behind.size > 0) await sleep(pauseMs);
    }
  }

  /** A retry or a reset leaves the execution before it in the index. The one that closes last is the run. */
  private async latest(ids: string[]): Promise<Map<string, ExecutionInfo>> {
    const latest = new Map<string, ExecutionInfo>();
    for (let from = 0; from < ids.length; from += BATCH) {
      const query = runsWhere([among('WorkflowId', ids.slice(from, from + BATCH))]);
      for await (const page of this.deps.temporal.pages(query, 2 * BATCH)) {
        for (const info of page) {
          const rival = latest.get(workflowIdOf(info));
          if (!rival || closeMs(info) > closeMs(rival)) latest.set(workflowIdOf(info), info);
        }
      }
    }
    return latest;
  }

  private async rowOf(info: ExecutionInfo): Promise<Row | undefined> {
    const { temporal, store, timelines } = this.deps;
    const bucket = store.run(workflowIdOf(info));
    if (info.closeTime && !(await isKept(bucket))) return undefined;
    const summary = await temporal.summary(info);
    if (summary?.id !== workflowIdOf(info)) return undefined;
    if (!info.closeTime || summary.endedAt !== null) return { info, summary };
    // It was terminated. Reading it ends its commands.
    if ((await readCutShort(bucket))?.execution !== info.execution?.runId)
      await timelines.of(summary.id).find();
    const ending = {
      status: 'cancelled',
      stopReason: 'cancelled',
      queued: undefined,
      sleeping: undefined,
      seq: summary.seq + 1,
    } as const;
    return { info, summary: { ...summary, ...ending, endedAt: new Date(closeMs(info)).toISOString() } };
  }
}

/** The search for the executions of runs that meet all the conditions. */
export function runsWhere(conditions: string[]): string {
  return [`WorkflowType = "${WORKFLOW_TYPE}"`, 'ExecutionStatus != "ContinuedAsNew"', ...conditions].join(
    ' AND ',
  );
}

export function workflowIdOf(info: ExecutionInfo): string {
  return info.execution?.workflowId ?? '';
}

function closeMs(info: ExecutionInfo): number {
  return optionalTsToMs(info.closeTime) ?? Infinity;
}
