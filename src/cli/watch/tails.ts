import type { BelayClient } from '../../client/client.js';
import { pause } from '../../client/transport.js';
import { lastLines } from '../../core/view/last-lines.js';
import type { RunView, StepView } from '../../core/view/schema.js';

const MOST_STEPS = 4;
const LINES = 3;
const LOOK_MS = 250;

/** The last lines of the commands that have run for `everyMs`. It asks for one at a time, and holds no connection. */
export class Tails {
  /** By step. `since` tells the command from the step's others. */
  readonly #known = new Map<string, { since: string; askedMs: number; lines: string[] }>();

  constructor(
    private readonly client: BelayClient,
    private readonly everyMs: number,
  ) {}

  of({ id, doing }: StepView): string[] {
    const known = this.#known.get(id);
    return known && known.since === doing?.since ? known.lines : [];
  }

  async keepCurrent(current: () => RunView, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // The run must be shown without them, and a service that is gone is reported by the reader of the events.
      await this.#refresh(current, signal).catch(() => undefined);
      await pause(LOOK_MS, signal);
    }
  }

  async #refresh(current: () => RunView, signal: AbortSignal): Promise<void> {
    const run = current();
    for (const { id, doing } of run.steps.filter((step) => step.doing?.command).slice(0, MOST_STEPS)) {
      const since = doing?.since ?? '';
      let known = this.#known.get(id);
      if (known?.since !== since) this.#known.set(id, (known = { since, askedMs: Date.now(), lines: [] }));
      if (Date.now() - known.askedMs < this.everyMs) continue;
      known.askedMs = Date.now();
      let printed = '';
      for await (const piece of this.client.logs(run.id, id, { tail: true, signal })) printed += piece;
      known.lines = lastLines(printed, LINES);
    }
  }
}
