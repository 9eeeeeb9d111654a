import { type Json, own } from '../json.js';
import { isOpener, shownAs } from '../plan/step-id.js';
import type { CheckedPlan, Links } from '../plan/checked.js';
import type { Concurrency, Plan, Step } from '../plan/schema.js';
import type { Queued, TurnAnswer } from '../view/concurrency.js';
import type { EventBody, RunEvent } from '../view/events.js';
import type { Output, Phase, PlanView, RunError, RunHead, StopReason } from '../view/schema.js';
import type { Conversation, Spend, Trigger } from './agent/conversation.js';
import type { Foresight, Reported } from './agent/foresight.js';
import { type Broken, type Call, isCall, type Planned, type Remembered, type STATE_VERSION } from './call.js';
import type { FilesSpec, FilesState } from './files/contract.js';
import type { Gate } from './gate-state.js';
import type { EndStatus } from './scope.js';
import type { Epoch, StepNode, StepState, Undo } from './step-state.js';
import type { Subscription } from './webhook-batch.js';

/** What a run was asked to do. Only its budget, its folder and the defaults of new inputs change later. */
export interface RunSpec extends RunHead {
  inputs: Output;
  context: string | null;
  accept: string[];
  tools: string[] | null;
  grant: string;
  review: boolean;
  replan: 'never' | 'on_failure' | 'on_change' | 'every_step';
  /** The plan is the run's output, and is not carried out. */
  planOnly: boolean;
  /** The limit in dollars is the user's, not the default. */
  usdIsSet: boolean;
  /** The folder that the run was started on, if it has moved since. */
  movedFrom?: string;
  files?: FilesSpec;
  /** One of its plans has named `run`. */
  namesRun?: true;
  /** With its key filled in. A reloaded flow brings its own. */
  concurrency?: Concurrency;
  /** Absent if there are none. */
  webhooks?: Subscription[];
}

interface Timer {
  step: string;
  atMs: number;
  /** It wakes sooner if this event comes. */
  event?: string;
}

/** Events that no step has taken yet, oldest first, and the latest ids that came. */
export interface Mailbox {
  kept: { name: string; data: Json; chars: number }[];
  ids: string[];
}

export interface Result {
  stopReason: StopReason;
  error: RunError | null;
  output: Output | null;
}

/** The `finally` steps are running. They have taken the place of the plan's steps, and this holds what is put back. */
interface CleanUp extends Pick<RunState, 'halt' | 'closing'> {
  result: Result;
  order: string[];
  counts: Pick<RunState['counts'], 'steps' | 'ended'>;
  /** Of the first required step that failed. */
  error?: RunError;
}

export interface Halt {
  stopReason: StopReason;
  error: RunError;
  /** Running calls are ended, instead of being waited for. */
  abort: boolean;
  /** Who cancelled the run. */
  by?: string | null;
}

/** `spent` plus `reserved` never passes the budget. */
export interface Ledger {
  spent: Spend;
  reserved: Spend;
  /** Model calls that wait for others to settle, or for the budget gate. */
  waiting: string[];
  /** Every call so far had a known price. Absent where the run began before that was noted. */
  priced?: boolean;
}

/** A model's rate limit or used-up quota, as the run last met it. */
export interface Quota {
  /** When the run began to back off from the model. Null after an answer, or a long wait that the provider named. */
  sinceMs: number | null;
  untilMs: number;
  message: string;
}

interface Replanning {
  /** Reasons that the planner has yet to be told. */
  triggers: Trigger[];
  /** What the planner is working on, and the steps that it was told are frozen. */
  round: { triggers: Trigger[]; frozen: string[] } | null;
  /** Revisions and failed replans so far. Those that a person asked for are free. */
  count: number;
  /** What was left of each plan that has failed since a step last completed. */
  failedPlans: string[];
  guidance: string[];
  /** Ended steps that the watcher has yet to look at. */
  unwatched: string[];
  /** Steps that would have started meanwhile. */
  onHold: string[];
}

export type AdoptedPlan = PlanView &
  Pick<Plan, 'output' | 'accept' | 'env'> &
  Pick<CheckedPlan, 'reads'> & {
    /** Every node. A group's steps stand between its opener and itself. */
    order: string[];
    finally?: { steps: Step[]; links: Links[] };
    /** The planner's own answer, where it found nothing more to do. */
    answer?: Output;
    /** Steps with `forEach`. Towards the limit on steps their items count, and they do not. */
    fanOuts: number;
    maxParallel: number;
    trust: StepNode['author'];
  };

export type StaleAnswer = 'rerun' | 'keep';

