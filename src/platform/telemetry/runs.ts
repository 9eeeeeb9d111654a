import type { Client } from '@temporalio/client';
import type { ArchiveRequest } from '../../core/run/history.js';
import type { RunState } from '../../core/run/state.js';
import { readEnding } from '../store/archive.js';
import type { Bucket } from '../store/store.js';
import { log } from './log.js';
import { metrics, watchWaitingRuns } from './metrics.js';
import { newSpanId, recordSpan, traceOf } from './spans.js';

const COUNT_MS = 2000;
const WAITING = "WorkflowType = 'run' AND ExecutionStatus = 'Running' AND BelayStatus = 'waiting'";

export function noteStart(run: string): void {
  metrics.runsStarted.inc();
  log.info({ run, trace_id: traceOf(run).traceId }, 'run started');
}

export function watchRuns(client: Client): void {
  watchWaitingRuns(async () => {
    const counted = await client.withDeadline(Date.now() + COUNT_MS, () => client.workflow.count(WAITING));
    return counted.count;
  });
}

/** A run's last archiving is its end. The earlier ending tells a repeated activity from a retried run. */
export async function observeArchive(
  bucket: Bucket,
  request: ArchiveRequest,
  archive: (bucket: Bucket, request: ArchiveRequest) => Promise<string>,
): Promise<string> {
  const { state, execution } = request;
  if (!state) return archive(bucket, request);
  const earlier = await readEnding(bucket).catch(() => undefined);
  const segment = await archive(bucket, request);
  if (earlier?.execution === execution) return segment;
  const againFrom = request.events.findLast(({ type }) => type === 'run.retried') ?? request.events[0];
  noteEnd(state, earlier && (againFrom ? Date.parse(againFrom.at) : earlier.state.nowMs));
  return segment;
}

/** A trace has one root, so a run that ends again gets a span below it, from `againFromMs`. */
function noteEnd({ spec, result, startedAt, nowMs }: RunState, againFromMs: number | undefined): void {
  if (!result) return;
  const { stopReason, error } = result;
  const { traceId, rootId } = traceOf(spec.id);
  const failed = !['completed', 'cancelled', 'skipped'].includes(stopReason);
  metrics.runsEnded.inc({ stop_reason: stopReason });
  const facts = { run: spec.id, step: error?.step, trace_id: traceId, stopReason, error: error?.type };
  log[failed ? 'warn' : 'info'](facts, 'run ended');
  recordSpan({
    ...(againFromMs === undefined
      ? { name: 'run', spanId: rootId, startMs: Date.parse(startedAt) }
      : { name: 'retry', spanId: newSpanId(), parentId: rootId, startMs: againFromMs }),
    traceId,
    endMs: nowMs,
    errorType: failed ? stopReason : undefined,
    attributes: {
      'belay.run.id': spec.id,
      'belay.run.flow': spec.flow ?? undefined,
      'belay.run.stop_reason': stopReason,
    },
  });
}
