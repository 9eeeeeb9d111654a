// A worker runs only so many commands at once. The others wait here, before their timeouts begin.
import { availableParallelism } from 'node:os';
import type { Backlog } from '../../platform/journal/workers.js';
import type { Spool } from '../../workspace/command/spool.js';
import { awaitCommand, isCommandRunning } from '../../workspace/command/supervise.js';

/** This share of the places is kept for runs that have no command running. */
const RESERVE = 1 / 8;
/**
 * Setting a command up takes more CPU than most commands do. So a run starts only a few at a time,
 * and each counts as starting until a moment after its launch. `alone` fills every core, which slows each request
 * of every other run. So while other runs start commands too, it leaves half of the cores to them.
 */
const STARTING = {
  alone: 2 * availableParallelism(),
  inCompany: Math.ceil(availableParallelism() / 2),
  companyMs: 2000,
  afterLaunchMs: 25,
  /** An attempt that loses its claim to a rival launches nothing, and holds its place until the command ends. */
  longestMs: 5000,
};

interface QueuedCommand {
  run: string;
  step: string | null;
  /** Its folder in the spool. Two attempts at one command share a place. */
  folder: string;
}

interface QueuePlace {
  launched(): void;
  release(): void;
}

interface Waiter extends QueuedCommand {
  admit(): void;
}

export class CommandQueue {
  /** How many hold each place, by folder. */
  private readonly places = new Map<string, number>();
  /** How many places each run has. */
  private readonly shares = new Map<string, number>();
  /** How many of each run's commands are starting. */
  private readonly starting = new Map<string, number>();
  /** By run, and the run that was served longest ago is first. */
  private readonly waiting = new Map<string, Set<Waiter>>();
  /** When a run last started a command while those of another were waiting. */
  private sharedAtMs = -Infinity;

  constructor(
    private readonly limit: number,
    private readonly spool: Spool,
  ) {}

  /** Undefined if the signal ends the wait. */
  wait(command: QueuedCommand, signal: AbortSignal): Promise<QueuePlace | undefined> {
    if (signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const line = this.waiting.get(command.run) ?? new Set();
      const leave = (place?: QueuePlace): void => {
        signal.removeEventListener('abort', giveUp);
        line.delete(waiter);
        if (line.size === 0) this.waiting.delete(command.run);
        resolve(place);
      };
      const giveUp = (): void => leave();
      const waiter: Waiter = { ...command, admit: () => leave(this.start(command)) };
      signal.addEventListener('abort', giveUp);
      this.waiting.set(command.run, line.add(waiter));
      this.admitNext();
    });
  }

  /** Takes a place whatever the limit, for a command that has begun already. */
  take({ run, folder }: Pick<QueuedCommand, 'run' | 'folder'>): () => void {
    if (add(this.places, folder, 1) === 1) add(this.shares, run, 1);
    return () => {
      if (add(this.places, folder, -1) === 0) add(this.shares, run, -1);
      this.admitNext();
    };
  }

  /** The commands that a lost worker left running here count, even before their calls have come back. */
  async countRunning(run: string): Promise<void> {
    for (const folder of await this.spool.folders(run)) {
      if (this.places.has(folder) || !isCommandRunning(folder)) continue;
      void Promise.allSettled([awaitCommand(folder)]).then(this.take({ run, folder }));
    }
  }

  /** Those that only wait for others to start are not held back by the limit, and are left out. */
  backlog(): Backlog {
    const runs = [...this.waiting]
      .filter(([run]) => !this.hasRoom(run))
      .map(([run, line]) => ({ run, steps: [...line].flatMap(({ step }) => step ?? []) }));
    return { limit: this.limit, runs };
  }

  private start(command: QueuedCommand): QueuePlace {
    const free = this.take(command);
    if (this.waiting.size > 1) this.sharedAtMs = performance.now();
    let isStarting = true;
    add(this.starting, command.run, 1);
    const started = (): void => {
      if (isStarting) add(this.starting, command.run, -1);
      isStarting = false;
      clearTimeout(overdue);
      this.admitNext();
    };
    const overdue = setTimeout(started, STARTING.longestMs).unref();
    return {
      launched: () => void setTimeout(started, STARTING.afterLaunchMs).unref(),
      release() {
        free();
        started();
      },
    };
  }

  private hasRoom(run: string): boolean {
    return this.limit - this.places.size > (this.shares.has(run) ? this.limit * RESERVE : 0);
  }

  /** A free place goes to the run that has the fewest. */
  private admitNext(): void {
    const shareOf = (run: string): number => this.shares.get(run) ?? 0;
    const isAlone = performance.now() - this.sharedAtMs > STARTING.companyMs;
    const most = isAlone ? STARTING.alone : STARTING.inCompany;
    const mayStart = (run: string): boolean => this.hasRoom(run) && (this.starting.get(run) ?? 0) < most;
    for (;;) {
      const ready = [...this.waiting].filter(([run]) => mayStart(run));
      if (ready.length === 0) return;
      const [run, line] = ready.reduce((a, b) => (shareOf(b[0]) < shareOf(a[0]) ? b : a));
      this.waiting.delete(run);
      this.waiting.set(run, line);
      const [first] = line;
      first?.admit();
    }
  }
}

function add(counts: Map<string, number>, key: string, change: number): number {
  const count = (counts.get(key) ?? 0) + change;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
  return count;
}
