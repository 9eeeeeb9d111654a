import { holdsSteps } from '../../../src/core/plan/tree.js';
import { hasHadTurn } from '../../../src/core/run/concurrency.js';
import { openGatesOf, summaryOf } from '../../../src/core/run/summary.js';
import { runEventSchema } from '../../../src/core/view/events.js';
import { continuity, interruptedUses, toolUses, turns } from './agent-invariants.js';
import { madeAhead } from './ahead.js';
import { providerBill, sharing, waitingForQuota, waitingForRoom } from './budget-invariants.js';
import { atMostOnce, positions, undoOrder } from './effect-invariants.js';
import {
  attempts,
  backgroundProcesses,
  delivery,
  restores,
  snapshots,
  stepCopies,
} from './file-invariants.js';
import { borrowedApprovals, forkedEffects, inheritance } from './fork-invariants.js';
import { takesTurns } from './key.js';
import { must, mustEqual } from './must.js';
import { endings, nesting } from './nested.js';
import { replans, revisions, steering, verification } from './plan-invariants.js';
import { quorums } from './quorum.js';
import { isFinally } from './scenarios.js';
import { sleeps } from './waits.js';

const ENDED = ['completed', 'failed', 'skipped', 'cancelled'];
/** The steps that are in the graph: the plan's, or in their place those of `finally`. */
const liveSteps = (world) =>
  world
    .view()
    .steps.filter((step) => !step.superseded && Boolean(step.finally) === Boolean(world.state.cleanUp));
const statusIn = (world, id) => world.view().steps.find((step) => step.id === id).status;

/** A step starts only after all that it needs, however far back, and only merges start in a stopping run. */
function dependencyOrder(world) {
  let stopping = false;
  let lastEnded;
  function needsAreMet({ id, type, deps = [] }) {
    if (type === 'merge') return;
    for (const dep of deps) {
      must(statusIn(world, dep) === 'completed', 'a step waits for its dependencies', id, dep);
      needsAreMet(world.defOf(dep));
    }
  }
  return {
    ended({ step }) {
      lastEnded = step;
    },
    event({ type, step }) {
      if (type === 'run.stopping' || type === 'run.retried') stopping = type === 'run.stopping';
      if (type !== 'step.started') return;
      const def = world.defOf(step);
      // A step with a condition had begun before it is shown as started.
      const goesOn = def.when !== undefined && lastEnded === step;
      must(!stopping || goesOn || def.type === 'merge', 'no new work starts in a stopping run', step);
      if (goesOn || statusIn(world, def.id) !== 'pending') return;
      needsAreMet(def);
      for (const id of def.waitsFor) {
        must(ENDED.includes(statusIn(world, id)), 'a step waits for the steps that it names', step, id);
      }
    },
    started({ input }) {
      // One of an agent's reads may wait at a gate while the others go on.
      const allowed = input.role === 'agent' ? ['running', 'waiting'] : ['running'];
      if (
        input.step &&
        input.role !== 'undo' &&
        !input.resolveOnly &&
        !['discard', 'stop'].includes(input.do)
      )
        must(
          allowed.includes(statusIn(world, input.step)),
          'only a running step makes calls',
          input.position,
        );
    },
  };
}

