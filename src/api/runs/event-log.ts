import type { RunEvent } from '../../core/view/events.js';
import { isFilesEvent } from '../../core/view/fold-files.js';
import { RunFold } from '../../core/view/fold.js';
import type { RunView } from '../../core/view/schema.js';

const ENDINGS = new Set<RunEvent['type']>(['run.completed', 'run.failed', 'run.cancelled']);
const GATE_ENDINGS = new Set<RunEvent['type']>([
  'gate.approved',
  'gate.rejected',
  'gate.expired',
  'gate.closed',
]);

/** A run's events, each once and in order. What a waiting reader asks is answered without building the view. */
export class EventLog {
  /** Event number `n` is at index `n - 1`. */
  readonly events: RunEvent[] = [];
  ended = false;
  /** The number of the event with which the run last ended. */
  endSeq = 0;
  parked = false;
  openGates = 0;
  private readonly fold = new RunFold();
  private folded: RunView | undefined;

  get seq(): number {
    return this.events.length;
  }

  /** Batches may overlap. */
  add(batch: RunEvent[]): void {
    for (const event of batch) {
      if (event.seq <= this.seq) continue;
      if (event.seq > this.seq + 1) throw new Error(`A run's events jump from ${this.seq} to ${event.seq}`);
      this.fold.add(event);
      this.events.push(withActor(event));
      this.folded = undefined;
      if (event.type === 'gate.opened') this.openGates++;
      if (GATE_ENDINGS.has(event.type)) this.openGates--;
      if (event.type === 'run.parked' || event.type === 'run.resumed')
        this.parked = event.type === 'run.parked';
      // A restore or an apply comes after the end, and leaves the run ended.
      if (ENDINGS.has(event.type)) this.endSeq = event.seq;
      this.ended = ENDINGS.has(event.type) || (this.ended && isFilesEvent(event));
      if (this.ended) Object.assign(this, { parked: false, openGates: 0 });
    }
  }

  view(): RunView {
    return (this.folded ??= this.fold.view());
  }
}

/** An event that did not record who caused it names nobody. */
function withActor(event: RunEvent): RunEvent {
  switch (event.type) {
    case 'run.started':
      return { ...event, startedBy: event.startedBy ?? null, inputs: event.inputs ?? null };
    case 'run.stopping':
    case 'run.cancelled':
    case 'run.retried':
    case 'run.steered':
      return { ...event, by: event.by ?? null };
    default:
      return event;
  }
}
