import { lookAhead, takeMadeAhead } from './agent/ahead.js';
import { reserve } from './budget/ledger.js';
import { deadlineMs, setClock, type Standing, stepFits } from './budget/limits.js';
import { type Call, type Outcome, type Sent, STATE_VERSION } from './call.js';
import { goesWithoutTurn, hasHadTurn } from './concurrency.js';
import { runFilesOf } from './files/snapshots.js';
import { expireGates } from './gates/decisions.js';
import { abort } from './halt.js';
import { callEnded, isJournalled } from './outcomes.js';
import { replanIfDue } from './planning/replanning.js';
import { isOnHold } from './planning/triggers.js';
import { wakeSleepers } from './queue.js';
import { admit, reconsider, vet } from './redo/admit.js';
import { callOf, hasEnded, isItem, nodeOf, type RunState, stepOf } from './state.js';
import type { StepState } from './step-state.js';
import { beginTry, skip } from './steps/end.js';
import { runsWhileClosing } from './steps/kinds.js';
import { advance } from './steps/next.js';
import { freeSlot, nextDue, takeSlot } from './steps/slots.js';
import { isOpener } from '../plan/step-id.js';
import { endCleanUp } from './ending.js';
import { whySkipped } from './steps/nesting.js';
import { wakeTimers } from './steps/timers.js';
import { isBeyondWindow } from './steps/window.js';
import { verify } from './verification.js';
import { close, windDown } from './wind-down.js';

/** Temporal stalls a workflow at 2,000 pending activities. */
const MAX_FLYING = 1000;

/** One with an `outcome` was made ahead: it needs no activity, and its end is to be reported at once. */
export type Start = Pick<Call, 'id' | 'label' | 'alone'> & { input: Sent; outcome?: Outcome };

export interface Commands {
  start: Start[];
  /** Calls whose activities are to be cancelled. */
  cancel: string[];
  /** When to decide again if nothing happens before. */
  wakeAtMs: number | null;
}

/** Moves the run as far as it can go without waiting, and returns at most `room` calls to start. */
export function decide(state: RunState, nowMs: number, room: number): Commands {
  state.nowMs = Math.max(state.nowMs, nowMs);
  expireGates(state);
  if (!hasHadTurn(state)) return awaitTurn(state, room);
  wakeSleepers(state);
  wakeTimers(state);
  if (state.nowMs >= (deadlineMs(state) ?? Infinity)) {
    abort(state, 'deadline', `The run used up its duration of ${state.spec.budget.duration ?? ''}.`);
  }

  const start: Commands['start'] = [];
  // One move can make the next possible, so this goes round until a round has brought no event and left no work.
  let seqBefore: number;
  do {
    seqBefore = state.seq;
    if (state.unreviewed) reconsider(state);
    moveSteps(state);
    dispatch(state, start, room);
    if (!state.result && !state.unreviewed) replanIfDue(state, isIdle(state));
    if (isIdle(state) && !state.result) moveRun(state);
  } while (state.seq !== seqBefore || movable(state, start.length < room));
  if (!state.result) setClock(state, standingOf(state));

  const backlog = state.queue.length > 0 && state.flying < MAX_FLYING ? state.nowMs : null;
  const times = [
    backlog,
    state.expiries[0]?.atMs,
    state.sleepers[0]?.atMs,
    state.timers?.[0]?.atMs,
    deadlineMs(state),
  ].filter((time) => typeof time === 'number');
  return { start, cancel: state.cancels.splice(0), wakeAtMs: times.length > 0 ? Math.min(...times) : null };
}

/** Until the run has its key no step moves, and its calls stay queued. If it is stopped, it ends as it stands. */
function awaitTurn(state: RunState, room: number): Commands {
  const start: Commands['start'] = [];
  const goes = (id: string): boolean => goesWithoutTurn(callOf(state, id));
  state.queue = [...state.queue.filter(goes), ...state.queue.filter((id) => !goes(id))];
  dispatch(state, start, room);
  const backlog = state.queue.some(goes);
  const isQuiet = state.flying === 0 && !backlog;
  if (state.halt && isQuiet && !state.result) close(state, state.halt);
  while (state.halt && isQuiet && !state.result) windDown(state, state.halt);
  if (!state.result) setClock(state, state.proposal && isQuiet ? 'parked' : 'waiting');
  const wakeAtMs = backlog && state.flying < MAX_FLYING ? state.nowMs : (state.expiries[0]?.atMs ?? null);
  return { start, cancel: state.cancels.splice(0), wakeAtMs };
}

/** No call is in flight, queued or backing off, and no step is due. Gates may be open. */
function isIdle(state: RunState): boolean {
  return state.sleepers.length === 0 && !isBusy(state);
}

