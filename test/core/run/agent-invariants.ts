import { isInside } from '../../../src/core/plan/step-id.js';
import { hasHadTurn } from '../../../src/core/run/concurrency.js';
import { keyOf } from './activities.js';
import { hasCopy, isWriter } from './file-invariants.js';
import { must, mustEqual } from './must.js';
import { isFinally } from './scenarios.js';

const PHASES = ['plan', 'handoff', 'execute', 'escalated'];
const MAY_GO_ON = ['budget_exhausted', 'model_unavailable'];

/** A conversation goes on from its newest head, and starts afresh only when it is over. */
export function continuity(world) {
  const conversations = new Map();
  let stopping = false;
  const mayEnd = (test) => conversations.forEach((conversation, id) => (conversation.over ||= test(id)));
  return {
    started({ conversation: id, step, label, input }) {
      if (label.endsWith(': until')) mayEnd((each) => each === step);
      if (input.kind !== 'quote' && input.kind !== 'model') return;
      if (input.head === null) {
        must(
          conversations.get(id)?.over !== false || !conversations.get(id).head,
          'a conversation is not begun again',
          id,
        );
        conversations.set(id, { head: null, phase: input.phase, over: false });
      }
      const conversation = conversations.get(id);
      mustEqual(input.quote?.head ?? input.head, conversation.head, 'a conversation goes on from its head');
      must(
        PHASES.indexOf(input.phase) >= PHASES.indexOf(conversation.phase),
        'a handoff never goes back',
        id,
      );
      must(!conversation.edited || input.phase !== 'plan', 'the first edit hands off', id);
      if (input.kind === 'quote' && input.phase) {
        const tier = ['plan', 'escalated'].includes(input.phase) ? 'capable' : 'efficient';
        mustEqual(input.tier, tier, 'the phase chooses the model');
      }
      conversation.phase = input.phase;
    },
    ended({ conversation: id, input }, { kind, head, next, error }) {
      const conversation = conversations.get(id);
      if (!conversation) return;
      conversation.head = head ?? conversation.head;
      conversation.edited ||= next?.uses?.some((use) => use.edits);
      if (!id.startsWith('@') || input.kind === 'tool') return;
      const isOutage = id === '@planner' && (kind === 'unanswered' || error?.type === 'model_unavailable');
      const goesOn = kind === 'quote' || ['go_on', 'use_tools', 'propose', 'ask'].includes(next?.to);
      conversation.over ||= !goesOn && (!isOutage || input.stop === true);
    },
    event({ type, step, within, error, kept, steps, phase, round }) {
      if (type === 'run.stopping' || type === 'run.retried') stopping = type === 'run.stopping';
      if (phase === 'finally' && !stopping) mayEnd(() => true);
      const fails = type === 'step.failed' && !['model_unavailable', 'files_failed'].includes(error.type);
      if (fails || type === 'step.retried' || type === 'step.completed') mayEnd((id) => id === step);
      if (type === 'step.expanded' || type === 'steps.placed')
        mayEnd((id) => isInside(id, step ?? within ?? id));
      const startsOver = type === 'step.started' && round === 1 && world.fold.steps.get(step).round > 1;
      if (type === 'step.round_started' || startsOver) mayEnd((id) => id === step || isInside(id, step));
      if (type === 'run.retried') mayEnd(isFinally);
      if (type === 'undo.completed') mayEnd(() => true);
      if (type === 'plan.adopted') mayEnd((id) => !kept.includes(id.replace(/\[\d+\]$/, '')));
      if (type === 'plan.failed') mayEnd((id) => id === '@planner');
      if (type === 'run.retried' && steps.length > 0) mayEnd((id) => id === '@answer');
    },
    retried({ rerun, restored }) {
      const goesOn = MAY_GO_ON.includes(world.view().stopReason);
      if (restored?.length) mayEnd((id) => id !== '@planner');
      mayEnd((id) => rerun !== undefined || id === '@watcher' || (id === '@planner' && !goesOn));
    },
  };
}

