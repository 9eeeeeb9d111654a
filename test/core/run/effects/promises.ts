// The four promises about effects. None of these looks at the run's state.
import { renderText } from '../../../../src/core/plan/references.js';
import { ancestorsOf, definedAs, nameOf, parentOf } from '../../../../src/core/plan/step-id.js';
import { must } from '../must.js';
import { stepIdOf } from './outside.js';
import { isPartOf } from './witness.js';

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** A `once` effect happens again only after its undo, or after a person has asked for that. */
function once({ witness, outside, flow }) {
  const excuse = (isMeant) => {
    for (const attempt of outside.attempts.values())
      if (attempt.work && isMeant(attempt)) attempt.mayRepeat = true;
  };
  const excuseStep = (id, why = '') => {
    // An item that has no place in the list just now is known by the value that the gate names.
    const [, value] = /the item "(\w)"/.exec(why) ?? [];
    if (!witness.stepOf(id)) return;
    const whole = value ? `${witness.wholeOf(parentOf(id))} for ${value}` : witness.wholeOf(id);
    excuse((attempt) => isPartOf(attempt.work, whole));
  };
  return {
    retried({ rerun = [], stale }) {
      for (const id of rerun) excuseStep(id);
      if (stale === 'rerun') excuse(() => true);
    },
    event({ type, opened, edit }) {
      if (type === 'plan.adopted')
        for (const attempt of outside.attempts.values()) attempt.isKnown = attempt.reported;
      if (type === 'gate.approved' && opened.subject.about === 'repeat')
        for (const id of opened.subject.steps)
          excuse(({ work }) => work.split(/[ /]/).includes(witness.stepOf(id).def.description));
      if (type === 'gate.approved' && opened.kind === 'stale' && edit.outcome === 'rerun')
        for (const { id, why } of opened.subject.steps) excuseStep(id, why);
    },
    began(attempt) {
      if (attempt.effect !== 'once') return;
      const { role, line, undoes, call } = attempt;
      const earlier =
        role === 'undo'
          ? [...outside.attempts.values()].filter((other) => other.undoes === undoes)
          : witness.attempts.get(attempt.work);
      for (const other of earlier) {
        if (other === attempt) continue;
        const isRenamed = stepIdOf(other) !== stepIdOf(attempt);
        const isRewritten = other.call.input.action.command !== call.input.action.command;
        must(other.result !== undefined, 'a once command does not run beside itself', other.line, line);
        if (!other.acted || other.destroyed) continue;
        must(role !== 'undo', 'an undo that did its work is not run again', line);
        // A command that exits with an error is believed to have done nothing.
        if (other.ending === 'acts, then fails') continue;
        const wasCutShort = other.ending !== 'succeeds';
        must(
          other.reported || !wasCutShort || other.isBygone,
          'an interrupted effect is settled before its step acts again',
          other.line,
          line,
        );
        // Whoever knows of an effect has written a new step if its command is another, under another id or in a
        // planner's revision. So has a person who gives a finished step another id.
        const isNew =
          (other.isKnown && isRewritten && (isRenamed || flow.isGoal)) ||
          (isRenamed && other.completed && !flow.isGoal);
        must(other.mayRepeat || isNew, 'a once effect is repeated only at a person’s word', other.line, line);
      }
    },
  };
}

/** An undo destroys what its own effect made, and nothing else. */
function undo({ outside }) {
  return {
    began({ role, line, undoes }) {
      if (role !== 'undo') return;
      const effect = outside.attempts.get(undoes);
      must(effect?.acted, 'an undo has an effect to undo', line);
      must(line === `destroy ${effect.made}`, 'an undo names what its effect made', line, effect.made);
    },
  };
}

