import { isObject, own } from '../json.js';
import { LIMITS } from '../limits.js';
import { withText } from './arguments.js';
import { checkBounds } from './bounds.js';
import { checkConcurrency } from './concurrency.js';
import { checkControl, checkModelsPlan } from './control-checks.js';
import { checkDeclarations, mendDeclarations, mendValue } from './inputs.js';
import { explain, type Finding, NAMING_KEYS } from './issues.js';
import { linkSteps } from './links.js';
import { problemsOf } from './loose.js';
import { fold } from './nearest.js';
import { normalise, type NormaliseOptions } from './normalise.js';
import { formatPath, type Path } from './path.js';
import type { Validation } from './checked.js';
import { planSchema, type Problem } from './schema.js';
import { meantKey, respellPlan } from './spelling.js';
import { checkCommands, checkModels, checkStep, type StepRules } from './step-checks.js';
import { allDraftSteps, type DraftStep, type Fields } from './tree.js';
import { warningsOf } from './warnings/index.js';

export interface ValidateOptions extends StepRules, Pick<NormaliseOptions, 'written'> {
  maxSteps?: number;
  /** Finished steps of an earlier revision, which may be referenced or depended on without being listed. */
  known?: ReadonlySet<string>;
  /** The flow that a step calls, or why there is none. Undefined leaves it to whoever checks the plan next. */
  called?: (call: FlowCall) => Validation | string | undefined;
}

export interface FlowCall {
  by: 'flow' | 'file';
  name: string;
}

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
  const called = includeCalled(plan, options);
  const tooLarge = called.paths.size > 0 && checkBounds(plan);
  if (tooLarge)
    return {
      errors: [{ ...tooLarge, path: '', message: `with the flows that it calls, ${tooLarge.message}` }],
      warnings: [],
    };
  const steps = [...allDraftSteps(plan)];
  const plans: [Fields, Path][] = [
    [plan, []],
    ...steps.flatMap(({ step, at }): [Fields, Path][] =>
      isObject(step.definition) ? [[step.definition, [...at, 'definition']]] : [],
    ),
  ];
  const written: Written = (at) => options.written?.(draft.origin(at));
  for (const [{ inputs }, at] of plans) mendDeclarations(inputs, [...at, 'inputs'], written);
  for (const step of steps) mendTypes(step, options, written);

  const parsed = planSchema.safeParse(draft.value, NAMING_KEYS);
  const { findings, ...links } = linkSteps(plan, options.known);
  const errors = problemsOf(draft, [
    ...(parsed.error?.issues ?? []).map((issue) => explain(issue, draft.value)).filter(isNotStepType),
    ...checkSize(steps, options.maxSteps),
    ...plans.flatMap(([{ inputs }, at]) => [...checkDeclarations(inputs, [...at, 'inputs'])]),
    ...steps.flatMap(({ step, at }) => [...checkStep(step, at, options)]),
    ...steps.flatMap((step) => [...checkControl(step, plan)]),
    ...steps.flatMap(({ step, at }) => [...checkModels(step, at, options, plan.origin)]),
    ...plans.flatMap(([{ accept }, at]) => [...checkCommands(accept, [...at, 'accept'], options)]),
    ...checkModelsPlan(plan),
    ...checkConcurrency(plan),
    ...called.findings,
    ...findings,
  ]).concat(called.errors);
  if (!parsed.success || errors.length > 0) return { errors, warnings: [] };
  const checked = { plan: parsed.data, ...links };
  const wasRead = (at: Path): boolean => called.paths.has(formatPath(at));
  return {
    checked,
    errors,
    warnings: [...problemsOf(draft, [...warningsOf(checked, { ...options, wasRead })]), ...called.warnings],
  };
}

/** Puts each called flow in its step. What is wrong in one keeps its own file and line. `paths` are those steps'. */
function includeCalled(
  plan: Fields,
  { called }: ValidateOptions,
): Omit<Validation, 'checked'> & { findings: Finding[]; paths: Set<string> } {
  const findings: Finding[] = [];
  const read = new Set<Validation>();
  const paths = new Set<string>();
  const calls = plan.origin === 'model' ? [] : [...allDraftSteps(plan)];
  for (const { step, at } of calls.filter(
    ({ step }) => step.type === 'flow' && step.definition === undefined,
  )) {
    const by = step.flow === undefined ? 'file' : 'flow';
    const name = step[by];
    if (typeof name !== 'string') continue;
    const found = called ? called({ by, name }) : 'a flow cannot be read here; give it as "definition"';
    if (typeof found === 'string') findings.push({ code: 'unknown_flow', at: [...at, by], message: found });
    else if (found) {
      read.add(found);
      paths.add(formatPath(at));
      if (found.checked) step.definition = found.checked.plan;
    }
  }
  const [errors, warnings] = [
    [...read].flatMap((each) => each.errors),
    [...read].flatMap((each) => each.warnings),
  ];
  return {
    findings,
    errors: [...new Set(errors)],
    warnings: [...new Set(warnings)],
    paths,
  };
}

/** `checkStep` reports a wrong type in better words than the schema does. */
function isNotStepType({ code, at }: Finding): boolean {
  return !(code === 'invalid_value' && at.at(-1) === 'type' && typeof at.at(-2) === 'number');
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

function* checkSize(steps: DraftStep[], maxSteps = Infinity): Generator<Finding> {
  const copies = ({ forEach }: Fields): number => (Array.isArray(forEach) ? forEach.length : 1);
  const fannedOut = steps.reduce(
    (sum, { step, within }) => sum + within.reduce((count, group) => count * copies(group), copies(step)),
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
function mendTypes({ step, at }: DraftStep, { tools }: StepRules, written: Written): void {
  mendDeclarations(step.fields, [...at, 'fields'], written);
  const declared = isObject(step.definition) ? step.definition.inputs : undefined;
  if (isObject(step.inputs) && isObject(declared)) {
    for (const [name, value] of Object.entries(step.inputs)) {
      const input = own(declared, name);
      if (isObject(input)) step.inputs[name] = mendValue(value, input.type, written([...at, 'inputs', name]));
    }
  }
  const input = typeof step.tool === 'string' ? tools.get(step.tool)?.input : undefined;
  if (input && isObject(step.args))
    step.args = withText(input, step.args, (path) => written([...at, 'args', ...path]));
}
