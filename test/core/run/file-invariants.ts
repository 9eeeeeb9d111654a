import { isInside } from '../../../src/core/plan/step-id.js';
import { actsOutside } from './files.js';
import { must, mustEqual } from './must.js';
import { byPath, isFinally } from './scenarios.js';

export const isWriter = (def) => def.type === 'agent' && !def.readonly;
export const hasCopy = (def) => isWriter(def) && Boolean(def.isolate || def.attempts || def.protect);

/** Nothing starts before a snapshot that it needs, nothing leaves its copy, and a run without snapshots pays nothing. */
export function snapshots(world) {
  const { files: { snapshots, isolate } = {}, planOnly } = world.state.spec;
  let opened = false;
  let answered = false;
  let modelMayWrite = false;
  let asked = snapshots === true || isolate !== undefined;
  return {
    ended({ input }, { kind }) {
      opened ||= input.do === 'open' && kind === 'opened';
    },
    event({ type, step, definition, author }) {
      answered ||= type === 'files.opened';
      // A merge reports, and `finally` runs, even on a run that could not start.
      if (type === 'step.started' && snapshots && world.defOf(step).type !== 'merge' && !isFinally(step))
        must(opened, 'no step starts before a required snapshot');
      if (type === 'run.completed' && world.state.files)
        must(answered, 'a run that takes snapshots says whether it could');
      if (type !== 'plan.adopted') return;
      const defs = [...byPath(definition)].map(([, def]) => def);
      modelMayWrite ||= author === 'model' || defs.some(isWriter);
      asked ||= defs.some(hasCopy);
    },
    started({ label, conversation, input }) {
      const { kind, role, step, copy, run, readonly, action } = input;
      const wanted = !planOnly && (asked || (snapshots ?? modelMayWrite));
      // To end an outside agent's process is no work on files.
      const isOnFiles = run.files || (kind === 'files' && input.do !== 'stop');
      must(wanted || !isOnFiles, 'a run without snapshots pays nothing', label);
      if (conversation === '@planner' && (snapshots || isolate) && !planOnly && world.view().plan === null)
        must(opened, 'the planner waits for a required snapshot');
      if (kind !== 'tool') return;
      if (isolate && !readonly && action.tool !== 'calc')
        must((opened || isFinally(step)) && run.files?.copy, 'an isolated run works in its copy', label);
      if (run.files?.copy) mustEqual(run.files.copy.protect, isolate.protect, 'no plan lifts `protect`');
      if (role === 'agent' && !readonly && snapshots !== false)
        must(run.files || answered, 'what a model writes is recorded', label);
      if (role !== 'agent' || step === null) return;
      const isolated = hasCopy(world.defOf(step));
      mustEqual(copy !== undefined, isolated, 'an isolated agent, and no other, works in a copy');
      if (isolated) must(opened && run.files, "a step's copy waits for the first snapshot", label);
    },
  };
}

/** A copy is one conversation's. It is merged once, after all its checks, and never after its try has failed. */
export function stepCopies(world) {
  /** The copy in which each step's agent works now. */
  const current = new Map();
  const names = new Set();
  const seen = new Set();
  return {
    started({ id, label, conversation, input }) {
      const isNew = !seen.has(id) && seen.add(id);
      if (isNew && ['quote', 'listen'].includes(input.kind) && !conversation.startsWith('@')) {
        const { name } = world.state.conversations[conversation].copy ?? {};
        const copy = current.get(conversation);
        if (input.head !== null) must(name === copy?.name, 'a conversation keeps its copy', label);
        if (name === undefined) current.delete(conversation);
        else if (name !== copy?.name) {
          must(!names.has(name), 'a new conversation has a new copy', name);
          names.add(name);
          current.set(conversation, { name, passed: [] });
        }
        // Whatever the agent does next has not been checked.
        if (name !== undefined) current.get(conversation).passed = [];
      }
      if (!isNew || ['discard', 'stop'].includes(input.do) || !['tool', 'files'].includes(input.kind)) return;
      const copy = current.get(input.step);
      if (input.role === 'check' && copy && !copy.ended && hasCopy(world.defOf(input.step)))
        must(input.copy, "a step's checks run in its copy", label);
      if (!input.copy) return;
      must(input.copy.name === copy?.name && !copy.ended, 'a copy that has ended is not used again', label);
      const { accept = [], protect } = world.defOf(input.step);
      mustEqual(input.copy.protect, protect, "a copy protects its step's files");
      if (input.do !== 'merge') return;
      const guarded = accept.length > 0 && (protect ?? world.state.spec.files?.isolate?.protect);
      const checks = [...(guarded ? ['guard'] : []), ...accept];
      const latest = copy.passed.slice(copy.passed.length - checks.length);
      mustEqual(latest, checks, 'a copy is merged only after its guard and its checks');
    },
    ended({ input }, { kind }) {
      const copy = current.get(input.step);
      if (!copy || copy.name !== input.copy?.name || input.role === 'agent') return;
      if (kind === 'failed') copy.passed = [];
      if (kind !== 'done' && kind !== 'passed') return;
      if (input.do === 'merge') copy.ended = 'merged';
      else if (input.do !== 'stop') copy.passed.push(input.do ?? input.action.command);
    },
    event({ type, step, error }) {
      const copy = current.get(step);
      const goesOn = ['model_unavailable', 'files_failed'].includes(error?.type);
      if (copy && (type === 'step.retried' || (type === 'step.failed' && !goesOn))) copy.ended ??= 'failed';
      if (type === 'step.expanded')
        for (const [id, { name }] of current)
          if (world.state.conversations[id]?.copy?.name !== name) current.delete(id);
      if (type === 'step.completed' && copy && hasCopy(world.defOf(step)) && !world.state.steps[step].items)
        mustEqual(copy.ended, 'merged', 'an isolated step completes only once it is merged');
    },
    rested() {
      const { writeLock, due } = world.state;
      for (const id of [writeLock ?? [], due.writeLock].flat())
        must(!hasCopy(world.defOf(id)), 'an isolated agent does without the write lock', id);
    },
  };
}

