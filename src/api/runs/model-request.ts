// A request with `origin: model` was written by a model outside Belay. Whatever token it comes with, it may add
// a safeguard and cannot lift one, and its plan is held to what Belay's own planner may write.
import type { StartRequest } from '../../core/api/requests.js';
import { isObject, type Json } from '../../core/json.js';
import type { Validation } from '../../core/plan/checked.js';
import { fileSettingsOf } from '../../core/plan/isolation.js';
import { fold } from '../../core/plan/nearest.js';
import type { Plan, Problem } from '../../core/plan/schema.js';
import type { StepRules } from '../../core/plan/step-checks.js';
import { checkPlan } from '../../tools/check-plan.js';
import { resolveWorkspace } from '../../workspace/resolve.js';
import { raisedLimits, standingBudget } from './budget.js';
import type { RunSettings } from './deps.js';

type Safeguards = Pick<Plan, 'budget' | 'snapshots' | 'isolate' | 'apply'>;

/** Checks a plan as a model's, whatever it says of its own origin. */
export async function checkOutsidePlan(
  raw: Json,
  config: RunSettings,
  rules: StepRules,
): Promise<Validation> {
  const fields = isObject(raw) && Object.entries(raw).filter(([key]) => fold(key) !== 'origin');
  const plan = fields ? { origin: 'model', ...Object.fromEntries(fields) } : raw;
  const standing = standingFor(config);
  const result = await checkPlan({ plan }, { ...rules, maxSteps: standing.budget?.maxSteps });
  if (!result.checked) return result;
  const errors = [...lifted(standing, result.checked.plan)];
  if (result.checked.plan.maxParallel !== undefined)
    errors.push(denied('maxParallel', 'choose how many steps run at once; order them with "deps"'));
  return errors.length > 0 ? { errors, warnings: [] } : result;
}

/** What the fields of such a request would lift. `plan` is the one that it sends or names. */
export function* checkOutsideRequest(
  request: StartRequest,
  plan: Plan | undefined,
  config: RunSettings,
): Generator<Problem> {
  const flow = request.flow === undefined ? undefined : plan;
  // A flow that cannot be read has its own errors, and nothing to compare with.
  if (request.flow === undefined || flow) yield* lifted(standingFor(config, flow), request);
  if (request.queue !== undefined) yield denied('queue', 'choose a queue, whose workers may reach more');
  if (request.agent !== undefined) yield denied('agent', 'choose an outside agent; leave it out');
  // Permission rules name paths from the run's folder, so in a folder further down they would miss.
  const folder = resolveWorkspace(config, request.workspace);
  const isListed = config.workspaces.some((each) => resolveWorkspace(config, each) === folder);
  if (typeof folder === 'string' && !isListed && request.follows === undefined)
    yield denied(
      'workspace',
      `choose a folder below a workspace; name one of ${config.workspaces.join(', ')}`,
    );
}

function standingFor(config: RunSettings, flow?: Plan): Safeguards {
  const { isolate, apply } = flow ? fileSettingsOf(flow) : config;
  return { budget: standingBudget(config.budget, flow), isolate, apply };
}

function* lifted(standing: Safeguards, asked: Safeguards): Generator<Problem> {
  for (const problem of raisedLimits(standing.budget ?? {}, asked.budget ?? {}))
    yield { ...problem, message: `a model cannot raise a budget: ${problem.message}` };
  if (asked.snapshots === false) yield denied('snapshots', 'turn snapshots off; leave it out');
  if (asked.isolate === false && standing.isolate)
    yield denied('isolate', 'lift the isolation that the config or the flow asks for; leave it out');
  if (asked.apply === 'auto' && standing.apply !== 'auto')
    yield denied('apply', 'have changes applied without a review; leave it out');
}

function denied(path: string, what: string): Problem {
  return { code: 'denied', path, message: `a model cannot ${what}` };
}
