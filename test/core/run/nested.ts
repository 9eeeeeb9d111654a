// Plans with groups, called flows, loops, waits and `finally`, and what must hold of their runs.
import fc from 'fast-check';
import { ancestorsOf, indexOf, parentOf } from '../../../src/core/plan/step-id.js';
import { hasHadTurn } from '../../../src/core/run/concurrency.js';
import { must, mustEqual } from './must.js';
import { isFinally, scenariosOf, sketch, sometimes, stepFrom } from './scenarios.js';

const control = fc.record({
  loop: sometimes(fc.constantFrom({ maxIterations: 2 }, { maxIterations: 3, every: '2s' }), 4),
  list: sometimes(
    fc.constantFrom(
      { maxParallel: 1 },
      { maxParallel: 2 },
      { failFast: true },
      { maxParallel: 1, failFast: true },
    ),
    2,
  ),
  backoff: sometimes(fc.constant('1s'), 2),
  join: sometimes(fc.constant('any'), 6),
  instead: sometimes(
    fc.constantFrom(
      { type: 'value', expr: '1' },
      { type: 'wait', duration: '5s' },
      { type: 'wait', duration: '{{run.id}}' },
      { type: 'wait', event: 'go', timeout: '1h' },
    ),
    4,
  ),
});

const list = (step, maxLength) => fc.array(step, { minLength: 1, maxLength, size: 'max' });
const tree = (depth) =>
  fc.record({
    leaf: sketch,
    control,
    inner: depth === 0 ? fc.constant(undefined) : sometimes(list(tree(depth - 1), 3), depth === 2 ? 2 : 4),
    called: sometimes(fc.constant(true), 4),
  });

function stepsFrom(trees, where) {
  return trees.map(({ leaf, control: { loop, list, backoff, join, instead }, inner, called }, index) => {
    const plain = stepFrom(leaf, index, where.path);
    const { id, description, deps, when, required, retries } = plain;
    const base = { id, description, deps, when, required };
    let step = { ...plain, ...base, undo: where.last ? undefined : plain.undo };
    if (inner) {
      const steps = stepsFrom(inner, { ...where, path: `${base.description}/` });
      const own =
        called && where.byPerson
          ? { type: 'flow', flow: 'other', definition: { steps } }
          : { type: 'group', steps };
      step = { ...base, ...own, retries, forEach: leaf.forEach ?? (list && [1, 2]) };
    } else if (instead) step = { ...base, ...instead };
    return {
      ...step,
      ...(loop && step.type !== 'merge' && { until: 'true', ...loop }),
      ...(step.forEach && list),
      ...(step.retries && { backoff }),
      ...(deps.length > 0 && step.type !== 'merge' && { join }),
    };
  });
}

const plans = (byPerson) =>
  fc
    .record({
      steps: list(tree(2), 4),
      last: byPerson ? sometimes(list(tree(1), 2), 2) : fc.constant(undefined),
      maxParallel: sometimes(fc.integer({ min: 1, max: 3 }), 2),
    })
    .map(({ steps, last, maxParallel }) => ({
      steps: stepsFrom(steps, { path: '', byPerson }),
      finally:
        last &&
        stepsFrom(last, { path: 'last/', byPerson, last: true }).map((step, index) => ({
          ...step,
          id: `last${index}`,
          deps: step.deps.length > 0 ? [index === 0 ? 'a' : 'last0', 'a'] : [],
          when: step.when && 'run.status == "failed"',
          undo: undefined,
        })),
      maxParallel,
    }));

/** A planner writes neither a call of a flow nor `finally`. */
export const nestedScenarios = fc.oneof(
  scenariosOf(plans(false)),
  scenariosOf(plans(true)).map((scenario) => ({
    ...scenario,
    request: { ...scenario.request, goal: undefined },
  })),
);

const ENDED = ['completed', 'failed', 'skipped', 'cancelled'];
const shown = (world, id) => world.fold.steps.get(id);
const isHeld = (world, id) => world.state.steps[id]?.status === 'running';

