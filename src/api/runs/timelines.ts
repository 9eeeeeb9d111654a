import { setMaxListeners } from 'node:events';
import type { RunEvent } from '../../core/view/events.js';
import { stopEverywhere } from '../../platform/journal/hosts.js';
import type { Store } from '../../platform/store/store.js';
import { endCommands } from '../../workspace/command/end.js';
import type { Spool } from '../../workspace/command/spool.js';
import { Pace } from './pace.js';
import type { Temporal } from './temporal.js';
import { Timeline } from './timeline.js';

const MOST_KEPT = 256;

/** The timelines of the runs that were read last, and of all that somebody watches. */
export class Timelines {
  private readonly kept = new Map<string, Timeline>();
  private readonly closing = new AbortController();
  private readonly pace: Pace;

  constructor(private readonly deps: { temporal: Temporal; store: Store; spool: Spool }) {
    this.pace = new Pace(deps.temporal);
    setMaxListeners(0, this.closing.signal);
  }

  of(id: string): Timeline {
    const { temporal, store, spool } = this.deps;
    const timeline =
      this.kept.get(id) ??
      new Timeline(id, {
        temporal,
        pace: this.pace,
        bucket: store.run(id),
        endCommands: () =>
          endCommands(spool, id).then(() => (store.shared ? stopEverywhere(store, id) : undefined)),
        closing: this.closing.signal,
      });
    this.kept.delete(id);
    for (const [oldest, { watched }] of this.kept) {
      if (this.kept.size < MOST_KEPT) break;
      if (!watched) this.kept.delete(oldest);
    }
    this.kept.set(id, timeline);
    return timeline;
  }

  /** The newest event that this process has read of each run. */
  lastEvents(): [id: string, event: RunEvent][] {
    return [...this.kept].flatMap(([id, { last }]): [string, RunEvent][] => (last ? [[id, last]] : []));
  }

  forget(id: string): void {
    this.kept.delete(id);
  }

  close(): void {
    this.closing.abort();
  }
}
