import { previewRetry } from '../../../../src/core/run/retry-preview.js';
import { openGatesOf, summaryOf } from '../../../../src/core/run/summary.js';
import { must, mustEqual } from '../must.js';
import { PROMISES } from './promises.js';

/** The view shows what the state holds: at every ending and retry, and at one turn in eight between them. */
function view(world) {
  let turns = 0;
  function agrees() {
    const { state } = world;
    const { status, stopReason, progress, phase, steps } = world.view();
    const summary = summaryOf(state);
    const live = steps.filter((step) => !step.superseded && Boolean(step.finally) === Boolean(state.cleanUp));
    mustEqual(
      [status, stopReason, progress, phase, live.length],
      [summary.status, summary.stopReason, summary.progress, state.phase, state.counts.steps],
      'the view shows the run as it is',
    );
    mustEqual(
      [...world.witness.gates.keys()],
      openGatesOf(state).map(({ id }) => id),
      'the view shows the open gates',
    );
    for (const shown of live) {
      const { id, status, work, undone } = state.steps[shown.id];
      // A step is shown as pending until its condition has held, and as waiting while it has an open gate.
      // A group is shown as running from its opener's start.
      const isOpen = status === 'pending' || status === 'running';
      const mayDiffer =
        shown.status === 'waiting' ||
        (shown.endedAt === null && Object.hasOwn(state.steps, `${id}/`)) ||
        (shown.status === 'pending' && world.witness.stepOf(id).def.when);
      must(
        shown.status === status || (isOpen && mayDiffer),
        'the view shows each step as it is',
        id,
        shown.status,
        status,
      );
      if (status !== 'completed') continue;
      must(shown.stale === work.stale, 'the view shows what is stale', id, shown.stale, work.stale);
      // What `finally` has cleaned up counts as undone only for a retry.
      const isCleaned = state.result && state.plan.finally && undone;
      must(shown.undone === undone || isCleaned, 'the view shows what is undone', id, shown.undone, undone);
      must(shown.unknown === work.output.unknown, 'the view shows what is unknown', id);
    }
  }
  return {
    rested: () => (++turns % 8 === 0 || world.hasEnded()) && agrees(),
    reopened: agrees,
  };
}

/** A dry run changes nothing, and the retry begins as it said. It is slow, so one retry in three has one. */
function preview(world) {
  let said;
  return {
    retried(request) {
      said = undefined;
      if (world.events.length % 3 !== 0) return;
      const before = JSON.stringify([world.state, request]);
      said = previewRetry(world.state, request, world.nowMs);
      must(JSON.stringify([world.state, request]) === before, 'a dry run changes nothing');
    },
    reopened() {
      // A reloaded flow that awaits its review has changed nothing yet.
      if (!said || world.openGates().some(({ kind }) => kind === 'plan')) return;
      const shown = new Map(world.view().steps.map((step) => [step.id, step]));
      // The items of a list that is to be worked out again are not shown until it has been.
      const listed = (ids) => ids.flatMap((id) => shown.get(id) ?? []);
      for (const { id, status, stale, undone } of listed(said.keep))
        must(status === 'completed' && !stale && !undone, 'what a dry run keeps is kept', id);
      for (const { id, status } of listed(said.rerun))
        must(status !== 'completed', 'what a dry run reruns is open', id);
    },
  };
}

/** Nothing acts on an output that nobody knows. An undo, or a merge's condition in a run that is stopping, fails on it. */
function unknown({ witness }) {
  let stopping = false;
  return {
    event({ type }) {
      if (type === 'run.stopping' || type === 'run.retried') stopping = type === 'run.stopping';
    },
    readUnknown({ label, step, input }) {
      const cannotWait = input.role === 'undo' || (stopping && witness.stepOf(step).def.type === 'merge');
      must(cannotWait, 'whatever reads an unknown output waits for it', label);
    },
  };
}

/** That a run ends is checked by the history itself. */
export const CHECKS = { ...PROMISES, view, preview, unknown };
