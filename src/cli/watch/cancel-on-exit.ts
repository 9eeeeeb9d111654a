import { constants } from 'node:os';
import type { RunView } from '../../core/view/schema.js';
import type { Context } from '../context.js';
import { note } from '../output.js';
import { guardRun } from '../secrets/guard.js';
import type { Display } from './display.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** A signal to a process group comes twice: npm and shells pass on their own. */
const ECHO_MS = 300;

/** Cancels the watched run when this process is told to end, or nobody reads its progress. A second signal ends it. */
export class CancelOnExit {
  /** As a shell gives it for the signal. Undefined until there is one. */
  status: number | undefined;
  /** The number of the run's last event when the service answered the cancel. */
  #answeredAt: number | undefined;
  #failure: Error | undefined;
  #signalledMs: number | undefined;
  #run: string | undefined;
  #say: Display['say'] = note;

  constructor(private readonly context: Context) {
    for (const name of SIGNALS) process.on(name, () => this.#signalled(name));
    process.stderr.on('error', () => this.#leave('SIGPIPE'));
  }

  /** Names the run once it has started. A signal may have come meanwhile. */
  guard(run: string, say: Display['say']): void {
    [this.#run, this.#say] = [run, say];
    if (this.status !== undefined) this.#cancel(run);
  }

  /** Whether this view is from before the cancel, so that its gates are about to close. Throws if the cancel failed. */
  outdates({ seq }: RunView): boolean {
    if (this.#failure) throw this.#failure;
    return this.status !== undefined && seq < (this.#answeredAt ?? Infinity);
  }

  #signalled(name: NodeJS.Signals): void {
    this.#signalledMs ??= performance.now();
    if (performance.now() - this.#signalledMs < ECHO_MS) return this.#leave(name);
    const run = this.#run ?? 'RUN';
    this.#say(
      this.#answeredAt === undefined
        ? `The run may not have been cancelled. To be sure: ${this.context.hint('cancel', [run])}`
        : `The run goes on stopping. Follow it: ${this.context.hint('follow', [run])}`,
      'yellow',
    );
    process.exit(this.status);
  }

  #leave(name: NodeJS.Signals): void {
    if (this.status !== undefined) return;
    // A closed standard output ends the process with this code.
    process.exitCode = this.status = 128 + constants.signals[name];
    if (this.#run !== undefined) this.#cancel(this.#run);
  }

  #cancel(run: string): void {
    this.#say(`Cancelling run ${run}, and waiting for its end. A second signal leaves at once.`, 'yellow');
    guardRun(this.context, run, 'stop', async () => (await this.context.client()).cancel(run)).then(
      ({ seq }) => (this.#answeredAt = seq),
      (cause: Error) =>
        (this.#failure = new Error(`Run ${run} could not be cancelled, and goes on. ${cause.message}`, {
          cause,
        })),
    );
  }
}