/** In a completed run, finished work and all that it rests on still stand, unless it is marked stale. */
function standing(world) {
  const { witness, outside } = world;
  function stands({ id, work }, def) {
    const { status, stale, output, unknown } = witness.shown(id);
    if (status !== 'completed') return;
    // A command that the plan brings back goes on from its own last execution, not from that of its stand-in.
    const isOwn = ({ reported, call }) => reported && call.input.action.command === def.command;
    const attempt = (!stale && witness.attempts.get(work)?.findLast(isOwn)) || witness.resultOf(work);
    must(attempt, 'a completed step has run', id);
    attempt.committed = true;
    must(
      unknown || isSame(output, attempt.output),
      'a step shows the output of its last execution',
      id,
      output,
      attempt.output,
    );
    if (stale) return;
    must(!attempt.destroyed, 'what a completed step made still stands', id);
    const before = witness
      .before(witness.stepOf(id).id)
      .map((other) => witness.steps.get(other).def.description);
    for (const { destroyed, committed, tag, line } of attempt.ground) {
      // A plan that is written after the run has completed is believed where it drops a dependency.
      if (committed && !before.includes(tag)) continue;
      must(!destroyed, 'what finished work rests on still stands', id, line);
    }
    const line = renderText(def.command, (root) => valueOf(id, root, attempt));
    must(line === attempt.line, 'finished work ran on the values that the run shows', id, attempt.line, line);
  }
  function valueOf(id, root, attempt) {
    const { steps, named, inputs } = attempt.call.input.scope;
    const around = [id, ...ancestorsOf(id)];
    if (root === 'item') return around.map((each) => witness.itemOf(each)).find(Boolean).value;
    if (root === 'iteration') return witness.roundOf(around.find((each) => witness.stepOf(each).def.until));
    if (root === 'previous') return named.previous.output;
    if (root === 'inputs') return inputs.output;
    // Nothing is made stale by an approval that is asked again, or by a new check that fails on the same work.
    const then = steps.find((result) => nameOf(result.id) === root)?.output;
    const isSameWork = ({ work }) => attempt.ground.includes(witness.attempts.get(work)?.at(-1));
    const now = witness.shown(witness.meant(id, root));
    const isAsItWas =
      now.type === 'approval' || (now.status !== 'completed' && witness.partsOf(now.id).every(isSameWork));
    return (isAsItWas && then ? then : now).output;
  }
  function earlierRoundsStand({ id }) {
    const { status, stale } = witness.shown(id);
    for (let round = 1; status === 'completed' && !stale && round < witness.roundOf(id); round++)
      for (const { destroyed, line } of witness.rounds.get(`${witness.wholeOf(id)} round ${round}`))
        must(!destroyed, "what a completed loop's earlier rounds made still stands", id, line);
  }
  let isOver = false;
  return {
    began({ role, undoes, line }) {
      if (role === 'undo')
        must(!outside.attempts.get(undoes)?.committed, 'the work of a completed run is not undone', line);
    },
    event({ type, phase }) {
      if (type === 'run.stopping' || type === 'run.retried') isOver = type === 'run.stopping';
      // What `finally` takes away was there when the work was complete.
      if (isOver || (type !== 'run.completed' && phase !== 'finally')) return;
      isOver = true;
      for (const { id, def } of witness.steps.values()) {
        const { status, stale, finally: isLast } = witness.shown(id);
        if (isLast || status !== 'completed' || (def.forEach && stale)) continue;
        for (const part of witness.partsOf(id)) {
          if (def.until) earlierRoundsStand(part);
          if (def.command) stands(part, def);
        }
      }
    },
  };
}

