import type { Json, JsonObject } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import { renderJson, wholeReference } from '../../core/plan/references.js';
import type { ComposeCall, Done } from '../../core/run/call.js';
import type { StepResult } from '../../core/run/scope.js';
import type { RunError } from '../../core/view/schema.js';
import { putOutput } from '../../platform/store/outputs.js';
import type { Bucket } from '../../platform/store/store.js';
import { cutOutput, loadOutputs, loadScope } from './scope.js';

/** Builds a merge's report, a fan-out's list or the run's output. */
export async function compose(bucket: Bucket, { shape }: ComposeCall): Promise<Done> {
  if (shape.as === 'template') {
    const whole = typeof shape.template === 'string' ? wholeReference(shape.template) : undefined;
    const same = whole?.path.length === 0 && shape.scope.steps.find(({ id }) => id === whole.root)?.output;
    if (same) return { kind: 'done', output: same };
  }
  return { kind: 'done', output: await putOutput(bucket, await valueOf(bucket, shape)) };
}

async function valueOf(bucket: Bucket, shape: ComposeCall['shape']): Promise<Json> {
  if (shape.as === 'template') {
    return renderJson(shape.template, await loadScope(bucket, shape.scope), { lenient: true });
  }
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
      part.id,
      { ...report(part), ...(part.items && { items: part.items.map(report) }) },
    ]),
  );
}

function withoutPrintout({ printout, ...error }: RunError): JsonObject {
  return error;
}
