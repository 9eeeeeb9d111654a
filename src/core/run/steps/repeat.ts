// A loop's rounds, and a group's own retries. Every round uses the same ids, and only the live one is in the state.
// Tries are never counted anew, so each round has keys and gates of its own.
import { openerOf } from '../../plan/step-id.js';
import { seenText } from '../../view/round.js';
import { dropConversation } from '../planning/steering.js';
import { hasEffect } from '../redo/record.js';
import { digestOf } from '../redo/redefine.js';
import { reopenFor } from '../redo/reopen.js';
import { emit, nodeOf, type RunState, stepOf } from '../state.js';
import type { Loop, StepState } from '../step-state.js';
import { beginTry, fail } from './end.js';
import { liveRoundOf, partsOf, propagate, relinkGroup } from './graph.js';
import { vacant } from './items.js';
import { durationMsOf } from './kinds.js';
import { isGroup, loopHolderOf, spanOf } from './nesting.js';
import { DEFAULT_ROUNDS } from './placement.js';
import { sleepUntil } from './timers.js';

/** The round's work is done, and `until` does not hold. */
export function endRound(state: RunState, step: StepState): void {
  const { def } = nodeOf(state, step.node);
  const loop = loopOf(state, step);
  const { maxIterations = DEFAULT_ROUNDS, until = '' } = def;
  emit(state, {
    type: 'step.round_ended',
    step: step.id,
    round: loop.round,
    output: null,
    ...step.work?.output,
  });
  if (loop.round - (loop.spent ?? 0) < maxIterations)
    return sleepUntil(state, step, 'repeat', state.nowMs + (durationMsOf(def, step, 'every') ?? 0));
  loop.spent = loop.round;
  const rounds = loop.round === 1 ? '1 round' : `${loop.round} rounds`;
  const message = `After ${rounds} (maxIterations is ${maxIterations}), "until" is still false: ${until}`;
  const output = step.work?.output.output ?? null;
  const seen = output === null ? '' : seenText({ id: step.id, type: def.type, until }, output);
  fail(state, step, { type: 'max_iterations', message: seen ? `${message}\nLast round: ${seen}` : message });
}

function loopOf(state: RunState, step: StepState): Loop {
  const holder = loopHolderOf(state, step);
  if (holder.loop) return holder.loop;
  const id = (state.counts.loops = (state.counts.loops ?? 0) + 1);
  return (holder.loop = { id, round: 1, effects: 0, undosBefore: 0, doneIn: holder.work?.doneIn });
}

export function beginRound(state: RunState, step: StepState): void {
  if (!isGroup(state, step)) {
    const { startedOn } = step;
    return beginTry(state, Object.assign(clearRound(state, step), { status: 'running', startedOn }));
  }
  relinkGroup(state, step.id, () => {
    clearRound(state, step);
    dropItems(state, step.id);
  });
  propagate(state, [openerOf(step.id)]);
}

/** Empties the places of the round that is over, and gives the step as the next one finds it. */
function clearRound(state: RunState, step: StepState): StepState {
  const loop = loopOf(state, step);
  const parts = liveRoundOf(state, loopHolderOf(state, step));
  remember(state, loop, parts);
  // Steps of the round that is over may be due to be looked at again.
  const ids = new Set(parts.map(({ id }) => id));
  state.due.now = state.due.now.filter((id) => !ids.has(id));
  Object.assign(loop, { round: loop.round + 1, previous: step.work?.output });
  emit(state, { type: 'step.round_started', step: step.id, round: loop.round });
  for (const part of parts) {
    dropConversation(state, part.id);
    const { id, node, addedIn } = part;
    state.steps[id] = { ...vacant(state, id, node), addedIn };
  }
  const { item, slot, lastOutput, repeatedIn, ranIn, changedIn, undoneIn } = step;
  const next = Object.assign(stepOf(state, step.id), {
    item,
    slot,
    lastOutput,
    repeatedIn,
    ranIn,
    changedIn,
    undoneIn,
  });
  loopHolderOf(state, next).loop = loop;
  return next;
}

/** Of a round that is over, the loop keeps how many effects it had, and the run keeps their undos. */
function remember(state: RunState, loop: Loop, parts: StepState[]): void {
  const undos = new Set(parts.map(({ work }) => work?.undo));
  const inner = parts.flatMap((part) => (part.loop && part.loop !== loop ? [part.loop] : []));
  for (const part of parts)
    if (part.interrupted || part.work?.undo !== undefined || hasEffect(state, part)) loop.effects++;
  const once = parts.filter(({ work, interrupted }) => interrupted ?? work?.effect === 'once');
  const actions = [loop, ...inner].flatMap((each) => each.actions ?? []);
  for (const { node } of once) actions.push(digestOf(nodeOf(state, node).def));
  if (actions.length > 0) loop.actions = [...new Set(actions)];
  for (const { effects } of inner) loop.effects += effects;
  if ([...parts, ...inner].some(({ outside }) => outside)) loop.outside = true;
  const first = state.undos.findLastIndex(({ id }) => id <= loop.undosBefore) + 1;
  for (const undo of state.undos.slice(first))
    if (undos.has(undo.id) || inner.some(({ id }) => id === undo.loop)) undo.loop = loop.id;
  loop.undosBefore = state.counts.undos;
}

/** Lists inside the group are made anew in each round. */
function dropItems(state: RunState, group: string): void {
  const span = spanOf(state, group);
  const lists = span.filter((id) => id !== group && nodeOf(state, id).def.forEach !== undefined);
  for (const id of lists) if (isGroup(state, stepOf(state, id))) nodeOf(state, id).links.after = [];
  const order = state.plan?.order ?? [];
  const stays = span.filter((id) => !id.includes('[', group.length));
  order.splice(order.indexOf(openerOf(group)), span.length, ...stays);
}

/** A group's `retries` do inside it what a retry does in a run: finished steps are kept, and the rest run again. */
export function retryGroup(state: RunState, group: StepState): void {
  state.epoch++;
  for (const step of spanOf(state, group.id)
    .slice(0, -1)
    .map((id) => stepOf(state, id))) {
    if (step.status === 'completed') continue;
    if (step.try > 0 && step.status !== 'skipped') step.ranIn = state.epoch;
    for (const part of partsOf(state, step))
      if (part.status !== 'completed' && !part.aside) reopenFor(state, part, `${group.id} is tried again`);
  }
  relinkGroup(state, group.id, () => Object.assign(group, { status: 'pending', failing: undefined }));
  state.unreviewed = true;
}
