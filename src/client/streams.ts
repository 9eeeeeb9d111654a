import { createParser, type EventSourceMessage } from 'eventsource-parser';
import type { RunEvent } from '../core/view/events.js';
import type { LogPiece } from '../core/view/records.js';
import type { RunView } from '../core/view/schema.js';
import { type Answer, BelayError, networkCode } from './error.js';
import { type Call, pause, type Transport } from './transport.js';

const ENDINGS = new Set(['run.completed', 'run.failed', 'run.cancelled']);
const PASSING_STATUSES = new Set([0, 502, 503, 504]);
const IDLE_CUT = 'UND_ERR_BODY_TIMEOUT';

export interface EventOptions {
  after?: number;
  signal?: AbortSignal;
  /** Also gives what commands print after event number `after`: each character once, before the event of its command's end. */
  logs?: { after?: number; onPiece: (piece: LogPiece) => void };
}

/** A run's events, each once and in order, over as many connections as it takes. */
export async function* readEvents(
  transport: Transport,
  runPath: string,
  { after = 0, signal, logs }: EventOptions,
): AsyncGenerator<RunEvent> {
  const query = { logsAfter: logs && (logs.after ?? after) };
  // Each connection gives the streams of the steps at work from their beginning.
  const lengths = new Map<string, number>();
  let downSince: number | undefined;
  for (let misses = 0; !signal?.aborted; misses++) {
    try {
      const headers = { accept: 'text/event-stream', 'last-event-id': String(after) };
      const response = await transport.send(
        { path: `${runPath}/events`, query, headers, signal },
        (opened) => opened,
      );
      downSince = undefined;
      let ended = false;
      for await (const { event: name, data } of messages(response)) {
        if (signal?.aborted) return;
        if (name === 'log') {
          const piece = unread(lengths, data);
          if (piece.text !== '') logs?.onPiece(piece);
          continue;
        }
        const event = transport.parse(data) as RunEvent;
        after = event.seq;
        ended = ENDINGS.has(event.type);
        misses = 0;
        yield event;
      }
      if (ended) return;
      // A proxy can end a stream politely, so only the run itself can say that nothing more will come.
      const run = await transport.json<RunView>({ path: runPath, signal });
      if (run.endedAt !== null && run.seq <= after) return;
    } catch (error) {
      if (signal?.aborted) return;
      if (!(error instanceof BelayError) && networkCode(error) === undefined) throw error;
      const failure = error instanceof BelayError ? error : transport.lost(error);
      downSince ??= Date.now();
      if (!PASSING_STATUSES.has(failure.status) || Date.now() - downSince > transport.patienceMs)
        throw failure;
    }
    await pause(Math.min(50 * 2 ** misses, 2000), signal);
  }
}

/** The part of a `log` message that is new. `lengths` says how much of each stream has come. */
function unread(lengths: Map<string, number>, data: string): LogPiece {
  const piece = JSON.parse(data) as LogPiece;
  const offset = lengths.get(piece.stream) ?? 0;
  const text = piece.text.slice(offset - piece.offset);
  lengths.set(piece.stream, offset + text.length);
  return { ...piece, offset, text };
}

/** Each whole server-sent message. */
async function* messages(response: Answer): AsyncGenerator<EventSourceMessage> {
  const decoder = new TextDecoder();
  const arrived: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => arrived.push(message) });
  for await (const bytes of chunks(response)) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    yield* arrived.splice(0);
  }
}

/** A step's logs, each character once. They may fall silent for hours: when fetch cuts them for that, they are opened again. */
export async function* readLogs(transport: Transport, call: Call): AsyncGenerator<string> {
  const lengths = new Map<string, number>();
  while (!call.signal?.aborted) {
    try {
      const response = await transport.send(
        { ...call, headers: { accept: 'text/event-stream' } },
        (opened) => opened,
      );
      // A tail comes as plain text, and so do all logs of a service of 0.1.0.
      if (!response.headers.get('content-type')?.startsWith('text/event-stream')) {
        yield await response.text();
        return;
      }
      for await (const { event: name, data } of messages(response)) {
        if (name === 'end') return;
        const { text } = unread(lengths, data);
        if (text !== '') yield text;
      }
    } catch (error) {
      if (call.signal?.aborted) return;
      if (error instanceof BelayError || networkCode(error) === undefined) throw error;
      if (networkCode(error) !== IDLE_CUT && !transport.reconnects) throw transport.lost(error);
    }
    await pause(250, call.signal);
  }
}

function chunks(response: Answer): AsyncIterable<Uint8Array> | Uint8Array[] {
  return response.body ?? [];
}
