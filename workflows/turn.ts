import {
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  patched,
  scheduleActivity,
  setHandler,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Concurrency } from '../src/core/plan/schema.js';
import { apply } from '../src/core/run/apply.js';
import { hasHadTurn, queuedOf, wantsTurn } from '../src/core/run/concurrency.js';
import {
  type KeyRequest,
  keyWorkflowId,
  LEAVE_SIGNAL,
  type Ticket,
  TURN_SIGNAL,
} from '../src/core/run/key-queue.js';
import type { RunState } from '../src/core/run/state.js';
import { clip } from '../src/core/text.js';
import type { TurnAnswer } from '../src/core/view/concurrency.js';

/** Should somebody terminate the key's workflow, the next request starts another. */
const ASK_AGAIN_AFTER = '10m';

/** The run's side of its concurrency key. Every execution asks for it, and so does one that was reset. */
export class Turn {
  private answers: TurnAnswer[] = [];
  private ask: { id: string; answered: boolean } | undefined;
  private sending: Promise<unknown> | undefined;
  /** The execution that this one is by its history. Unknown from a reset until the next request is sent. */
  private execution: string | undefined = workflowInfo().originalExecutionRunId;
  private resets = 0;

  constructor(
    private readonly state: RunState,
    private readonly concurrency: Concurrency,
  ) {
    setHandler(
      defineSignal<[{ ask?: string; answer?: TurnAnswer } | null | undefined]>(TURN_SIGNAL),
      (payload) => {
        // A reset delivers old answers again.
        if (!this.ask || payload?.ask !== this.ask.id || !payload.answer) return;
        this.ask.answered = true;
        this.answers.push(payload.answer);
      },
      { description: "Belay's own: what the run's concurrency key says." },
    );
  }

  get hasNews(): boolean {
    return this.answers.length > 0;
  }

  /** Gives the run what the key has said. One that took the key in another execution first hears if it still has it. */
  async update(): Promise<void> {
    const { state } = this;
    if (this.wasReset()) Object.assign(this, { ask: undefined, answers: [], execution: undefined });
    if (!this.ask && (hasHadTurn(state) || wantsTurn(state))) void this.keepAsking();
    if (hasHadTurn(state) && !this.ask?.answered) await condition(() => this.hasNews);
    for (const answer of this.answers.splice(0)) apply(state, { kind: 'turn', answer }, Date.now());
  }

  async leave(): Promise<void> {
    // A request that arrived later would take the key again.
    await this.sending;
    await getExternalWorkflowHandle(keyWorkflowId(this.concurrency.key))
      .signal(LEAVE_SIGNAL, this.ticket())
      .catch(() => undefined);
  }

  /** A reset replays the old history under a new id. The patch is false there, and records where the new part begins. */
  private wasReset(): boolean {
    const differs = this.execution !== undefined && this.execution !== workflowInfo().runId;
    if (!differs || !patched(`reset-${this.resets + 1}`)) return false;
    this.resets++;
    return true;
  }

  private async keepAsking(): Promise<void> {
    const ask = (this.ask = { id: uuid4(), answered: false });
    const { queue } = this.state.spec;
    const request: KeyRequest = { ...this.ticket(), ...this.concurrency, queue, ask: ask.id };
    const name = clip(this.concurrency.key, 60);
    const isSettled = (): boolean =>
      this.ask !== ask || (ask.answered && !this.hasNews && !queuedOf(this.state));
    do {
      const options = {
        startToCloseTimeout: '5s',
        retry: { initialInterval: '200ms', maximumInterval: '5s' },
        summary: `ask for the key ${name}`,
      } as const;
      const sending = scheduleActivity<string>('askForKey', [request], options).catch(() => undefined);
      this.sending = sending;
      const execution = await sending;
      if (this.ask === ask) this.execution ??= execution;
    } while (
      !isSettled() &&
      !this.state.result &&
      !(await condition(isSettled, ASK_AGAIN_AFTER, { summary: `queued for the key ${name}` }))
    );
  }

  private ticket(): Ticket {
    const { workflowId: run, firstExecutionRunId: first } = workflowInfo();
    return { run, first };
  }
}