/** Only a sound decision, made while its gate was shown, releases an approval step or a reviewed plan. */
function approvals(world) {
  const sound = new Set();
  const released = new Set();
  const opened = new Set();
  return {
    signalled({ gate: id, by, at, edit, decision, requestId }) {
      const gate = world.openGates().find((open) => open.id === id);
      if (!gate || (gate.approvers && !gate.approvers.includes(by))) return;
      const atMs = at ? Date.parse(at) : world.nowMs;
      if (atMs < Date.parse(gate.openedAt) || atMs > Date.parse(gate.expiresAt)) return;
      const lacksEdit =
        edit === undefined &&
        ['budget', 'doubt', 'stale'].includes(gate.kind) &&
        gate.subject.about !== 'attempt';
      if (decision === 'reject' || (edit !== 'nonsense' && !lacksEdit)) sound.add(requestId);
    },
    event({ type, gate: id, step, requestId, steps, kept }) {
      if (type === 'gate.opened') {
        must(!opened.has(id), 'a gate id is used once', id);
        opened.add(id);
      }
      if (['gate.approved', 'gate.rejected', 'gate.expired', 'gate.closed'].includes(type)) {
        const gate = world.openGates().find((open) => open.id === id);
        must(gate, 'a gate ends once', id);
        if (type === 'gate.expired') must(world.nowMs >= Date.parse(gate.expiresAt), 'no early expiry', id);
        else if (type !== 'gate.closed') must(sound.has(requestId), 'only a sound decision counts', id);
        if (type === 'gate.approved') released.add(gate.kind === 'approval' ? gate.step : `/${gate.kind}`);
      }
      // What a fork begins with was approved in its parent.
      if (world.inheriting) return;
      if (type === 'plan.adopted' && world.state.spec.review)
        must(released.delete('/plan') || steps.length === kept.length, 'each revision waits for its review');
      // A try may only look again at the `until` of a round that was approved.
      const isAnew = () => world.defOf(step).until === undefined;
      if ((type === 'step.started' && isAnew()) || type === 'step.round_started') released.delete(step);
      if (type !== 'step.completed') return;
      const def = world.defOf(step);
      if (def.type === 'approval' && (!def.forEach || step.endsWith(']')))
        must(released.has(step), 'an approval step completes only when approved', step);
    },
    rested() {
      for (const { id, expiresAt } of world.openGates()) {
        const judged = world.state.gates[id].judging.length > 0;
        const alarmIsSet = world.wakeAtMs !== null && world.wakeAtMs <= Date.parse(expiresAt);
        must(expiresAt === null || judged || alarmIsSet, 'the run wakes when a gate expires', id);
      }
    },
  };
}

function limits(world) {
  /** A merge may start in a run that is closing, and shows no start if its condition is false. */
  const whileClosing = new Set();
  /** A step with a condition begins when that is looked at, and may never be shown as started. */
  const conditioned = new Set();
  function fits(step) {
    if (world.state.closing || world.state.spec.goal) return;
    const { steps, budget } = world.view();
    const counts = (id) => !id.includes('[') && !holdsSteps(world.defOf(id));
    const started = steps.filter(({ id, tries }) => counts(id) && tries > 0).map(({ id }) => id);
    // A step in a loop counts once.
    const isRepeated = world.state.steps[step].try > 1;
    if (!counts(step) || isRepeated || isFinally(step)) return;
    if (started.includes(step) || whileClosing.has(step) || conditioned.has(step)) return;
    must(started.length < (budget.maxSteps ?? Infinity), 'maxSteps holds', step);
  }
  return {
    started({ step, input }) {
      if (world.state.closing) whileClosing.add(step);
      if (input.when === undefined) return;
      if (world.state.steps[step].try === 1) fits(step);
      conditioned.add(step);
    },
    rested() {
      const working = [...world.flying.values()].filter(
        ({ step, input }) => step && input.position && input.role !== 'undo' && !input.resolveOnly,
      );
      const steps = new Set(working.map(({ step }) => step));
      must(steps.size <= (world.plan.maxParallel ?? 8), 'maxParallel holds', steps.size);
    },
    event({ type, step }) {
      if (type === 'step.started') fits(step);
      // One whose condition is still queued has begun under the old limit.
      if (type === 'budget.changed')
        for (const { owner, request } of Object.values(world.state.calls))
          if (request.when !== undefined) conditioned.add(owner.step);
    },
  };
}

function honestEnding(world) {
  return {
    event({ type, error }) {
      if (!['run.completed', 'run.failed', 'run.cancelled'].includes(type)) return;
      if (error?.message === 'terminated') return;
      mustEqual([world.flying.size, world.openGates()], [0, []], 'an ended run leaves nothing open');
      for (const { id, status, parent, undo, reason } of liveSteps(world)) {
        must(ENDED.includes(status), 'every step of an ended run has ended', id);
        if (type !== 'run.completed') continue;
        const isRequired = id.endsWith(']') || world.defOf(id).required !== false;
        const counts = isRequired && (!parent || statusIn(world, parent) === 'completed');
        must(!counts || status === 'completed' || status === 'skipped', 'no success over a failure', id);
        // A step that was undone may fail or be skipped at its condition, and then it or its items still show that undo.
        const neverBegan =
          status === 'failed' || /^its condition|before it reached its items$/.test(reason ?? '');
        must(neverBegan || undo?.status !== 'completed', 'no success over an undone step', id);
      }
    },
  };
}

