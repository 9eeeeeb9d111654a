import { type BelayClient, BelayError } from '../../client/client.js';
import type { DecideRequest } from '../../core/api/requests.js';
import type { RunEvent } from '../../core/view/events.js';
import { changesOf } from '../../core/view/gate-form.js';
import { awaitsOnlyWorker, whyNotCounted } from '../../core/view/quorum.js';
import type { GateView, RunView } from '../../core/view/schema.js';
import type { Context } from '../context.js';
import { missingFrom } from '../declared-values.js';
import { describeGate, howToDecide, noteGate, openGates } from '../describe-gate.js';
import { note } from '../output.js';
import { guardRun } from '../secrets/guard.js';
import type { Display } from './display.js';
import { askAtGate, canAsk, discardTyping } from './prompt.js';

const GATE_ENDINGS = new Set(['gate.approved', 'gate.rejected', 'gate.expired', 'gate.closed']);

/** Deals with each open gate of a watched run once: approves it, asks about it, or says how to decide it. */
export class GateHandler {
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
    // The decision that was on its way has not ended the gate, so the gate is dealt with again.
    if (event.type === 'gate.partly_approved' && this.#handled.get(event.gate) === 'sent')
      this.#handled.delete(event.gate);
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
    const counts = await this.#counts(gate);
    if (awaitsOnlyWorker(gate)) {
      this.#handled.set(gate.id, 'sent');
      this.display.say(describeGate(gate));
    } else if (!counts) {
      this.display.say(describeGate(gate));
      this.#leave(run.id, gate);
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

  #leave(run: string, gate: GateView): void {
    this.#handled.set(gate.id, 'left');
    const lead = `Gate ${gate.id} waits for someone other than you, with a token of their own:`;
    this.display.say(`${lead}\n${howToDecide(this.context, run, gate)}`);
  }

  async #counts(gate: GateView): Promise<boolean> {
    if (!gate.startedBy && !gate.approvals?.length) return true;
    return !whyNotCounted(gate, (await this.client.service()).caller.name);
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
    } else {
      const status = await this.#send(run.id, gate, answer);
      // Somebody else may have fixed other answers meanwhile, which this person has yet to see.
      if (status === 422 || (status === 409 && gate.fields && !gate.answers)) this.#handled.delete(gate.id);
    }
  }

  /** Gives the HTTP status of a refusal. */
  async #send(run: string, gate: GateView, request: DecideRequest): Promise<number | undefined> {
    this.#handled.set(gate.id, 'sent');
    try {
      const intent = request.decision === 'reject' ? 'stop' : 'continue';
      const result = await guardRun(this.context, run, intent, () =>
        this.client.decide(run, gate.id, request),
      );
      if (result.applied && result.gate.status === 'open') this.#leave(run, result.gate);
      return undefined;
    } catch (error) {
      if (!(error instanceof BelayError) || ![403, 409, 422].includes(error.status)) throw error;
      this.#handled.set(gate.id, 'left');
      this.display.say(error.message, 'yellow');
      return error.status;
    }
  }
}

/** `--yes` makes up no answers, and approves nobody else's. */
function takesYes(gate: GateView): boolean {
  if (gate.fields) return !gate.answers && Object.keys(missingFrom(gate.fields)).length === 0;
  return gate.kind === 'approval' || gate.kind === 'plan' || changesOf(gate)?.conflicts.length === 0;
}
