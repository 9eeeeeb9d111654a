import { isObject, type Json } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import type { Scope } from '../../core/plan/references.js';
import type { ConditionValues } from '../../core/plan/condition.js';
import { nameOf } from '../../core/plan/step-id.js';
import { CallFailure, type CallRequest } from '../../core/run/call.js';
import type { CallScope, StepResult } from '../../core/run/scope.js';
import type { Output } from '../../core/view/schema.js';
import { readOutput } from '../../platform/store/outputs.js';
import type { Bucket } from '../../platform/store/store.js';

const MB = 1024 * 1024;
/** All the outputs that one call reads are in memory together. */
const MOST_READ_BYTES = 4 * LIMITS.outputBytes;

/** Fetches what a call's references may read. */
export async function loadScope(bucket: Bucket, scope: CallScope): Promise<Scope> {
  const { inputs, item, steps, lossy, joinsAny } = scope;
  const byName = new Map<string, Output | null>([['inputs', inputs], ...Object.entries(scope.named ?? {})]);
  for (const { id, output } of steps) byName.set(nameOf(id), output);
  const named = [...byName];
  if (item) named.push(['item', item]);
  const outputs = named.map(([, output]) => output);
  const values = await loadOutputs(bucket, outputs, MOST_READ_BYTES);
  const roots = new Map(named.map(([root], index) => [root, values[index]]));
  const cut = new Set(named.flatMap(([root, output]) => (output?.cut && !lossy ? [root] : [])));
  const unknown = new Set(named.flatMap(([root, output]) => (output?.unknown ? [root] : [])));
  const read = (root: string): Json | undefined => {
    if (unknown.has(root))
      throw new CallFailure(
        'bad_reference',
        `The output of ${root} is unknown: its work happened, but what it printed was lost.`,
      );
    if (cut.has(root)) throw cutOutput(root);
    return roots.get(root);
  };
  const namesOf = (results: StepResult[]): Set<string> => new Set(results.map(({ id }) => nameOf(id)));
  const names = namesOf(steps);
  const mayBeNull = namesOf(joinsAny ? steps.filter(({ status }) => status === 'skipped') : []);
  // There is no round before the first, and no `run.error` after a success.
  for (const name of ['previous', 'run']) if (!names.has(name)) mayBeNull.add(name);
  return Object.assign(read, { rounds: lossy, steps: names, mayBeNull });
}

/** What CEL reads. An output is fetched only if it is read, since one that is unknown or was cut cannot be. */
export async function loadCelValues(bucket: Bucket, call: CallScope, scope: Scope): Promise<ConditionValues> {
  // In CEL steps are under `steps`, so they hide no other name.
  const isHidden = Object.keys(call.named ?? {}).some((name) => scope.steps?.has(name));
  const named = isHidden ? await loadScope(bucket, { ...call, steps: [] }) : scope;
  const inputs = scope('inputs');
  const steps = call.steps.map(({ id, status }) => {
    const step = {
      status,
      get output(): Json | undefined {
        return scope(nameOf(id));
      },
    };
    return [nameOf(id), step] as const;
  });
  return {
    inputs: typeof inputs === 'object' && inputs !== null && !Array.isArray(inputs) ? inputs : {},
    steps: Object.fromEntries(steps),
    item: scope('item'),
    index: named('index'),
    iteration: named('iteration'),
    run: named('run'),
    get previous(): Json | undefined {
      return named('previous');
    },
  };
}

/** In a called flow, an input is as trusted as those of the run from which it was made. */
export function untrustedInputsOf({ inputsFrom }: CallScope, ofRun: string[] = []): string[] {
  if (!inputsFrom) return ofRun;
  return Object.entries(inputsFrom).flatMap(([name, sources]) =>
    sources === null || sources.some((source) => ofRun.includes(source)) ? name : [],
  );
}

/** Gives `run` its `dir` in each of a call's scopes. The run itself does not know where workers keep their files. */
export function addScratchDir(call: CallRequest, dir: string): void {
  const tasks =
    call.kind === 'quote' ? call.pending.flatMap((input) => ('task' in input ? input.task : [])) : [];
  for (const holder of [call, ...(call.kind === 'compose' ? [call.shape] : tasks)]) {
    const run = 'scope' in holder ? holder.scope.named?.run?.output : undefined;
    if (isObject(run)) Object.assign(run, { dir });
  }
}

/** The beginning of an output must not pass for all of it. */
export function cutOutput(step: string): CallFailure {
  const message = `The output of ${step} passed the limit of ${LIMITS.outputBytes / MB} MB and was cut, so it cannot be used as a value. Pass large data in files.`;
  return new CallFailure('limit_exceeded', message);
}

export async function loadOutputs(
  bucket: Bucket,
  outputs: (Output | null)[],
  mostBytes: number,
): Promise<Json[]> {
  const bytes = outputs.reduce((sum, output) => sum + (output?.blob?.bytes ?? 0), 0);
  if (bytes > mostBytes) {
    const sizes = `${Math.ceil(bytes / MB)} MB together; the limit is ${mostBytes / MB} MB`;
    throw new CallFailure(
      'limit_exceeded',
      `The outputs that it reads are ${sizes}. Pass large data in files.`,
    );
  }
  const values: Json[] = [];
  for (const output of outputs) values.push(output && (await readOutput(bucket, output)));
  return values;
}
