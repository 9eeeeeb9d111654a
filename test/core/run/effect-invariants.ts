import { hasHadTurn } from '../../../src/core/run/concurrency.js';
import { isOnce, keyOf } from './activities.js';
import { must, mustEqual } from './must.js';
import { isFinally } from './scenarios.js';

const commandOf = (action) => action.command ?? action.args?.name;
export const workOf = ({ action, scope, within }) => `${commandOf(action)} ${scope.item?.output} ${within}`;

/** No position starts twice, except to re-attach, to stop, or because a person released it. */
export function positions(world) {
  const calls = new Map();
  const cleared = new Set();
  const approved = new Set();
  const everApproved = new Set();
  const subjects = new Map();
  return {
    event(event) {
      if (event.type === 'gate.opened') subjects.set(event.gate, event.subject);
      if (event.type !== 'gate.approved') return;
      const { entry, position } = subjects.get(event.gate);
      if (event.edit?.outcome === 'retry') cleared.add(entry);
      if (position) for (const set of [approved, everApproved]) set.add(position);
    },
    rolled() {
      for (const { input } of world.flying.values())
        if (input.position) calls.get(input.position).detached = true;
    },
    unanswered({ input }) {
      if (!input.position) return;
      must(input.action.tool === 'calc', 'a batch holds no call that may act', input);
      calls.get(input.position).detached = true;
    },
    started({ id, input }) {
      must(!world.flying.has(id), 'a call flies once at a time', id);
      must(!input.stop || input.position, 'only a journalled call is sent to be stopped', input);
      if (!input.position) return;
      const earlier = calls.get(input.position);
      must(!earlier || earlier.id === id, 'two calls never share a position', input.position);
      const released = approved.delete(input.position) || cleared.delete(input.cleared);
      const allowed = !earlier || earlier.detached || input.stop || released;
      must(
        !input.approved || input.resolveOnly || everApproved.has(input.position),
        'an approval releases only its call',
      );
      must(allowed, 'no position starts twice', input.position);
      calls.set(input.position, { id });
    },
  };
}

/** Tells `watcher` what really became of each call and undo, from the calls and the decisions alone. */
export function effects(world, watcher) {
  const doubted = new Map();
  const subjects = new Map();
  /** Keys that were found to have had no effect, and have not been tried since. */
  const absent = new Set();
  const happened = (call) => (call.role === 'work' ? watcher.happened(call) : watcher.undone(call.undoes));
  return {
    ...watcher,
    ended({ input }, outcome) {
      if (input.role !== 'work' && input.role !== 'undo') return;
      if (outcome.kind === 'doubt') doubted.set(outcome.entry, input);
      if (outcome.kind === 'done') happened(input);
      if (input.role !== 'work') return;
      if (outcome.kind === 'asks' && !input.resumes) watcher.didNotHappen?.(input);
      const notAttempted = ['denied', 'files_failed'].includes(outcome.error?.type);
      const neverReached = notAttempted && input.resumes && !absent.has(keyOf(input));
      if (outcome.absent) absent.add(keyOf(input));
      else if (!notAttempted) absent.delete(keyOf(input));
      if (outcome.kind === 'failed' && !outcome.unsettled && !neverReached) watcher.didNotHappen?.(input);
    },
    event(event) {
      if (event.type === 'gate.opened') {
        // An item that has no place in its list is shown under an id that another may have.
        const { undo, steps } = world.state.gates[event.gate]?.target ?? {};
        const undoes = world.state.undos.find(({ id }) => id === undo)?.call.undoes;
        subjects.set(event.gate, { ...event.subject, undoes, steps });
      }
      const { entry, undoes, steps } = event.type === 'gate.approved' ? subjects.get(event.gate) : {};
      if (event.edit?.outcome === 'happened' && undoes) watcher.undone(undoes);
      if (event.edit?.outcome === 'happened' && doubted.has(entry)) happened(doubted.get(entry));
      if (event.edit?.outcome === 'rerun') watcher.mayRepeat?.(steps);
      watcher.event?.(event);
    },
  };
}

/**
 * A `once` call that succeeded is not made again unless it was undone or a person said so, and an interrupted one
 * is settled first, under any id. `effects/` judges the same by what happens in a world with state.
 */