/** A background process is ended before its step completes or is merged, and before its run ends. No other is. */
export function backgroundProcesses() {
  const [started, running] = [new Set(), new Map()];
  return {
    ended({ input }, { traces }) {
      if (!traces?.background) return;
      started.add(input.session);
      running.set(input.session, input.step);
    },
    started({ label, input }) {
      if (input.do === 'merge')
        must(![...running.values()].includes(input.step), 'no process outlasts a merge', label);
      if (input.kind !== 'files' || input.session === undefined) return;
      must(started.has(input.session), 'only a step with a background process pays for its end', label);
      running.delete(input.session);
    },
    event({ type, step, error }) {
      // Whoever finds a run terminated ends its processes.
      if (error?.message === 'terminated') running.clear();
      if (type === 'step.completed')
        must(![...running.values()].includes(step), 'no process outlasts its step', step);
      if (['run.completed', 'run.failed', 'run.cancelled'].includes(type))
        mustEqual([...running], [], 'no process outlasts its run');
    },
  };
}

/** Attempts take their models in turn, start from the same files, and wait for a person after one that acted outside. */
export function attempts(world) {
  const acted = new Set();
  const held = new Set();
  const failures = new Map();
  return {
    ended({ conversation, input }, outcome) {
      const unheard = outcome.kind === 'broken' && input.stop && input.role === 'agent' && actsOutside(input);
      if (conversation && !input.readonly && (outcome.traces?.outside || unheard)) acted.add(conversation);
    },
    event({ type, step, gate, error }) {
      if (type === 'gate.approved') {
        const { step, subject } = world.openGates().find(({ id }) => id === gate);
        if (subject.about === 'attempt') held.delete(step);
      }
      if (type === 'step.repairing' && world.defOf(step).attempts)
        mustEqual(error.type, 'conflict', 'a failed check is followed by a fresh attempt');
      if (type === 'step.round_started') for (const id of held) if (isInside(id, step)) held.delete(id);
      if (type === 'step.started') must(!held.has(step), 'no attempt follows an effect unasked', step);
      if (type === 'run.retried' || type === 'plan.adopted')
        for (const id of acted) if (!Object.hasOwn(world.state.conversations, id)) acted.delete(id);
      if (['step.failed', 'step.completed', 'step.round_ended', 'step.reopened'].includes(type))
        failures.delete(step);
      if (type !== 'step.retried' || !world.defOf(step).attempts) return;
      failures.set(step, (failures.get(step) ?? 0) + 1);
      if (acted.has(step)) held.add(step);
    },
    started({ conversation: id, input }) {
      if (input.head !== null || id.startsWith('@')) return;
      acted.delete(id);
      const { step: def, earlier } = input.pending[0].task;
      const count = failures.get(id);
      // A try may fail at its condition, before it has a copy, or at its `until`, once that is merged.
      const hadCopy = count && (def.when ?? def.until) === undefined && hasCopy(def);
      if (!count) return;
      mustEqual(input.tier, def.attempts[count] ?? def.attempts.at(-1), 'each attempt has its model');
      if (hadCopy)
        must(earlier && world.state.conversations[id].copy.like, 'an attempt follows on from the last', id);
    },
    retried() {
      held.clear();
      failures.clear();
    },
  };
}

