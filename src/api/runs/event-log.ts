import { deflateRawSync, inflateRawSync } from 'node:zlib';
import type { RunEvent } from '../../core/view/events.js';
import { isFilesEvent } from '../../core/view/fold-files.js';
import { RunFold } from '../../core/view/fold.js';
import type { RunView } from '../../core/view/schema.js';

const EVENTS_PER_PACK = 1000;
const ENDINGS = new Set<RunEvent['type']>(['run.completed', 'run.failed', 'run.cancelled']);
const GATE_ENDINGS = new Set<RunEvent['type']>([
  'gate.approved',
  'gate.rejected',
  'gate.expired',
  'gate.closed',
]);

/** A run's events, each once and in order. What a waiting reader asks is answered without building the view. */
export class EventLog {
  ended = false;
  /** The number of the event with which the run last ended. */
  endSeq = 0;
  parked = false;
  openGates = 0;
  /** The older events, compressed. A long loop has very many that are nearly alike, and few readers want them. */
  private readonly packs: string[] = [];
  private readonly recent: RunEvent[] = [];
  private readonly fold = new RunFold();
  private folded: RunView | undefined;

  get seq(): number {
    return this.packs.length * EVENTS_PER_PACK + this.recent.length;
  }

  get last(): RunEvent | undefined {
    return this.recent.at(-1);
  }

  /** All of them, which is slow for a long run. Event number `n` is at index `n - 1`. */
  get events(): RunEvent[] {
    return this.after(0);
  }

  /** The events after number `seq`, and at most `most` of them. */
  after(seq: number, most = Infinity): RunEvent[] {
    const first = Math.min(Math.floor(seq / EVENTS_PER_PACK), this.packs.length);
    const packs = this.packs.slice(first, Math.ceil((seq + most) / EVENTS_PER_PACK));
    const start = seq - first * EVENTS_PER_PACK;
    return [...packs.flatMap(unpack), ...this.recent].slice(start, start + most);
  }

  /** Batches may overlap. */
  add(batch: RunEvent[]): void {
    for (const event of batch) {
      if (event.seq <= this.seq) continue;
      if (event.seq > this.seq + 1) throw new Error(`A run's events jump from ${this.seq} to ${event.seq}`);
      this.fold.add(event);
      this.recent.push(withActor(event));
      if (this.recent.length === 2 * EVENTS_PER_PACK)
        this.packs.push(pack(this.recent.splice(0, EVENTS_PER_PACK)));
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

/** As text, since a small buffer keeps the whole of the larger one that it was cut from. */
function pack(events: RunEvent[]): string {
  return deflateRawSync(JSON.stringify(events)).toString('latin1');
}

function unpack(packed: string): RunEvent[] {
  return JSON.parse(inflateRawSync(Buffer.from(packed, 'latin1')).toString()) as RunEvent[];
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
