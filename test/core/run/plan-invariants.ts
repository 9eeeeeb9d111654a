import { isInside, parentOf, shownAs } from '../../../src/core/plan/step-id.js';
import { must } from './must.js';
import { isFinally } from './scenarios.js';

const REFUSALS = ['rejected', 'in_doubt'];

/** While the plan is in question no step starts, and what a revision freezes does not run again. */
export function revisions(world) {
  let questioned = false;
  let stopping = false;
  // A fork begins as a retry does, with finished work that is looked at again.
  let retried = world.forked !== undefined;
  /** These begin before they are shown as started. */
  const conditioned = new Set();
  const completed = new Set();
  return {
    started({ step, input }) {
      if (input.pending?.[0]?.task?.for === 'planner') questioned = true;
      if (input.when !== undefined) conditioned.add(shownAs(step));
    },
    event({ type, step, steps, kept, phase }) {
      if (type === 'plan.reconsidered') questioned = true;
      if (type === 'phase.changed' && phase === 'executing') questioned = false;
      if (type === 'run.stopping' || type === 'run.retried') stopping = type === 'run.stopping';
      retried ||= type === 'run.retried';
      if (type === 'run.retried') for (const id of steps) completed.delete(id);
      if (type === 'step.reopened') completed.delete(step);
      if (type === 'step.round_started')
        for (const id of completed) if (isInside(id, step)) completed.delete(id);
      if (phase === 'finally') stopping = true;
      if (type === 'step.completed' && !step.includes('[') && !isFinally(step)) completed.add(step);
      if (type === 'plan.adopted')
        for (const id of completed) {
          // After a retry, one that still waits for what it rests on is the planner's to keep or to drop.
          // So is a step in a group that has failed.
          must(kept.includes(id) || retried || parentOf(id), 'a completed step is frozen', id);
          if (!kept.includes(id)) completed.delete(id);
        }
      if (type !== 'step.started') return;
      must(!completed.has(step), 'a frozen step never runs again', step);
      const { status, parent } = world.view().steps.find(({ id }) => id === step);
      if (status !== 'pending' || parent || stopping || conditioned.has(step)) return;
      const watching = [...world.flying.values()].some(({ conversation }) => conversation === '@watcher');
      must(!questioned && !watching, 'no step starts while the plan is in question', step);
    },
  };
}

/** Replans that nobody asked for stay within `maxReplans`, and none comes of a person's no. */
export function replans(world) {
  let count = 0;
  let asked = true;
  const refused = new Set();
  return {
    event({ type, why, step, error }) {
      if (type === 'plan.reconsidered') asked = why.every((reason) => reason === 'steered');
      if (type === 'step.failed' && REFUSALS.includes(error.type)) refused.add(step);
      if (type === 'step.started' || type === 'step.completed') refused.delete(step);
      if (asked || (type !== 'plan.adopted' && type !== 'plan.failed')) return;
      must(++count <= world.view().budget.maxReplans, 'replans never pass maxReplans', count);
    },
    rested() {
      const { triggers, unwatched } = world.state.replanning;
      for (const { error } of triggers) must(!REFUSALS.includes(error?.type), 'a rejection is not replanned');
      for (const id of unwatched)
        must(world.state.steps[id].status !== 'failed' || !refused.has(id), 'a rejection is not watched', id);
    },
    started({ input }) {
      for (const { error, step } of input.pending?.[0]?.task?.triggers ?? []) {
        must(!REFUSALS.includes(error?.type), 'a rejection is not replanned', error);
        must(!refused.has(step), 'a rejected step is no reason to replan', step);
      }
    },
  };
}

/** Steering reaches a model, or the run says that it did not. It stops nothing. */
export function steering(world) {
  const unheard = new Set();
  let stopping = false;
  let onlySteered = false;
  return {
    ended({ input }, outcome) {
      if (outcome.kind !== 'quote' && outcome.kind !== 'heard') return;
      for (const { text, task } of input.pending) {
        for (const heard of task?.guidance ?? [text]) unheard.delete(heard);
      }
    },
    event({ type, step, message, why, stopReason, error }) {
      if (type === 'run.steered') unheard.add(message);
      if (type === 'steering.ignored') unheard.delete(message.split('"')[1]);
      if (type === 'run.completed') must(unheard.size === 0, 'steering is not lost silently', [...unheard]);
      if (type === 'run.stopping' || type === 'run.retried') stopping = type === 'run.stopping';
      if (type === 'plan.reconsidered') onlySteered = why.every((reason) => reason === 'steered');
      if (type === 'step.cancelled' && !parentOf(step)) must(stopping, 'only a stopping run cancels a step');
      if (stopReason === 'max_replans' && error.message.endsWith('invalid_plan'))
        must(!onlySteered, 'steering that the planner fails on does not fail the run');
    },
    rested() {
      for (const call of world.flying.values())
        must(stopping || !call.cancelled, 'only a stopping run cancels a call');
    },
  };
}

/** A run completes only if its own checks have passed since anything last changed. */
export function verification(world) {
  const passed = new Set();
  return {
    ended({ input }, outcome) {
      if (input.role === 'check' && input.step === null && outcome.kind === 'done')
        passed.add(input.action.command);
    },
    event({ type, step }) {
      if (isFinally(step)) return;
      if (['plan.adopted', 'step.started', 'step.completed', 'run.retried'].includes(type)) passed.clear();
      const { accept, planOnly } = world.state.spec;
      if (type !== 'run.completed' || planOnly) return;
      for (const check of accept) must(passed.has(check), "the run's checks decide", check);
    },
  };
}