/** The user's folder gets exactly what was approved, once, and a run does not complete with changes left over. */
export function delivery(world) {
  const { apply: mode, protect } = world.state.spec.files?.isolate ?? {};
  const seen = new Set();
  let released;
  let reviewed = false;
  let guarded = false;
  let request;
  let mustStop = false;
  let stopping = false;
  /** An apply has been sent and not answered. If the run was terminated, it never hears that it happened. */
  let unheard = false;
  return {
    ended({ input }, { kind, review }) {
      if (kind === 'applied') unheard = false;
      if (input.do === 'review' && kind === 'reviewed') reviewed = true;
      if (input.do === 'guard' && input.step === null) guarded = kind === 'passed';
      if (mode === 'auto' && input.do === 'review' && review?.conflicts.length === 0) released = review.hash;
    },
    started({ id, input }) {
      if (request && input.pending && JSON.stringify(input.pending).includes('asks for changes'))
        request = undefined;
      if (protect && input.role === 'check' && input.step === null)
        must(guarded, "the protected files are looked at before the run's checks");
      if (input.do === 'review') must(!request, 'a request for changes is heard');
      if (input.do !== 'apply' || seen.has(id)) return;
      seen.add(id);
      unheard = true;
      must(mode !== 'never' && input.hash === released, 'an apply is sent once for what was approved', input);
      released = undefined;
    },
    event({ type, step, gate: id, comment, message }) {
      must(
        !mustStop || ['run.stopping', 'decision.ignored'].includes(type),
        'a plain no stops the run',
        type,
      );
      if (type === 'run.stopping' || type === 'run.retried') stopping = type === 'run.stopping';
      mustStop &&= !stopping;
      if (['step.started', 'plan.reconsidered', 'run.retried'].includes(type) && !isFinally(step))
        [released, reviewed, guarded] = [undefined, false, false];
      if (type === 'steering.ignored' && message.includes('asks for changes')) request = undefined;
      const gate = id && world.openGates().find((open) => open.id === id && open.kind === 'changes');
      if (gate && type === 'gate.approved') released = gate.subject.hash;
      if (gate && (type === 'gate.rejected' || type === 'gate.expired')) {
        if (comment && gate.subject.revisable) request = comment;
        else mustStop = !stopping;
      }
      if (type !== 'run.completed' || !world.view().files?.isolated) return;
      must(reviewed, 'an isolated run sums up what it last did');
      if (mode !== 'never')
        mustEqual(
          world.disk.unapplied.filter((write) => !isFinally(write.step)),
          [],
          'a completed run has applied its changes',
        );
    },
    // A person who retries with other work has spoken since.
    retried({ plan, rerun, restored }) {
      if (plan ?? rerun ?? restored) request = undefined;
    },
    rested() {
      const { files, phase, stopReason } = world.view();
      if (world.openGates().some(({ kind }) => kind === 'changes')) {
        must(phase !== 'planning', 'no changes are offered while the plan is in question');
        must(mode !== 'never' && world.openGates().length === 1, 'the changes gate comes last');
      }
      if (mode === 'never') mustEqual(world.disk.folder, [], "`never` leaves the user's folder alone");
      if (stopReason === 'completed' && mode !== 'never' && !unheard)
        mustEqual(
          Boolean(files?.unapplied),
          world.disk.unapplied.length > 0,
          'the view shows whether the changes were applied',
        );
      if (world.state.files?.status !== 'open') return;
      mustEqual(files.isolated, mode !== undefined, 'the view shows whether the run is isolated');
      for (const list of ['touched', 'warnings'])
        if (files[list].length < 50)
          for (const entry of world.state.files[list])
            must(files[list].includes(entry), "the view shows the run's files", entry);
    },
  };
}

/** After a restore, the work that it took back and the work that rests on it is done again, or shown as stale. */
export function restores(world) {
  const gone = new Set();
  const shaken = new Set();
  const restsOn = (id, ids) =>
    world.defOf(id).waitsFor.some((other) => ids.includes(other) || restsOn(other, ids));
  return {
    retried({ restored = [] }) {
      const nodes = restored.map((id) => id.split('[')[0]);
      for (const id of restored) gone.add(id);
      for (const { id, status, parent, superseded } of world.view().steps)
        if (status === 'completed' && !parent && !superseded && restsOn(id, nodes)) shaken.add(id);
    },
    started({ step, input }) {
      if (input.head === null || (input.role === 'work' && !input.resolveOnly)) gone.delete(step);
    },
    event({ type, step }) {
      if (type === 'step.started') shaken.delete(step);
      // Other work may go by those names now.
      if (type === 'plan.adopted') for (const set of [gone, shaken]) set.clear();
      if (type === 'step.expanded') for (const id of gone) if (id.startsWith(`${step}[`)) gone.delete(id);
      if (type !== 'run.completed') return;
      const { steps } = world.view();
      for (const { id, status, stale } of steps) {
        const items = steps.filter(({ parent, status }) => parent === id && status === 'completed');
        const isStale = stale || items.some((item) => item.stale);
        if (status === 'completed' && (gone.has(id) || shaken.has(id)))
          must(isStale, 'restored work, and what rests on it, is stale', id);
      }
    },
  };
}
