import { clip } from '../text.js';
import type { RunEvent } from '../view/events.js';
import type { GateKind, StopReason } from '../view/schema.js';
import type { FilesState } from './files/contract.js';

export const WEBHOOK_EVENTS = [
  'gate.opened',
  'run.completed',
  'run.failed',
  'run.cancelled',
  'schedule.refused',
] as const;
type WebhookEvent = (typeof WEBHOOK_EVENTS)[number];

export const TEXT_CHARS = 300;
const NAMED_FILES = 10;

/** A webhook as a run knows it. Only a worker's config can turn `key` into a URL. */
export interface Subscription {
  key: string;
  events: WebhookEvent[];
}

/** The first files that a run's calls changed, and the first thing to beware of. */
interface EndedFiles {
  touched: string[];
  warning?: string;
}

/** What a webhook tells of an event. It holds no output and no gate's subject. */
export type Announcement = { seq: number; at: string } & (
  | {
      type: 'gate.opened';
      gate: { id: string; kind: GateKind; step: string | null; message: string; expiresAt: string | null };
    }
  | { type: 'schedule.refused'; schedule: string; error: string }
  | {
      type: Extract<WebhookEvent, `run.${string}`>;
      stopReason: StopReason;
      error: string | null;
      files?: EndedFiles;
    }
);

/** The input of the `webhooks` workflow. */
export interface WebhookBatch {
  version: 1;
  run: { id: string; goal: string | null; flow: string | null; workItem: string | null };
  execution: string;
  news: Announcement[];
  webhooks: Subscription[];
}

/** One piece of news for one webhook. */
export type Delivery = Pick<WebhookBatch, 'run' | 'execution'> & { news: Announcement; webhook: string };

export type Receipt =
  { delivered: true } | { delivered: false; problem: string; final?: true; retryAfterMs?: number };

export function newsOf(event: RunEvent, filesState?: FilesState): Announcement | undefined {
  const { seq, at } = event;
  if (event.type === 'gate.opened') {
    const { type, gate: id, kind, step, message, expiresAt } = event;
    return { seq, at, type, gate: { id, kind, step, message: clip(message, TEXT_CHARS), expiresAt } };
  }
  const { touched = [], warnings: [warning] = [] } = filesState ?? {};
  const files = (touched.length > 0 || warning) && {
    files: {
      touched: touched.slice(0, NAMED_FILES).map((path) => clip(path, TEXT_CHARS)),
      warning: warning && clip(warning, TEXT_CHARS),
    },
  };
  if (event.type === 'run.completed')
    return { seq, at, type: event.type, stopReason: 'completed', error: null, ...files };
  if (event.type !== 'run.failed' && event.type !== 'run.cancelled') return undefined;
  const { type, stopReason, error } = event;
  return { seq, at, type, stopReason, error: clip(error.message, TEXT_CHARS), ...files };
}
