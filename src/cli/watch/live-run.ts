import type { BelayClient } from '../../client/client.js';
import type { EventOptions } from '../../client/streams.js';
import { pause } from '../../client/transport.js';
import { afterBackoffs } from '../../core/view/activity.js';
import type { RunEvent } from '../../core/view/events.js';
import { RunFold } from '../../core/view/fold.js';
import type { Notice } from '../../core/view/notice.js';
import type { RunView } from '../../core/view/schema.js';

const QUIET_MS = 4000;

/** A run's view, kept current from its events until they end or `signal` aborts. */
export class LiveRun {
  /** Settles when no more events will come. It never rejects: `view` throws the failure. */
  readonly done: Promise<void>;
  ended = false;
  notices: Notice[];
  readonly #fold = new RunFold();
  #view: RunView;
  #seq = 0;
  #failure: Error | undefined;

  constructor(
    client: BelayClient,
    first: RunView,
    options: EventOptions & { signal: AbortSignal },
    onEvent: (event: RunEvent) => void,
  ) {
    this.#view = first;
    this.notices = first.notices;
    this.done = this.#read(client, options, onEvent)
      .catch(
        (error: unknown) => void (this.#failure = error instanceof Error ? error : new Error(String(error))),
      )
      .then(() => void (this.ended = true));
    void this.#askWhyQuiet(client, options.signal);
  }

  /** Whether the events have reached the view that it began with. */
  get caughtUp(): boolean {
    return this.#seq >= this.#view.seq;
  }

  view(): RunView {
    if (this.#failure) throw this.#failure;
    if (this.#seq > this.#view.seq) this.#view = this.#fold.view();
    return (this.#view = afterBackoffs(this.#view, Date.now()));
  }

  async #read(client: BelayClient, options: EventOptions, onEvent: (event: RunEvent) => void): Promise<void> {
    for await (const event of client.events(this.#view.id, options)) {
      this.#fold.add(event);
      this.#seq = event.seq;
      if (event.seq > this.#view.seq) this.notices = [];
      onEvent(event);
    }
  }

  /** Notices are not events, so they are asked for when the events have paused. */
  async #askWhyQuiet(client: BelayClient, signal: AbortSignal): Promise<void> {
    while (!signal.aborted && !this.ended) {
      const seq = this.#seq;
      await pause(QUIET_MS, signal);
      if (seq !== this.#seq) continue;
      // A service that is gone is reported by the reader of the events.
      const run = await client.get(this.#view.id, { signal }).catch(() => undefined);
      if (run?.seq === this.#seq) this.notices = run.notices;
    }
  }
}
