import { evaluateExpression } from '../../core/plan/condition.js';
import { mendValue, parseInput, resolveInputs } from '../../core/plan/inputs.js';
import { nameOf } from '../../core/plan/step-id.js';
import { type Json, type JsonObject, own } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import { renderJson, type Scope, wholeReference } from '../../core/plan/references.js';
import type { ComposeCall } from '../../core/run/pure-calls.js';
import { CallFailure, type Done } from '../../core/run/call.js';
import type { StepResult } from '../../core/run/scope.js';
import type { Output, RunError } from '../../core/view/schema.js';
import { putOutput } from '../../platform/store/outputs.js';
import type { Bucket } from '../../platform/store/store.js';
import { meterHere, threaded } from '../../platform/threads.js';
import { cutOutput, loadCelValues, loadOutputs, loadScope } from './scope.js';

type Shape = ComposeCall['shape'];

/** Builds an output from others: a merge's report, a list, a value, a called flow's inputs, or a group's or the run's output. */
export async function compose(bucket: Bucket, { shape }: ComposeCall, stop?: AbortSignal): Promise<Done> {
  if (shape.as === 'template') {
    const whole = typeof shape.template === 'string' ? wholeReference(shape.template) : undefined;
    const same =
      whole?.path.length === 0 && shape.scope.steps.findLast(({ id }) => nameOf(id) === whole.root)?.output;
    if (same) return { kind: 'done', output: same };
  }
  return { kind: 'done', output: await composeAnywhere(stop, bucket, shape) };
}

const composeAnywhere = threaded(import.meta.url, { composeOutput }, { what: 'Working out the value' });

export async function composeOutput(bucket: Bucket, shape: Shape): Promise<Output> {
  return putOutput(bucket, await valueOf(bucket, shape));
}

async function valueOf(bucket: Bucket, shape: Shape): Promise<Json> {
  switch (shape.as) {
    case 'value':
      return shape.value;
    case 'template':
      return renderJson(shape.template, await loadScope(bucket, shape.scope), { lenient: true });
    case 'expression':
      return evaluateExpression(
        shape.source,
        await loadCelValues(bucket, shape.scope, await loadScope(bucket, shape.scope)),
        meterHere(),
      );
    case 'inputs':
      return inputsOf(shape, await loadScope(bucket, shape.scope));
    case 'list':
    case 'merge':
      return gather(bucket, shape);
  }
}

/** A command's output is text, and is read as the type that the called flow declares. */
function inputsOf({ given, declared = {} }: Shape & { as: 'inputs' }, scope: Scope): JsonObject {
  const values = Object.entries(given).map(([name, template]): [string, Json] => {
    const [value, type] = [renderJson(template, scope), own(declared, name)?.type];
    return [name, typeof value === 'string' ? parseInput(value, type) : mendValue(value, type)];
  });
  const { inputs, errors } = resolveInputs({ inputs: declared }, Object.fromEntries(values));
  if (errors.length === 0) return inputs;
  throw new CallFailure(
    'invalid_arguments',
    `The called flow refuses its inputs: ${errors.map(({ message }) => message).join('; ')}.`,
  );
}

async function gather(bucket: Bucket, shape: Extract<Shape, { parts: unknown }>): Promise<Json> {
  const results = shape.parts.flatMap((part) => [part, ...(part.items ?? [])]);
  const cut = results.find(({ output }) => output?.cut);
  if (cut && shape.as === 'list') throw cutOutput(cut.id);
  const outputs = results.map((result) => result.output);
  const values = await loadOutputs(bucket, outputs, LIMITS.outputBytes);
  if (shape.as === 'list') return values;
  const valueBy = new Map(results.map(({ id }, index) => [id, values[index] ?? null]));
  const report = ({ id, status, error, output }: StepResult): JsonObject =>
    error
      ? { status, error: withoutPrintout(error) }
      : {
          status,
          output: valueBy.get(id) ?? null,
          ...(output?.cut && { cut: true }),
          ...(output?.unknown && { unknown: true }),
        };
  return Object.fromEntries(
    shape.parts.map((part) => [
      nameOf(part.id),
      { ...report(part), ...(part.items && { items: part.items.map(report) }) },
    ]),
  );
}

function withoutPrintout({ printout, ...error }: RunError): JsonObject {
  return error;
}
