import { type BelayClient, BelayError } from '../../client/client.js';
import type { DecideRequest } from '../../core/api/requests.js';
import type { RunEvent } from '../../core/view/events.js';
import { changesOf } from '../../core/view/gate-form.js';
import type { GateView, RunView } from '../../core/view/schema.js';
import type { Context } from '../context.js';
import { describeGate, howToDecide, noteGate, openGates } from '../describe-gate.js';
import { note } from '../output.js';
import { guardRun } from '../secrets/guard.js';
import type { Display } from './display.js';
import { askAtGate, canAsk, discardTyping } from './prompt.js';

const GATE_ENDINGS = new Set(['gate.approved', 'gate.rejected', 'gate.expired', 'gate.closed']);

/** Deals with each open gate of a watched run once: approves it, asks about it, or says how to decide it. */
export class GateDesk {
  /** `sent`: a decision is on its way. `left`: someone will decide it with another command. */
  readonly #handled = new Map<string, 'sent' | 'left'>();
  #asking: { gate: string; withdraw: AbortController } | undefined;

  constructor(
    private readonly context: Context,
    private readonly client: BelayClient,
    private readonly display: Display,
    private readonly options: { yes: boolean; signal: AbortSignal },
  ) {}

  event(event: RunEvent): void {
    if (!('gate' in event) || event.gate === null) return;
    if (event.gate === this.#asking?.gate && GATE_ENDINGS.has(event.type)) this.withdraw();
    if (event.type === 'decision.ignored' && this.#handled.has(event.gate))
      this.#handled.set(event.gate, 'left');
  }

  /** Takes back the question that is on the screen, if any. */
  withdraw(): void {
    this.#asking?.withdraw.abort();
  }

  /** Whether the run can go no further without a decision from elsewhere. */
  stuck(run: RunView): boolean {
    const open = openGates(run);
    return run.parked && open.length > 0 && open.every((gate) => this.#handled.get(gate.id) === 'left');
  }

  /** Handles one new gate, and says whether there was one. `current` gives the run as it is by then. */
  async handleNext(current: () => RunView): Promise<boolean> {
    const run = current();
    const gate = openGates(run).find(({ id }) => !this.#handled.has(id));
    if (!gate) return false;
    this.#handled.set(gate.id, 'left');
    if (gate.pending) {
      this.#handled.set(gate.id, 'sent');
      this.display.say(describeGate(gate));
    } else if (this.options.yes && takesYes(gate)) {
      this.display.say(describeGate(gate));
      await this.#send(run.id, gate, { decision: 'approve', comment: 'approved by --yes' });
    } else if (canAsk()) {
      await this.#ask(gate, current);
    } else {
      this.display.say(`${describeGate(gate)}\n${howToDecide(this.context, run.id, gate)}`);
    }
    return true;
  }

  async #ask(gate: GateView, current: () => RunView): Promise<void> {
    const withdraw = new AbortController();
    this.#asking = { gate: gate.id, withdraw };
    this.display.release();
    note('');
    noteGate(this.context, current().id, gate);
    const answer = await askAtGate(gate, withdraw.signal);
    this.#asking = undefined;
    if (this.options.signal.aborted) return;
    const run = current();
    if (withdraw.signal.aborted) {
      const now = run.gates.find(({ id }) => id === gate.id) ?? gate;
      note(
        `Gate ${gate.id} no longer needs an answer: ${now.status}${now.decidedBy ? ` by ${now.decidedBy}` : ''}.`,
      );
      if (run.endedAt === null) await discardTyping();
    } else if (answer === 'later') {
      note(`To decide later:\n${howToDecide(this.context, run.id, gate)}`);
    } else if ((await this.#send(run.id, gate, answer)) === 422) {
      this.#handled.delete(gate.id);
    }
  }

  /** Gives the HTTP status of a refusal. */
  async #send(run: string, gate: GateView, request: DecideRequest): Promise<number | undefined> {
    this.#handled.set(gate.id, 'sent');
    try {
      const intent = request.decision === 'reject' ? 'stop' : 'continue';
      await guardRun(this.context, run, intent, () => this.client.decide(run, gate.id, request));
      return undefined;
    } catch (error) {
      if (!(error instanceof BelayError) || ![403, 409, 422].includes(error.status)) throw error;
      this.#handled.set(gate.id, 'left');
      this.display.say(error.message, 'yellow');
      return error.status;
    }
  }
}

function takesYes(gate: GateView): boolean {
  return gate.kind === 'approval' || gate.kind === 'plan' || changesOf(gate)?.conflicts.length === 0;
}