/** What runs behind an approval runs on what was approved, and completed work needs a new approval to run again. */
function approval(world) {
  const { witness } = world;
  const asked = new Map();
  const approvals = new Map();
  const admitted = new Map();
  const retrying = new Set();
  /** Approvals that were reopened in mid-run, perhaps after a step had begun to work out its condition. */
  const reopenedLate = new Set();
  let underWay = false;
  /** The approvals that a step cannot do without, as it can where a merge or a condition stands between. */
  const needed = ({ id, def, waitsFor }) => {
    const isStrict = def.type !== 'merge' && def.join !== 'any';
    const own = isStrict ? waitsFor.filter((dep) => def.deps?.includes(nameOf(dep))) : [];
    return [...own, parentOf(id) ?? []]
      .flat()
      .flatMap((other) => [other, ...needed(witness.steps.get(other))]);
  };

  /** A step that has started goes on under the approvals that it had then, through its items and its `retries`. */
  function approvalsFor(step) {
    const all = witness
      .before(step.id)
      .map((id) => witness.steps.get(id))
      .filter(({ def }) => def.type === 'approval');
    const isGiven = ({ id }) =>
      witness.shown(id).status === 'completed' || (step.def.when && reopenedLate.has(id));
    return {
      missing: all.find((guard) => !isGiven(guard) && needed(step).includes(guard.id))?.id,
      guards: all
        .filter(isGiven)
        .flatMap((guard) =>
          witness.partsOf(guard.id).map(({ work }) => ({ guard, given: approvals.get(work) })),
        ),
    };
  }

  function objection(
    {
      step: id,
      input: {
        scope,
        action: { command },
      },
    },
    guard,
    given,
  ) {
    if (!given) return ['a completed approval was approved', guard.id];
    const unseen = witness.groundOf(guard.id).find((attempt) => !given.ground.includes(attempt));
    if (unseen)
      return ['an approval is asked again when something before it has run again', guard.id, id, unseen.line];
    for (const { id: source, output } of scope.steps) {
      if (source === guard.id && output === null && command.includes(`{{${nameOf(source)}}}`))
        return ['a command gets the answer to its approval', guard.id, id];
      const seen = given.scope.steps.find((result) => definedAs(result.id) === definedAs(source))?.output;
      if (seen !== undefined && !JSON.stringify(seen).includes('unknown') && !isSame(seen, output))
        return ['a command gets the values that were approved', guard.id, id, seen, output];
    }
  }

  return {
    started(call) {
      underWay = true;
      const { kind, message, scope } = call.input;
      if (kind === 'prepare' && message !== undefined)
        asked.set(call.step, { scope, ground: witness.groundOf(call.step) });
      const { context } = call;
      if (!context || context.approvals) return;
      // `finally` runs whatever became of the approvals.
      if (witness.shown(call.step).finally) return void (context.approvals = []);
      const { missing, guards } = admitted.get(witness.stepOf(call.step).id);
      context.approvals = guards.map(({ given }) => given);
      if (missing) context.objection = ['a step waits for its approval', missing, call.step];
      for (const { guard, given } of guards) context.objection ??= objection(call, guard, given);
    },
    event({ type, step, opened }) {
      if (type === 'step.started' && witness.steps.has(step) && !retrying.delete(step))
        admitted.set(step, approvalsFor(witness.steps.get(step)));
      if (type === 'step.retried' || type === 'step.round_started') retrying.add(step);
      if (type === 'step.skipped' || type === 'step.cancelled' || type === 'step.failed')
        retrying.delete(step);
      if (type === 'step.reopened' && underWay) reopenedLate.add(step);
      const isPreparing = () => [...world.flying.values()].some(({ input }) => input.when !== undefined);
      if (type === 'step.completed' || type === 'step.skipped' || (type === 'step.failed' && !isPreparing()))
        reopenedLate.delete(step);
      if (type === 'run.retried') {
        retrying.clear();
        reopenedLate.clear();
        underWay = false;
      }
      if (type === 'gate.approved' && opened.kind === 'approval')
        approvals.set(witness.partsOf(opened.step)[0].work, {
          ...asked.get(opened.step),
          gate: opened.gate,
          released: new Map(),
        });
    },
    // A call that only joins an earlier command runs nothing, so it is judged when it begins one.
    began(attempt) {
      const { context } = attempt.call;
      if (!context) return;
      if (context.objection) must(false, ...context.objection);
      for (const { gate, released } of context.approvals) {
        const earlier = released.get(attempt.work);
        released.set(attempt.work, attempt);
        if (!earlier) continue;
        must(
          !earlier.completed || earlier.destroyed,
          'an approval releases completed work only once',
          gate,
          attempt.line,
        );
        // No approval before a loop has seen what its rounds give.
        const top = witness.stepOf(ancestorsOf(attempt.call.step).at(-1) ?? attempt.call.step);
        must(
          earlier.line === attempt.line || JSON.stringify(top.def).includes('{{previous}}'),
          'an approval stands only for the same values',
          gate,
          earlier.line,
          attempt.line,
        );
      }
    },
  };
}

export const PROMISES = { once, undo, standing, approval };
