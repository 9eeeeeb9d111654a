// Following a run takes a request to Temporal for each change to its history, about three for a step. A reader that
// only waits for a gate or the end need not keep up, so it rests between pages. The end cuts a rest short.
import { pause, withTimeout } from '../../platform/waiting.js';
import type { Temporal } from './temporal.js';

/** A rest grows with the number of readers that rest, so together they ask for about ten pages a second. */
const REST_MS = { forEachReader: 100, most: 5000 };

/** Returns after a while, or once the execution has closed. */
export type Rest = (execution: string) => Promise<void>;

export class Pace {
  private resting = 0;

  constructor(private readonly temporal: Temporal) {}

  /** Lends `read` the rests of one reader of the run. An abort cuts them short. */
  lend<T>(workflowId: string, signal: AbortSignal, read: (rest: Rest) => Promise<T>): Promise<T> {
    const reading = new AbortController();
    let watched: { execution: string; closed: AbortSignal } | undefined;
    const rest: Rest = async (execution) => {
      if (watched?.execution !== execution) {
        const closing = new AbortController();
        watched = { execution, closed: closing.signal };
        // After a failure the reader goes on without rests, and meets any that lasts in its own requests.
        const wake = (): void => closing.abort();
        this.awaitClose(workflowId, execution, reading.signal).then(wake, wake);
      }
      const ms = Math.min(REST_MS.most, REST_MS.forEachReader * ++this.resting);
      await withTimeout(Infinity, [signal, watched.closed], (woken) => pause(ms, { signal: woken }));
      this.resting--;
    };
    return read(rest).finally(() => reading.abort());
  }

  private async awaitClose(workflowId: string, runId: string, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const page = await this.temporal.history({ workflowId, runId }, undefined, signal, 'close');
      if (!page?.nextPageToken.length) return;
    }
  }
}
