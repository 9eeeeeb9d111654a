import { randomBytes } from 'node:crypto';
import type { Attributes } from '@opentelemetry/api';
import { digest } from '../store/store.js';

/** A span that has just ended. */
interface EndedSpan {
  name: string;
  traceId: string;
  spanId: string;
  /** Absent for a run's root span. */
  parentId?: string;
  /** It is a request to another service. */
  client?: true;
  startMs: number;
  endMs?: number;
  /** What kind of failure it ended in. */
  errorType?: string;
  attributes: Attributes;
}

export type SpanSink = (span: EndedSpan) => void;

let sink: SpanSink | undefined;

export function sendSpansTo(next: SpanSink | undefined): void {
  sink = next;
}

export function recordSpan(span: EndedSpan): void {
  sink?.(span);
}

/** Every process derives the same ids from the run's, so no context has to pass through the workflow. */
export function traceOf(run: string): { traceId: string; rootId: string } {
  const hash = digest(run, 48);
  return { traceId: hash.slice(0, 32), rootId: hash.slice(32) };
}

export function newSpanId(): string {
  return randomBytes(8).toString('hex');
}