export function atMostOnce(world) {
  const done = new Map();
  const unknown = new Map();
  let rerunsStale = false;
  const mayRepeat = (ids) => {
    for (const id of ids) {
      const { item, node } = world.state.steps[id];
      const { description = id } = world.defOf(node);
      for (const [work, call] of done) {
        if (
          commandOf(call.action).endsWith(` ${description}`) &&
          (!item || item.output === call.scope.item?.output)
        )
          done.delete(work);
      }
    }
  };
  return effects(world, {
    mayRepeat,
    started({ input }) {
      if (input.role !== 'work' || !isOnce(input)) return;
      must(!done.has(workOf(input)), 'a once call that succeeded is not made again', input.position);
      const key = unknown.get(workOf(input));
      must(!key || key === keyOf(input), 'an interrupted once call is resumed', key, input.position);
      unknown.set(workOf(input), keyOf(input));
    },
    happened(call) {
      done.set(workOf(call), call);
      unknown.delete(workOf(call));
    },
    didNotHappen: (call) => unknown.delete(workOf(call)),
    undone(entry) {
      for (const [work, call] of done) if (keyOf(call) === entry) done.delete(work);
    },
    event({ definition }) {
      if (rerunsStale) done.clear();
      // A planner that changes a step means the new one to run, even where it later changes it back.
      for (const { description, command } of definition?.steps ?? []) {
        for (const [work, { action }] of done)
          if (command && action.command?.endsWith(` ${description}`) && action.command !== command)
            done.delete(work);
      }
    },
    retried({ rerun = [], stale }) {
      mayRepeat(rerun);
      rerunsStale = stale === 'rerun';
    },
  });
}

/** A run that fails or is cancelled tries to undo every standing effect, newest first, once each. */
export function undoOrder(world) {
  let standing = [];
  let winding = false;
  let undoing;
  let [stopping, committed] = [false, false];
  const hasUndo = new Map();
  /** A call that may have acted keeps the undo that it began with. */
  const open = new Set();
  const find = (entry) => standing.find((effect) => effect.entry === entry);
  /** An undo that ran and failed is run again only on a person's word. */
  const untried = () => standing.filter((effect) => !effect.tried && (!effect.failed || effect.cutShort));
  function noteFailures() {
    for (const { call, failed, resumes } of world.state.undos)
      Object.assign(find(call.undoes), { failed, cutShort: resumes !== undefined });
  }
  const watcher = effects(world, {
    happened(call) {
      if (hasUndo.get(keyOf(call)) && !isFinally(call.step)) standing.push({ entry: keyOf(call) });
    },
    didNotHappen: (call) => open.delete(keyOf(call)),
    undone: (entry) => (standing = standing.filter((effect) => effect.entry !== entry)),
    started({ input }) {
      if (input.role === 'work' && !input.resolveOnly && !open.has(keyOf(input))) {
        open.add(keyOf(input));
        hasUndo.set(keyOf(input), world.defOf(input.step).undo);
      }
      if (input.role !== 'undo') return;
      const effect = find(input.undoes);
      must(effect, 'only a standing effect is undone', input);
      if (winding) mustEqual(input.undoes, undoing.entry, 'undo goes in reverse order of completion');
      else must(effect.begun, 'a live run undoes only what it had begun to undo', input);
    },
    event({ type, step, phase, stopReason, error }) {
      // Completion is a commit point, also where `finally` then fails the run.
      if (type === 'run.completed' || (phase === 'finally' && !stopping))
        [committed, standing] = [true, standing.filter(({ failed, cutShort }) => failed || cutShort)];
      if (type === 'run.stopping') stopping = true;
      if (type === 'phase.changed') winding = phase === 'undoing';
      if (type === 'undo.failed' && !winding) noteFailures();
      if (type === 'undo.waived') noteFailures();
      if (type === 'undo.started' && winding) {
        undoing = untried().at(-1);
        must(undoing, 'only a standing effect is undone, and once', step);
        Object.assign(undoing, { tried: true, begun: true });
      }
      if (type === 'run.completed') must(!undoing, 'a completed run undoes nothing');
      if (!['run.failed', 'run.cancelled'].includes(type) || error.message === 'terminated' || committed)
        return;
      if (['budget_exhausted', 'model_unavailable'].includes(stopReason)) {
        return must(!undoing, 'a run that may go on undoes nothing');
      }
      if (hasHadTurn(world.state)) mustEqual(untried(), [], 'every effect is undone');
      must(standing.length === 0 || error.message.includes('undo'), 'an undo that failed is reported');
    },
    retried() {
      [undoing, winding, stopping, committed] = [undefined, false, false, false];
      for (const effect of standing) effect.tried = false;
      noteFailures();
    },
  });
  return {
    ...watcher,
    rested() {
      if (committed) return;
      mustEqual(
        world.state.undos.map(({ call }) => call.undoes),
        standing.map(({ entry }) => entry),
        'each standing effect has one undo',
      );
      if (!winding) noteFailures();
    },
  };
}
