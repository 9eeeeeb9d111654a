import { own } from '../json.js';
import type { CheckedPlan } from '../plan/checked.js';
import type { Budget, Concurrency } from '../plan/schema.js';
import type { ShownInputs } from '../view/inputs.js';
import type { Intervention, Output } from '../view/schema.js';
import { ANSWER, PLANNER, WATCHER } from './agent/conversation.js';
import { changeBudget } from './budget/limits.js';
import type { FilesSpec } from './files/contract.js';
import { openFiles } from './files/snapshots.js';
import { authorOfGiven, propose, startPlanning } from './planning/proposal.js';
import { dropConversation, dropConversations } from './planning/steering.js';
import { reconsider } from './redo/admit.js';
import { reopen } from './redo/reopen.js';
import { emit, keepsEffects, nodeOf, type RunState, setPhase, type StaleAnswer, stepOf } from './state.js';
import type { StepState } from './step-state.js';
import { link, partsOf } from './steps/graph.js';
import { kindOf } from './steps/kinds.js';
import { ancestorsOf, isOpener, openerOf } from '../plan/step-id.js';
import { leaveCleanUp } from './ending.js';
import { close } from './wind-down.js';

/**
 * Closes the books of a run that was terminated from outside. Whatever was running is left unsettled.
 * It makes no event, so `seq` stays the number of the last one that the run itself made.
 */
export function abandon(state: RunState): void {
  const { seq } = state;
  close(state, { stopReason: 'cancelled', error: { type: 'cancelled', message: '' }, abort: true });
  leaveCleanUp(state);
  // What was in flight is charged in full. The next execution says so.
  state.unreported = state.outbox
    .splice(0)
    .flatMap(({ seq, at, ...body }) =>
      body.type === 'model.called' || body.type === 'steering.ignored' ? [body] : [],
    );
  state.seq = seq;
}

export interface Retry {
  budget?: Budget;
  /** The new plan drops the only limit in dollars that anyone had set. */
  usdIsDefault?: boolean;
  /** Steps and items to run again, though they have finished. */
  rerun?: string[];
  stale?: StaleAnswer;
  /** The flow as it is now, and the run's inputs with the defaults of those that it adds. */
  plan?: CheckedPlan;
  inputs?: Output;
  /** That flow's. */
  concurrency?: Concurrency;
  /** With the safeguards that the flow has gained. */
  files?: FilesSpec;
  /** How the run shows those two. */
  shown?: Partial<ShownInputs> & { plan: Intervention['plan']; planFile: string | null };
  /** Where the run's folder has moved to. */
  workspace?: string;
  /** The steps and items whose changes to files were restored since the run ended. */
  restored?: string[];
}

/** Turns the last state of an ended run into the first state of its next execution. */
export function retry(state: RunState, request: Retry, nowMs: number, by: string | null = null): void {
  const { plan, inputs, workspace } = request;
  const rerun = new Set(request.rerun);
  const planning = !plan && (!state.plan || (rerun.size === 0 && wasReplanning(state)));
  const hadCompleted = state.result?.stopReason === 'completed';
  state.nowMs = nowMs;
  state.epoch++;
  state.staleAnswer = request.stale && { outcome: request.stale, givenIn: state.epoch };
  Object.assign(state, { halt: null, closing: false, result: null, checksPassed: 0, phase: 'ended' });
  state.due = { now: [], slot: [], writeLock: [] };
  state.passedModels = [];
  delete state.countedPositions;
  delete state.quotas;
  delete state.concurrency;
  if (plan) state.spec.concurrency = request.concurrency;
  if (request.files) state.spec.files = request.files;
  for (const conversation of Object.values(state.conversations)) delete conversation.refusedBy;
  state.clock = { usedMs: 0, sinceMs: nowMs };
  if (inputs) state.spec.inputs = inputs;
  if (workspace !== undefined)
    Object.assign(state.spec, { workspace, movedFrom: state.spec.movedFrom ?? state.spec.workspace });
  resetReplanning(state, planning);

  // Snapshots that could not be taken then may be possible now.
  if (state.files?.status !== 'open') delete state.files;

  const again = reopenUnfinished(state, rerun, hadCompleted);
  emit(state, {
    type: 'run.retried',
    steps: again.flatMap(({ id }) => (isOpener(id) ? [] : id)),
    by,
    workspace,
    ...request.shown,
    inputsBlob: inputs?.blob,
  });
  for (const body of state.unreported?.splice(0) ?? []) emit(state, body);
  if (request.restored) noteRestored(state, request.restored);
  // A conversation goes on where it stood, unless the ground changes under it.
  if (rerun.size > 0) dropConversations(state);
  if (state.plan && again.length > 0) {
    delete state.conversations[ANSWER];
    delete state.plan.answer;
  }
  if (request.budget) changeBudget(state, request.budget);
  if (request.usdIsDefault) state.spec.usdIsSet = false;
  link(state);
  if (plan) {
    setPhase(state, 'planning');
    return propose(state, { kind: 'planned', plan, author: authorOfGiven(state.spec) });
  }
  if (state.plan) openFiles(state);
  if (!planning) setPhase(state, 'executing');
  reconsider(state);
  if (planning) startPlanning(state, state.spec.goal ?? '');
}