function isBusy(state: RunState): boolean {
  return state.flying + state.queue.length > 0 || nextDue(state) !== undefined || state.unreviewed === true;
}

function standingOf(state: RunState): Standing {
  if (isBusy(state) || state.sleepers.some(({ quotaOf }) => quotaOf === undefined)) return 'working';
  return state.sleepers.length > 0 || state.timers?.length ? 'waiting' : 'parked';
}

/** Whether there is work that needs no waiting: a stage of the wind-down, a step that is due, or a call to start. */
function movable(state: RunState, hasRoom: boolean): boolean {
  if (state.result) return false;
  if (state.unreviewed) return true;
  if (state.halt && !state.closing && isIdle(state)) return true;
  if (state.closing && isIdle(state) && state.openGates === 0) return true;
  return nextDue(state) !== undefined || (hasRoom && state.queue.length > 0 && state.flying < MAX_FLYING);
}

/** Gives each step that is due its next call. A step starts the moment that it has a slot. */
function moveSteps(state: RunState): void {
  for (let queue = nextDue(state); queue; queue = nextDue(state)) {
    const step = stepOf(state, queue.shift() ?? '');
    if (step.status === 'completed' && !isItem(step) && nodeOf(state, step.id).unvetted) vet(state, step);
    else if (hasEnded(step) || !mayGo(state, step)) {
      if (step.slot === 'queued') freeSlot(state, step);
    } else if (step.status === 'running') {
      takeSlot(state, step);
      advance(state, step);
    } else startStep(state, step);
  }
}

/** Starts a step whose dependencies have ended, unless something holds it back. Whatever does will wake it again. */
function startStep(state: RunState, step: StepState): void {
  const reason = whySkipped(state, step);
  if (reason !== undefined) return skip(state, step, reason);
  const isChecked = !isItem(step) && !state.closing;
  // Towards `maxSteps`, only a list's first item counts.
  const isNew = !isItem(step) && step.try === 0 && !isOpener(step.id) && !/\]$|\[[1-9]/.test(step.id);
  if (isBeyondWindow(state, step)) step.beyondWindow = true;
  else if (isChecked && isOnHold(state)) state.replanning.onHold.push(step.id);
  else if (isChecked && !admit(state, step)) return;
  else if (isChecked && isNew && !stepFits(state)) state.overBudget.push(step.id);
  else {
    takeSlot(state, step);
    if (isNew) state.counts.started++;
    step.status = 'running';
    return beginTry(state, step);
  }
  freeSlot(state, step);
}

/** After a halt, running steps finish and nothing new starts. Once the run is closing, only merges go. */
function mayGo(state: RunState, step: StepState): boolean {
  if (!state.halt) return true;
  const { def } = nodeOf(state, step.node);
  if (state.closing) return runsWhileClosing(def);
  return step.status === 'running' && !state.halt.abort;
}

function dispatch(state: RunState, start: Commands['start'], room: number): void {
  const { id: runId, workspace, movedFrom, tools, grant, namesRun } = state.spec;
  while (state.queue.length > 0 && start.length < room && state.flying < MAX_FLYING) {
    const call = callOf(state, state.queue[0] ?? '');
    if (!hasHadTurn(state) && !goesWithoutTurn(call)) return;
    state.queue.shift();
    if (call.stop && (!call.sent || !isJournalled(call.request))) {
      const unsettled = call.request.kind === 'tool' && call.request.resumes !== undefined;
      callEnded(state, call, { kind: 'failed', error: call.stop.error, unsettled: unsettled || undefined });
      continue;
    }
    if (call.request.kind === 'model' && !call.reserved && !reserve(state, call, call.request.quote))
      continue;
    call.status = 'flying';
    call.sent = true;
    if (call.stop) call.stop.sent = true;
    state.flying++;
    const remembered = call.request.kind === 'tool' ? state.remembered : undefined;
    const outcome = takeMadeAhead(state, call);
    const input: Sent = {
      ...call.request,
      version: STATE_VERSION,
      run: {
        id: runId,
        workspace,
        movedFrom,
        tools,
        grant,
        files: runFilesOf(state),
        remembered,
        scratchDir: namesRun,
      },
      stop: call.stop?.sent || undefined,
      outlook: outcome ? undefined : lookAhead(state, call),
    };
    start.push({
      id: call.id,
      label: call.stop ? `${call.label} (stop)` : call.label,
      input,
      alone: call.alone,
      outcome,
    });
  }
}

/** Nothing is running: the run winds down, is verified, or waits at its gates. */
function moveRun(state: RunState): void {
  if (state.halt) return windDown(state, state.halt);
  if (state.cleanUp) return state.counts.ended === state.counts.steps ? endCleanUp(state) : undefined;
  if (state.plan && state.openGates === 0 && state.counts.ended === state.counts.steps && !isOnHold(state))
    verify(state, state.plan);
}