/** Each tool use gets one result. Reads may run together; anything else runs alone, in its place. */
export function toolUses(world) {
  const owed = new Map();
  const answered = new Set();
  return {
    started({ conversation, use: id, input }) {
      if (input.head === null) owed.delete(conversation);
      const uses = owed.get(conversation) ?? [];
      if (input.kind === 'quote') {
        const results = input.pending.flatMap((pending) => pending.results ?? []);
        const ids = (list) => list.map((each) => each.id);
        mustEqual(ids(results), ids(uses), 'one result for each use, in order');
      }
      if (input.role !== 'agent') return;
      must(!answered.has(id), 'a use that has ended is not made again', id);
      const place = uses.findIndex((use) => use.id === id);
      const open = Object.values(world.state.calls).filter(
        ({ owner }) => owner.conversation === conversation,
      );
      must(uses[place].reads || open.length === 1, 'a write runs alone', id);
      const { uses: held } = world.state.conversations[conversation];
      const mayOverlap = uses.slice(0, place + 1).findLastIndex((use) => !use.reads) + 1;
      const ahead = held.slice(0, Math.min(place, mayOverlap));
      must(
        ahead.every((use) => use.result),
        'a use waits for the writes ahead, and a write for all',
        id,
      );
      const mayWrite = !conversation.startsWith('@') && isWriter(world.defOf(conversation));
      mustEqual([input.author, !input.readonly], ['model', mayWrite], 'a use has no more than its rights');
    },
    ended({ conversation, use, input }, { kind, next, error }) {
      if (kind === 'quote') owed.delete(conversation);
      if (next?.uses) owed.set(conversation, [...next.uses]);
      if (input.role === 'agent' && (kind === 'done' || error?.type === 'command_failed')) answered.add(use);
    },
  };
}

/** The same call under a new id, by any agent, takes over the doubt of one that was interrupted. */
export function interruptedUses(world) {
  const unknown = new Map();
  const doubted = new Map();
  const seen = new Set();
  const isWrite = (input) => input.role === 'agent' && input.action.tool !== 'look' && !input.readonly;
  const settle = (input) =>
    unknown.get(input.action.tool) === keyOf(input) && unknown.delete(input.action.tool);
  return {
    started({ id, input }) {
      if (!isWrite(input) || seen.has(id)) return;
      seen.add(id);
      const key = unknown.get(input.action.tool);
      must(!key || input.resumes, 'an interrupted once use is resumed', key, input.position);
    },
    ended({ input }, outcome) {
      if (!isWrite(input)) return;
      if (outcome.kind === 'doubt') doubted.set(outcome.entry, input);
      if (outcome.unsettled || outcome.kind === 'doubt') unknown.set(input.action.tool, keyOf(input));
      else if (outcome.kind === 'done' || outcome.error?.type === 'command_failed') settle(input);
    },
    event({ type, gate, edit }) {
      if (type !== 'gate.approved' || !['happened', 'retry'].includes(edit?.outcome)) return;
      const input = doubted.get(world.openGates().find(({ id }) => id === gate).subject.entry);
      if (input) settle(input);
    },
  };
}

/** One agent that may write in the run's files works at a time. It yields at gates, and no other step waits for it. */
export function turns(world) {
  return {
    rested() {
      const { writeLock: turn, due, slotsTaken, plan, calls } = world.state;
      const working = [...world.flying.values()].filter(({ step, input }) => step && input.position);
      const sharesFiles = (id) => isWriter(world.defOf(id)) && !hasCopy(world.defOf(id));
      const writers = new Set(working.map(({ step }) => step).filter(sharesFiles));
      must(writers.size <= 1, 'writers take turns', [...writers]);
      if (due.slot.length > 0 && hasHadTurn(world.state))
        must(slotsTaken >= plan.maxParallel, 'others wait only for a slot');
      if (turn === null || world.state.halt || !world.openGates().some(({ step }) => step === turn)) return;
      const isBusy = Object.values(calls).some(
        ({ owner, status }) => owner.step === turn && status !== 'gated',
      );
      must(isBusy, 'an agent that only waits at gates yields its turn', turn);
    },
  };
}