function noteRestored(state: RunState, ids: string[]): void {
  for (const part of ids.flatMap((id) => own(state.steps, id) ?? [])) {
    for (const record of [part.work, part.interrupted]) if (record) record.missing = 'restored';
    Object.assign(stepOf(state, part.node), { undoneIn: state.epoch, restoredIn: state.epoch });
    for (const id of [part.id, ...ancestorsOf(part.id).map(openerOf)]) {
      const holder = own(state.steps, id);
      if (!holder?.loop || holder.loop.round === 1) continue;
      holder.loop.missing = 'restored';
      Object.assign(stepOf(state, holder.node), { undoneIn: state.epoch, restoredIn: state.epoch });
    }
  }
  // What the models have seen of the files no longer holds.
  if (ids.length > 0)
    for (const id of Object.keys(state.conversations)) if (id !== PLANNER) dropConversation(state, id);
}

/** The run stopped for want of budget or of a model while its planner was at work. */
function wasReplanning({ halt, replanning, conversations }: RunState): boolean {
  return halt !== null && keepsEffects(halt) && replanning.round !== null && PLANNER in conversations;
}

/** Unless the planner goes on, the plan in force is tried again first. Only steering is still to be heard. */
function resetReplanning(state: RunState, plannerGoesOn: boolean): void {
  const { replanning } = state;
  if (!plannerGoesOn) {
    replanning.triggers.unshift(...(replanning.round?.triggers ?? []));
    replanning.round = null;
    replanning.failedPlans = [];
    state.proposal = null;
    delete state.conversations[PLANNER];
  }
  replanning.triggers = replanning.triggers.filter(({ why }) => why === 'steered');
  replanning.unwatched = [];
  replanning.onHold = [];
  delete state.conversations[WATCHER];
}

/** Reopens what did not complete, was undone or is named. What rests on these is for `review` to judge. */
function reopenUnfinished(state: RunState, rerun: Set<string>, hadCompleted: boolean): StepState[] {
  const { round } = state.replanning;
  return (state.plan?.order ?? []).flatMap((id) => {
    const step = stepOf(state, id);
    const { status } = step;
    const groups = ancestorsOf(id);
    const inQuestion = round !== null && !round.frozen.includes(groups.at(-1) ?? id);
    const isNamed = [id, ...groups].some((each) => rerun.has(each));
    const reports = kindOf(nodeOf(state, id).def).work.by === 'report';
    // A failure that the planner is working on stands. A merge's last report on it does not.
    if (
      inQuestion &&
      stepOf(state, groups.at(-1) ?? id).status === 'failed' &&
      (!reports || groups.length > 0)
    )
      return [];
    const parts = partsOf(state, step);
    for (const part of parts) {
      const afresh = rerun.has(part.id) || isNamed || (inQuestion && reports);
      // An item that its condition left out is no reason to go through a finished list again.
      const finished = part.status === 'completed' || (status === 'completed' && part.status === 'skipped');
      if (afresh || part.undone || !(finished || part.aside)) reopen(state, part, afresh);
    }
    if (step.try > 0 && (status === 'failed' || status === 'cancelled')) step.ranIn = state.epoch;
    step.incidental = (hadCompleted && status === 'skipped' && !isNamed) || undefined;
    return parts.filter((part) => part.status === 'pending' && !part.aside);
  });
}