/** Work begins only inside groups that are under way, after what it and they depend on, and within their limits. */
export function nesting(world) {
  function mayBegin(id) {
    const def = world.defOf(id);
    const { deps, parent } = shown(world, id);
    for (const dep of deps)
      must(ENDED.includes(shown(world, dep).status), 'a step waits for those that it names', id, dep);
    if (indexOf(id) === undefined) {
      const isStrict =
        def.type !== 'merge' && def.join !== 'any' && !shown(world, id).finally && def.when === undefined;
      for (const dep of isStrict ? deps : [])
        must(shown(world, dep).status === 'completed', 'a step waits for its dependencies', id, dep);
      return;
    }
    const items = world.view().steps.filter((item) => item.parent === parent && item.id !== id);
    const open = items.filter((item) => ['running', 'waiting'].includes(item.status));
    must(open.length < (def.maxParallel ?? Infinity), "a step's maxParallel holds", id);
    must(
      !def.failFast || !items.some(({ status }) => status === 'failed'),
      'failFast starts no more items',
      id,
    );
  }
  let stopping = false;
  return {
    rested() {
      const { steps, nodes, plan, closing } = world.state;
      for (const { id, window, groups } of closing ? [] : (plan?.order ?? []).map((id) => steps[id])) {
        const letIn = Array.from({ length: window?.end ?? 0 }, (_, index) => `${id}[${index}]`);
        const open = letIn.filter((item) =>
          groups ? !nodes[item].released : !ENDED.includes(steps[item].status),
        );
        mustEqual(window?.open ?? 0, open.length, 'a window knows how many of its items are open');
      }
    },
    event({ type, step, round, phase }) {
      if (type === 'run.stopping' || type === 'run.retried' || phase === 'finally')
        stopping = type === 'run.stopping';
      if (world.inheriting) return;
      if (type === 'step.round_started') must(!stopping, 'no round begins in a stopping run', step);
      if (type === 'step.round_ended')
        must(round === shown(world, step).round, 'rounds are counted one by one', step, round);
      if (type === 'step.started' && shown(world, step).status === 'pending' && !world.defOf(step).when)
        mayBegin(step);
      if (type !== 'step.completed' || !['group', 'flow'].includes(world.defOf(step).type)) return;
      for (const { id, status, parent } of world.view().steps.filter(({ id }) => parentOf(id) === step)) {
        const counts = indexOf(id) !== undefined || world.defOf(id).required !== false;
        must(
          counts ? ['completed', 'skipped'].includes(status) : ENDED.includes(status),
          'no group succeeds over a failure',
          parent,
          id,
        );
      }
    },
    started({ step, input }) {
      if (!step || input.role === 'undo' || input.resolveOnly || ['discard', 'stop'].includes(input.do))
        return;
      must(isHeld(world, step), 'only a running step makes calls', step);
      // A merge reports even after its group has been ended by the run's stop.
      if (world.state.closing) return;
      for (const group of ancestorsOf(step.replace(/\/$/, '')))
        must(!ENDED.includes(shown(world, group).status), 'nothing works in a group that has ended', step);
    },
  };
}

/** `finally` runs once at each ending, after all else and after the undoing, and hides no error. */
export function endings(world) {
  let [placed, stop] = [0, undefined];
  return {
    event({ type, within, stopReason, error }) {
      if (type === 'run.retried') [placed, stop] = [0, undefined];
      if (type === 'run.stopping' && placed === 0) stop = stopReason;
      if (type === 'steps.placed' && within === null) placed++;
      if (!/^run.(completed|failed|cancelled)$/.test(type) || error?.message === 'terminated') return;
      const isDue = world.state.plan?.finally !== undefined && hasHadTurn(world.state);
      mustEqual(placed, isDue ? 1 : 0, '"finally" runs once at each ending');
      if (stop) mustEqual(stopReason, stop, '"finally" never hides the first error');
      const failed = world
        .view()
        .steps.find(
          (step) =>
            step.finally &&
            !step.parent &&
            step.status === 'failed' &&
            world.defOf(step.id).required !== false,
        );
      must(!failed || type !== 'run.completed', 'a required "finally" step that fails fails the run');
    },
    started({ step, input }) {
      if (!step || ['discard', 'stop'].includes(input.do)) return;
      mustEqual(isFinally(step), placed > 0, '"finally" runs last, and alone');
    },
  };
}