/** Everything about a run, as one JSON value. `apply` and `decide` change it in place. */
export interface RunState {
  version: typeof STATE_VERSION;
  spec: RunSpec;
  nowMs: number;
  startedAt: string;
  phase: Phase;
  plan: AdoptedPlan | null;
  /** A plan that awaits review. */
  proposal: Planned | null;
  /** The plan that a reviewer last sent back, with which the next is compared. */
  sentBack?: Plan;
  epoch: Epoch;
  /** What the latest retry said of stale work, so that nobody is asked. */
  staleAnswer?: { outcome: StaleAnswer; givenIn: Epoch };
  /** Something was settled or found stale, so the scheduler must `reconsider` the plan before any step moves. */
  unreviewed?: true;
  nodes: Record<string, StepNode>;
  steps: Record<string, StepState>;
  counts: {
    steps: number;
    ended: number;
    started: number;
    calls: number;
    gates: number;
    tries: number;
    undos: number;
    loops?: number;
  };
  /** Steps with something to do next: at once, when a slot is free, or when the write lock is free too. */
  due: { now: string[]; slot: string[]; writeLock: string[] };
  /** The step that holds the write lock: the one agent that may change things now. */
  writeLock: string | null;
  slotsTaken: number;
  calls: Record<string, Call>;
  queue: string[];
  flying: number;
  /** Calls that wait out a backoff, soonest first. `quotaOf` names the model whose limit one waits out. */
  sleepers: { call: string; atMs: number; quotaOf?: string }[];
  /** Steps that sleep, soonest first. */
  timers?: Timer[];
  mailbox?: Mailbox;
  /** `foresight` only spares activities, so it may be dropped at any time. */
  conversations: Record<string, Conversation & { foresight?: Foresight }>;
  /** The run's journal knows the calls of its conversations by their count alone, not by what was said. */
  countedPositions?: true;
  /** The positions of models' interrupted `once` calls, by fingerprint. */
  unsettledUses: Record<string, string>;
  /** Only from a migration: interrupted calls of steps that a revision dropped, of which only the position is known. */
  unsettledWork?: { work: string; position: string }[];
  /** Models that the run has failed over from. */
  passedModels: string[];
  /** By model. Only under `onUnavailable: wait`. */
  quotas?: Record<string, Quota>;
  ledger: Ledger;
  replanning: Replanning;
  /** Flying calls whose activities are to be cancelled. */
  cancels: string[];
  gates: Record<string, Gate>;
  openGates: number;
  endedGates: Record<string, 'approved' | 'rejected' | 'expired' | 'closed'>;
  remembered?: Remembered;
  /** When gates expire, soonest first. A gate that has ended is dropped when it comes to the front. */
  expiries: { gate: string; atMs: number }[];
  budgetGate: string | null;
  /** Steps that wait for the budget gate. */
  overBudget: string[];
  /** One for each effect since the run last completed that can be undone and has not been, oldest first. */
  undos: Undo[];
  /** Steps and items that have acted, or may have, and that the plan has no place for. */
  replaced?: string[];
  files?: FilesState;
  checksPassed: number;
  /** What its concurrency key last said. */
  concurrency?: 'held' | Queued;
  /** Working time. `sinceMs` is null while the run is parked at gates, or is `waiting` for what comes by itself. */
  clock: { usedMs: number; sinceMs: number | null; waiting?: true };
  halt: Halt | null;
  /** Past the point of no return: gates are closed, and only merges and undo remain. */
  closing: boolean;
  cleanUp?: CleanUp;
  result: Result | null;
  seq: number;
  /** The number of the last event that anyone can have seen. */
  published: number;
  outbox: RunEvent[];
  /** Charges that were booked, and steering that was dropped, after the run was terminated. */
  unreported?: EventBody[];
}

/** What can happen to a run. */
export type Fact =
  | { kind: 'call_ended'; call: string; outcome: Reported | Broken }
  /** Its batch has ended without it. */
  | { kind: 'call_unanswered'; call: string }
  /** The payload of a `decide` signal, which may be anything. */
  | { kind: 'decision'; payload: unknown }
  | { kind: 'steering'; payload: unknown }
  | { kind: 'event'; payload: unknown }
  | { kind: 'turn'; answer: TurnAnswer }
  | { kind: 'cancel'; by?: string | null };

/** Such a stop undoes nothing, so that a retry can go on from where the run stood. */
export function keepsEffects({ stopReason }: Halt): boolean {
  return stopReason === 'budget_exhausted' || stopReason === 'model_unavailable';
}

export function emit(state: RunState, given: EventBody): void {
  let body = given;
  if ('step' in body && body.step !== null && isOpener(body.step)) {
    // An opener's start is its group's. Whatever else becomes of it shows in the group's end.
    if (body.type !== 'step.started' && body.type !== 'gate.opened') return;
    body = { ...body, step: shownAs(body.step) };
  }
  state.outbox.push({ seq: ++state.seq, at: new Date(state.nowMs).toISOString(), ...body });
}

export function setPhase(state: RunState, phase: Phase): void {
  if (state.phase === phase) return;
  state.phase = phase;
  emit(state, { type: 'phase.changed', phase });
}

/** Whether the plan in force has that step. The state also keeps those that earlier plans had. */
export function isListed(state: RunState, id: string): boolean {
  return state.plan?.order.includes(id) === true;
}

export function stepOf(state: RunState, id: string): StepState {
  return found(own(state.steps, id), `step ${id}`);
}

export function nodeOf(state: RunState, id: string): StepNode {
  return found(own(state.nodes, id), `step ${id}`);
}

export function callOf(state: RunState, id: string): Call {
  return found(own(state.calls, id), `call ${id}`);
}

/** The call that waits behind a tool gate or a doubt. */
export function heldCall(state: RunState, id: string): Call<'tool'> {
  const call = callOf(state, id);
  return found(isCall(call, 'tool') ? call : undefined, `tool call ${id}`);
}

export function conversationOf(state: RunState, id: string): Conversation {
  return found(own(state.conversations, id), `conversation ${id}`);
}

export function isItem({ id, node }: StepState): boolean {
  return id !== node;
}

export function hasEnded(step: StepState): step is StepState & { status: EndStatus } {
  return step.status !== 'pending' && step.status !== 'running';
}

function found<T>(value: T | undefined, what: string): T {
  if (value === undefined) throw new Error(`The run's state has no ${what}`);
  return value;
}
