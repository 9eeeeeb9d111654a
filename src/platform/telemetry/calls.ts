import { AsyncLocalStorage } from 'node:async_hooks';
import type { Attributes } from '@opentelemetry/api';
import { ApplicationFailure, CancelledFailure } from '@temporalio/common';
import type { Outcome, Sent } from '../../core/run/call.js';
import { log } from './log.js';
import { metrics } from './metrics.js';
import { newSpanId, recordSpan, traceOf } from './spans.js';

/** The ids that tie a log line to its run and its span. */
interface CallIds {
  run: string;
  step: string | undefined;
  trace_id: string;
  span_id: string;
}

interface Ending {
  outcome: string;
  errorType?: string;
}

const NAME_CHARS = 128;

export const currentCall = new AsyncLocalStorage<CallIds>();

/** Gives one attempt at a call its log line, its count and its span. Errors' messages quote outputs, so only their types are kept. */
export async function observeCall<O extends Outcome>(call: Sent, attempt: () => Promise<O>): Promise<O> {
  const { traceId, rootId } = traceOf(call.run.id);
  const ids: CallIds = { run: call.run.id, step: stepOf(call), trace_id: traceId, span_id: newSpanId() };
  const startMs = Date.now();
  const elapsed = metrics.calls.startTimer();

  function record({ outcome, errorType }: Ending): void {
    const { kind } = call;
    const tool = toolOf(call);
    const durationMs = Math.round(1000 * elapsed({ kind, outcome }));
    const usual = kind === 'tool' || kind === 'model' ? 'info' : 'debug';
    const level = errorType || outcome === 'doubt' ? 'warn' : usual;
    log[level]({ ...ids, kind, tool, outcome, error: errorType, durationMs }, 'call ended');
    recordSpan({
      name: tool === undefined ? kind : `execute_tool ${tool}`,
      traceId,
      spanId: ids.span_id,
      parentId: rootId,
      startMs,
      errorType,
      attributes: {
        'belay.run.id': ids.run,
        'belay.step.id': ids.step,
        'belay.call.outcome': outcome,
        ...toolAttributes(call),
      },
    });
  }

  try {
    const outcome = await currentCall.run(ids, attempt);
    record(endingOf(outcome));
    return outcome;
  } catch (error) {
    record(breakOf(error));
    throw error;
  }
}

function stepOf(call: Sent): string | undefined {
  if (call.kind === 'tool' || call.kind === 'files') return call.step ?? undefined;
  return call.kind === 'model' ? call.position.split('/')[0] : undefined;
}

function toolOf(call: Sent): string | undefined {
  if (call.kind !== 'tool') return undefined;
  return 'tool' in call.action ? call.action.tool.slice(0, NAME_CHARS) : 'bash';
}

function toolAttributes(call: Sent): Attributes {
  if (call.kind !== 'tool') return {};
  return {
    'gen_ai.operation.name': 'execute_tool',
    'gen_ai.tool.name': toolOf(call),
    'belay.call.role': call.role,
    'belay.call.position': call.position,
  };
}

function endingOf(outcome: Outcome): Ending {
  if ('error' in outcome) return { outcome: outcome.kind, errorType: outcome.error.type };
  return { outcome: outcome.kind, errorType: outcome.kind === 'unanswered' ? outcome.treatment : undefined };
}

function breakOf(error: unknown): Ending {
  if (error instanceof CancelledFailure) return { outcome: 'cancelled' };
  const type = (error instanceof ApplicationFailure && error.type) || 'internal';
  return type === 'handed_over' ? { outcome: type } : { outcome: 'broken', errorType: type };
}
