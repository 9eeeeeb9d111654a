import { isObject, type Json } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import { asText, lookup, parseTemplate, type Reference, type Scope } from '../../core/plan/references.js';
import type { ConditionValues } from '../../core/plan/condition.js';
import { nameOf } from '../../core/plan/step-id.js';
import { CallFailure, type CallRequest } from '../../core/run/call.js';
import type { CallScope, StepResult } from '../../core/run/scope.js';
import type { Output } from '../../core/view/schema.js';
import { putOutput, readOutput } from '../../platform/store/outputs.js';
import type { Bucket } from '../../platform/store/store.js';
import { needThread, QUICK_BYTES, threaded } from '../../platform/threads.js';

const MB = 1024 * 1024;
/** All the outputs that one call reads are in memory together. */
const MOST_READ_BYTES = 4 * LIMITS.outputBytes;

/** Whether these are too much to work with on the event loop. */
function areLarge(outputs: (Output | null | undefined)[]): boolean {
  return bytesOf(outputs) > QUICK_BYTES;
}

function bytesOf(outputs: (Output | null | undefined)[]): number {
  return outputs.reduce((sum, output) => sum + (output?.blob?.bytes ?? 0), 0);
}

function outputsIn({ inputs, item, named = {}, steps }: CallScope): (Output | null | undefined)[] {
  return [inputs, item, ...Object.values(named), ...steps.map(({ output }) => output)];
}

/** Fetches what a call's references may read. It is for `threaded` work, as `loadOutputs` is. */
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
  const names = namesOf(steps);
  const mayBeNull = namesOf(joinsAny ? steps.filter(({ status }) => status === 'skipped') : []);
  // There is no round before the first, and no `run.error` after a success.
  for (const name of ['previous', 'run']) if (!names.has(name)) mayBeNull.add(name);
  return Object.assign(read, { rounds: lossy, steps: names, mayBeNull });
}

function namesOf(results: StepResult[]): Set<string> {
  return new Set(results.map(({ id }) => nameOf(id)));
}

/** A scope for the event loop, which serves only these references. Of large outputs it holds just the parts that they name. */
export async function loadReferences(
  bucket: Bucket,
  scope: CallScope,
  references: Reference[],
): Promise<Scope> {
  if (!areLarge(outputsIn(scope))) return loadScope(bucket, scope);
  const found = await lookUpAnywhere(undefined, bucket, scope, references);
  return Object.assign(() => undefined, { found, rounds: scope.lossy, steps: namesOf(scope.steps) });
}

const lookUpAnywhere = threaded(import.meta.url, { lookUpAll }, { what: 'Filling in the arguments' });

export async function lookUpAll(
  bucket: Bucket,
  scope: CallScope,
  references: Reference[],
): Promise<Map<string, Json>> {
  const values = await loadScope(bucket, scope);
  return new Map(references.map((reference) => [reference.text, lookup(reference, values)]));
}

/** The parts of a template: its own text, and an output with the text of each reference. */
export function storeParts(bucket: Bucket, scope: CallScope, template: string): Promise<(string | Output)[]> {
  return storeAnywhere(undefined, bucket, scope, template);
}

const storeAnywhere = threaded(import.meta.url, { storeAll }, { what: 'Filling in the prompt' });

export async function storeAll(
  bucket: Bucket,
  scope: CallScope,
  template: string,
): Promise<(string | Output)[]> {
  const values = await loadScope(bucket, scope);
  const parts = [];
  for (const part of parseTemplate(template))
    parts.push(typeof part === 'string' ? part : await putOutput(bucket, asText(lookup(part, values))));
  return parts;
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
  const tasks = 'pending' in call ? call.pending.flatMap((input) => ('task' in input ? input.task : [])) : [];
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
  const bytes = bytesOf(outputs);
  if (bytes > mostBytes) {
    const sizes = `${Math.ceil(bytes / MB)} MB together; the limit is ${mostBytes / MB} MB`;
    throw new CallFailure(
      'limit_exceeded',
      `The outputs that it reads are ${sizes}. Pass large data in files.`,
    );
  }
  if (areLarge(outputs)) needThread();
  const values: Json[] = [];
  for (const output of outputs) values.push(output && (await readOutput(bucket, output)));
  return values;
}
