import { isObject } from '../json.js';
import { LIMITS } from '../limits.js';
import { withText } from './arguments.js';
import { checkBounds } from './bounds.js';
import { checkConcurrency } from './concurrency.js';
import { checkDeclarations, mendDeclarations } from './inputs.js';
import { explain, type Finding } from './issues.js';
import { linkSteps } from './links.js';
import { problemsOf } from './loose.js';
import { fold } from './nearest.js';
import { normalise, type NormaliseOptions } from './normalise.js';
import type { Path } from './path.js';
import { planSchema, type Problem, type Validation } from './schema.js';
import { meantKey, respellPlan } from './spelling.js';
import { checkCommands, checkModels, checkStep, type StepRules } from './step-checks.js';
import { warningsOf } from './warnings/index.js';

export interface ValidateOptions extends StepRules, Pick<NormaliseOptions, 'written'> {
  maxSteps?: number;
  /** Finished steps of an earlier revision, which may be referenced or depended on without being listed. */
  known?: ReadonlySet<string>;
}

type Fields = Record<string, unknown>;
type Written = (at: Path) => string | undefined;

/** Reports every problem of a plan, with paths as written. */
export function validatePlan(raw: unknown, options: ValidateOptions): Validation {
  const excess = checkBounds(raw) ?? tooManySteps(raw);
  if (excess) return { errors: [excess], warnings: [] };

  const draft = normalise(planSchema, raw, {
    written: options.written,
    respell: respellPlan,
    meant: meantKey,
  });
  const plan = isObject(draft.value) ? draft.value : {};
  const steps = Array.isArray(plan.steps)
    ? plan.steps.map((step): Fields => (isObject(step) ? step : {}))
    : [];
  mendTypes(plan, steps, options, (at) => options.written?.(draft.origin(at)));

  const parsed = planSchema.safeParse(draft.value);
  const { links, reads, findings } = linkSteps(plan, steps, options.known ?? new Set());
  const errors = problemsOf(draft, [
    ...(parsed.error?.issues ?? []).map((issue) => explain(issue, draft.value)).filter(isNotStepType),
    ...checkSize(steps, options.maxSteps),
    ...checkDeclarations(plan.inputs, ['inputs']),
    ...steps.flatMap((step, index) => [...checkStep(step, ['steps', index], options)]),
    ...steps.flatMap((step, index) => [...checkModels(step, ['steps', index], options, plan.origin)]),
    ...checkCommands(plan.accept, ['accept'], options),
    ...checkConcurrency(plan),
    ...findings,
  ]);
  if (!parsed.success || errors.length > 0) return { errors, warnings: [] };
  const checked = { plan: parsed.data, links, reads };
  return { checked, errors, warnings: problemsOf(draft, [...warningsOf(checked, options)]) };
}

/** `checkStep` reports a wrong type in better words than the schema does. */
function isNotStepType({ code, at }: Finding): boolean {
  return !(code === 'invalid_value' && at.length === 3 && at[0] === 'steps' && at[2] === 'type');
}

/** Looks at the raw plan, so that the refusal comes before any work on the steps. */
function tooManySteps(raw: unknown): Problem | undefined {
  for (const [key, value] of isObject(raw) ? Object.entries(raw) : []) {
    if (!['steps', 'nodes'].includes(fold(key)) || !Array.isArray(value)) continue;
    if (value.length <= LIMITS.steps) continue;
    const message = `the plan has ${value.length} steps; the limit is ${LIMITS.steps}`;
    return { code: 'limit_exceeded', path: key, message };
  }
  return undefined;
}

function* checkSize(steps: Fields[], maxSteps = Infinity): Generator<Finding> {
  const fannedOut = steps.reduce(
    (sum, { forEach }) => sum + (Array.isArray(forEach) ? forEach.length : 1),
    0,
  );
  if (steps.length > maxSteps) {
    const message = `the plan has ${steps.length} steps; the budget's maxSteps is ${maxSteps}`;
    yield { code: 'limit_exceeded', at: ['steps'], message };
  } else if (fannedOut > LIMITS.steps) {
    const message = `the plan has ${fannedOut} steps after fan-out; the limit is ${LIMITS.steps}`;
    yield { code: 'limit_exceeded', at: ['steps'], message };
  }
}

/** Mends the draft where an input's type or a tool, not the plan's schema, says what a value is. */
function mendTypes(plan: Fields, steps: Fields[], { tools }: StepRules, written: Written): void {
  mendDeclarations(plan.inputs, ['inputs'], written);
  for (const [index, step] of steps.entries()) {
    mendDeclarations(step.fields, ['steps', index, 'fields'], written);
    const input = typeof step.tool === 'string' ? tools.get(step.tool)?.input : undefined;
    if (!input || !isObject(step.args)) continue;
    step.args = withText(input, step.args, (at) => written(['steps', index, 'args', ...at]));
  }
}
