import { invalid } from '../../core/api/request-error.js';
import type { StartRequest } from '../../core/api/requests.js';
import type { Json, JsonObject } from '../../core/json.js';
import { resolveConcurrency } from '../../core/plan/concurrency.js';
import { resolveInputs } from '../../core/plan/inputs.js';
import { IDLE_APPLY } from '../../core/plan/isolation.js';
import { formatPath } from '../../core/plan/path.js';
import type { CheckedPlan, Validation } from '../../core/plan/checked.js';
import type { Concurrency, Problem } from '../../core/plan/schema.js';
import { checkStep, type StepRules } from '../../core/plan/step-checks.js';
import { allSteps } from '../../core/plan/tree.js';
import { checkPlan } from '../../tools/check-plan.js';
import { resolveWorkspace } from '../../workspace/resolve.js';
import type { RunSettings } from './deps.js';
import { filesSpecOf } from './files/spec.js';
import { loadRegistered } from './flows.js';
import { checkOutsidePlan, checkOutsideRequest } from './model-request.js';

/** What checking a request has established. */
export interface Admitted {
  /** Null for a goal. */
  plan: CheckedPlan | null;
  inputs: JsonObject;
  workspace: string;
  concurrency?: Concurrency;
  warnings: Problem[];
}

const INVALID = 'The run cannot start';
const NOT_LISTED = `is not among the run's "tools"; add it there`;

/** Checks a request to start a run, and refuses it with all of its problems at once. */
export async function admit(request: StartRequest, config: RunSettings, rules: StepRules): Promise<Admitted> {
  const given = (['goal', 'flow', 'plan'] as const).filter((key) => request[key] !== undefined);
  if (given.length !== 1) {
    const message = `give exactly one of "goal", "flow" and "plan"${given.length > 1 ? `, not ${given.join(' and ')}` : ''}`;
    throw invalid(INVALID, [
      { code: given[1] ? 'invalid_value' : 'missing_field', path: given[1] ?? '', message },
    ]);
  }
  const { checked, errors, warnings } = await planOf(request, config, rules);
  const resolved = checked && resolveInputs(checked.plan, request.inputs ?? {});
  const workspace = resolveWorkspace(config, request.workspace, request.queue !== undefined);
  const keyed =
    checked && resolved?.errors.length === 0 ? resolveConcurrency(checked.plan, resolved.inputs) : undefined;
  const problems = [
    ...errors,
    ...(resolved?.errors ?? []),
    ...(keyed?.errors ?? []),
    ...checkOptions(request, rules),
    ...checkPlanFile(request),
    ...(request.origin === 'model' ? checkOutsideRequest(request, checked?.plan, config) : []),
    ...(checked && request.tools ? toolsOutside(checked, request.tools, NOT_LISTED) : []),
    ...(typeof workspace === 'string' ? [] : [workspace]),
  ];
  if (problems.length > 0 || typeof workspace !== 'string') throw invalid(INVALID, problems);
  const isolated = filesSpecOf(request, checked?.plan, config)?.isolate;
  if (request.apply && !isolated) warnings.push({ code: 'no_effect', path: 'apply', message: IDLE_APPLY });
  return {
    plan: checked ?? null,
    inputs: resolved?.inputs ?? {},
    workspace,
    concurrency: keyed?.concurrency,
    warnings: [...(rules.configWarnings ?? []), ...warnings],
  };
}

export async function planOf(
  { flow, plan, origin }: Pick<StartRequest, 'flow' | 'origin'> & { plan?: Json },
  config: RunSettings,
  rules: StepRules,
): Promise<Validation> {
  if (flow !== undefined) return loadRegistered(config.flows, flow, rules);
  if (plan === undefined) return { errors: [], warnings: [] };
  return origin === 'model'
    ? checkOutsidePlan(plan, config, rules)
    : checkPlan({ plan }, { ...rules, flows: config.flows });
}

/** The uses of tools that are not among `tools`. `why` continues "step X uses TOOL, which". */
export function* toolsOutside({ plan }: CheckedPlan, tools: string[], why: string): Generator<Problem> {
  for (const [step, at] of allSteps(plan)) {
    const own = step.type === 'tool' ? [step.tool] : step.type === 'bash' ? ['bash'] : [];
    for (const tool of step.type === 'agent' ? (step.agent ? ['bash'] : (step.tools ?? [])) : own) {
      if (tools.includes(tool)) continue;
      const message = `step "${step.id}" uses ${tool}, which ${why}`;
      yield { code: 'denied', path: formatPath(at), message };
    }
  }
}

export function* checkPlanFile({ plan, planFile }: StartRequest): Generator<Problem> {
  if (planFile === undefined || plan !== undefined) return;
  yield {
    code: 'invalid_value',
    path: 'planFile',
    message: 'it says where "plan" is from, so it needs "plan"',
  };
}

function* checkOptions(request: StartRequest, rules: StepRules): Generator<Problem> {
  const { accept, tools, isolate, protect, agent, strategy = 'plan', goal, inputs = {} } = request;
  const openTools = (name: string): boolean => name === 'bash' || (rules.openTools?.(name) ?? false);
  for (const { code, at, message } of checkStep({ accept, tools, isolate, protect, agent }, [], {
    ...rules,
    openTools,
  })) {
    yield { code, path: formatPath(at), message };
  }
  if (strategy !== 'plan' && goal === undefined) {
    yield {
      code: 'invalid_value',
      path: 'strategy',
      message: 'a strategy is for a goal; a flow has its plan',
    };
  }
  if (agent !== undefined && tools !== undefined) {
    const message = `${agent} brings its own tools, which "tools" cannot limit`;
    yield { code: 'invalid_value', path: 'tools', message };
  }
  if (agent !== undefined && (goal === undefined || request.strategy === 'plan')) {
    const message =
      goal === undefined
        ? 'this is for a goal; in a flow, put "agent" on a step'
        : `${agent} does the whole goal, with no planner; leave "strategy" out, or use handoff or direct`;
    yield { code: 'invalid_value', path: 'agent', message };
  }
  if (goal !== undefined && Object.keys(inputs).length > 0) {
    const message = 'a goal takes no inputs; put them in the goal or in "context"';
    yield { code: 'unknown_input', path: 'inputs', message };
  }
}