function eventLog(world) {
  return {
    event(event) {
      mustEqual(event.seq, world.events.length + 1, 'event numbers have no gap');
      const isOver = /^run.(completed|failed|cancelled|restored)$/.test(world.events.at(-1)?.type);
      const mayFollow = event.type === 'run.retried' || event.type === 'run.restored';
      must(!isOver || mayFollow, 'only a restore or a retry follows the last event', event);
      must(runEventSchema.safeParse(event).success, 'every event fits the schema', event);
    },
  };
}

function shownStatus(world, { id, node, status, stage }) {
  if (ENDED.includes(status)) return status;
  if (world.openGates().some((gate) => gate.step === id)) return 'waiting';
  // A group is under way from its opener's start, or from that of a step in it.
  if (world.state.steps[`${id}/`]) {
    const isBusy = world.view().steps.some((step) => step.parent === id && step.status === 'running');
    return isBusy || statusIn(world, id) !== 'pending' ? 'running' : 'pending';
  }
  const awaitsCondition =
    id === node && ['prepare', 'retry'].includes(stage) && world.defOf(id).when !== undefined;
  return awaitsCondition && statusIn(world, id) === 'pending' ? 'pending' : status;
}

function viewAgrees(world) {
  return {
    rested() {
      const { state } = world;
      const view = world.view();
      const { status, stopReason, progress } = summaryOf(state);
      mustEqual(
        [view.status, view.stopReason, view.progress, view.phase, view.budget, liveSteps(world).length],
        [status, stopReason, progress, state.phase, state.spec.budget, state.counts.steps],
        'the view shows the run as it is',
      );
      mustEqual(
        liveSteps(world).filter(({ id, status }) => status !== shownStatus(world, state.steps[id])),
        [],
        'the view shows each step as it is',
      );
      const ids = (gates) => gates.map((gate) => gate.id);
      mustEqual(ids(world.openGates()), ids(openGatesOf(state)), 'the view shows the open gates');
      const idle =
        !state.result &&
        state.flying + state.queue.length + state.sleepers.length + (state.timers?.length ?? 0) === 0;
      if (hasHadTurn(state)) mustEqual(view.parked, idle, 'a run is parked when only gates remain');
    },
  };
}

function counters(world) {
  return {
    rested() {
      const { flying, slotsTaken, openGates, counts, calls, steps, gates, queue } = world.state;
      const count = (record, test) => Object.values(record).filter(test).length;
      mustEqual(
        { flying, activities: flying, queued: queue.length, slotsTaken, openGates, ended: counts.ended },
        {
          flying: count(calls, (call) => call.status === 'flying'),
          activities: world.flying.size,
          queued: count(calls, (call) => call.status === 'queued'),
          slotsTaken: count(steps, (step) => step.slot === 'holding'),
          openGates: Object.keys(gates).length,
          ended: count(liveSteps(world), (step) => ENDED.includes(step.status)),
        },
        'counters match what they count',
      );
    },
  };
}

/** Termination is checked by the world itself. */
export const INVARIANTS = [
  eventLog,
  dependencyOrder,
  approvals,
  quorums,
  positions,
  atMostOnce,
  undoOrder,
  limits,
  providerBill,
  waitingForRoom,
  sharing,
  waitingForQuota,
  continuity,
  toolUses,
  madeAhead,
  interruptedUses,
  turns,
  revisions,
  replans,
  steering,
  verification,
  snapshots,
  stepCopies,
  backgroundProcesses,
  attempts,
  delivery,
  restores,
  inheritance,
  borrowedApprovals,
  forkedEffects,
  takesTurns,
  honestEnding,
  viewAgrees,
  counters,
];

/** These know a step by its command, or the plan as one list. `effects/` judges the same of plans with groups. */
const FLAT_ONLY = [dependencyOrder, atMostOnce, inheritance, borrowedApprovals];

export const NESTED_INVARIANTS = [
  ...INVARIANTS.filter((each) => !FLAT_ONLY.includes(each)),
  nesting,
  endings,
  sleeps,
];
