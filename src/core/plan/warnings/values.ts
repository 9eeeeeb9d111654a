// Values that cannot be what their author expects: a part that the value never has, or a shell's variable where no shell is.
import { own } from '../../json.js';
import type { Finding } from '../issues.js';
import { REFERRING_FIELDS } from '../links.js';
import { stringsIn } from '../names.js';
import type { Path } from '../path.js';
import { parseTemplate, type Reference, wholeReference } from '../references.js';
import type { BashStep, Plan, Step } from '../schema.js';
import { nameOf } from '../step-id.js';
import { fieldsOf, isUnder, type Listed, type StepList } from './lists.js';

const APPROVAL_KEYS = ['decision', 'by', 'comment'];
const VARIABLE = /\$\{?([A-Za-z_]\w*)/g;

export function* checkValues(plan: Plan, lists: StepList[]): Generator<Finding> {
  const unread = new Set(Object.keys(plan.inputs ?? {}));
  for (const [reference, at, list] of referencesOf(lists)) {
    const [name] = reference.path;
    if (reference.root === 'inputs' && name === undefined) unread.clear();
    else if (reference.root === 'inputs') unread.delete(String(name));
    const named = list.find(reference.root);
    const fields = name === 'fields' && isOneApproval(named?.step) ? named.step.fields : undefined;
    const part = { ...reference, root: `${reference.root}.${name}`, path: reference.path.slice(1) };
    const why =
      whyMissing(reference, plan, named && keysOf(named)) ??
      whyMissing(part, plan, fields && Object.keys(fields));
    if (why) yield { code: 'missing_part', at, message: `${reference.text} has no value: ${why}` };
  }
  yield* checkEnv(plan.env, ['env']);
  for (const { step, at, list } of lists.flatMap(({ entries }) => entries)) {
    yield* checkList(step, [...at, 'forEach'], plan);
    yield* checkEnv(step.env, [...at, 'env']);
    if (step.type === 'bash') yield* checkVariables(step, at, list, unread);
    if (step.type === 'tool' && step.tool === 'http') yield* checkHeaders(step, at);
  }
}

function* referencesOf(lists: StepList[]): Generator<[Reference, Path, StepList]> {
  for (const list of lists) {
    for (const field of fieldsOf(list)) {
      for (const [text, at] of REFERRING_FIELDS.includes(field.name)
        ? stringsIn(field.value, field.at)
        : []) {
        for (const part of parseTemplate(text)) if (typeof part !== 'string') yield [part, at, list];
      }
    }
  }
}

function isOneApproval(step: Step | undefined): step is Step & { type: 'approval' } {
  return step?.type === 'approval' && step.forEach === undefined;
}

/** The keys of a step's output, where they are known before the run. */
function keysOf({ step, links: { needs, outer } }: Listed): string[] | undefined {
  if (step.type === 'merge') return outer ? [...needs, ...outer.map(nameOf)] : needs;
  if (!isOneApproval(step)) return undefined;
  return [...APPROVAL_KEYS, ...(step.quorum ? ['approvals'] : []), ...(step.fields ? ['fields'] : [])];
}

function whyMissing({ root, path }: Reference, plan: Plan, keys?: readonly string[]): string | undefined {
  const [first, second] = path;
  if (first === undefined) return undefined;
  if (keys && !keys.includes(String(first)))
    return `the output of "${root}" has ${keys.length > 0 ? `only ${keys.slice(0, 12).join(', ')}` : 'no keys'}`;
  const type = root === 'inputs' && second !== undefined && typeOfInput(plan, String(first));
  if (type === 'integer') return `the input "${first}" is an integer`;
  return type === 'number' || type === 'boolean' ? `the input "${first}" is a ${type}` : undefined;
}

function typeOfInput({ inputs = {} }: Plan, name: string): string | undefined {
  return own(inputs, name)?.type;
}

function* checkList({ forEach }: Step, at: Path, plan: Plan): Generator<Finding> {
  const isWrapped = Array.isArray(forEach) && forEach.length === 1;
  const text = isWrapped ? forEach[0] : forEach;
  const reference = typeof text === 'string' ? wholeReference(text) : undefined;
  if (reference?.root !== 'inputs' || reference.path.length !== 1) return;
  const type = typeOfInput(plan, String(reference.path[0]));
  if (isWrapped && type === 'array') {
    const message = `this is a list of one item, which is the whole list; write forEach: "${reference.text}"`;
    yield { code: 'not_a_list', at, message };
  } else if (!isWrapped && type !== 'array' && type !== 'string') {
    yield {
      code: 'not_a_list',
      at,
      message: `forEach needs a list, and ${reference.text} has the type ${type}`,
    };
  }
}

function* checkHeaders({ args, secrets = [] }: Step & { type: 'tool' }, base: Path): Generator<Finding> {
  for (const [text, at] of stringsIn(args?.headers, [...base, 'args', 'headers'])) {
    for (const [written, name = ''] of text.matchAll(VARIABLE)) {
      const [isListed, hasBraces] = [secrets.includes(name), written.includes('{')];
      if (isListed === hasBraces) continue;
      const advice = isListed ? `write \${${name}}` : `name ${name} under the step's "secrets"`;
      yield {
        code: 'unexpanded_variable',
        at,
        message: `$${hasBraces ? `{${name}}` : name} is sent as it is written; to send the secret, ${advice}`,
      };
    }
  }
}

function* checkEnv(env: Plan['env'], at: Path): Generator<Finding> {
  for (const [name, value] of Object.entries(env ?? {})) {
    if (value.startsWith('~/')) {
      const message = `no shell expands the ~ in ${name}; write the path out, or export it in the command`;
      yield { code: 'unexpanded_variable', at: [...at, name], message };
    }
    const named = [...value.matchAll(VARIABLE)].map(([, variable]) => variable);
    if (!named.includes(name) && !/^\$(?:[A-Z_][A-Z\d_]+|\{[A-Z_][A-Z\d_]+\})(?:$|\/)/.test(value)) continue;
    const advice = `export it in the command, or name a variable of the worker under "secrets"`;
    yield {
      code: 'unexpanded_variable',
      at: [...at, name],
      message: `no shell expands the $ in a value of "env"; ${advice}`,
    };
  }
}

/** `unread` are the inputs that no reference reads. */
function* checkVariables(
  step: BashStep,
  at: Path,
  list: StepList,
  unread: ReadonlySet<string>,
): Generator<Finding> {
  const code = 'unexpanded_variable';
  const { command, secrets = [], cwd = '' } = step;
  const env = { ...list.plan.env, ...step.env };
  if (/^(?:~(?:$|\/)|\$\{?[A-Z_])/.test(cwd)) {
    const message = 'no shell expands the ~ or $ in "cwd"; write the path out, or cd in the command';
    yield { code, at: [...at, 'cwd'], message };
  }

  // A name that also stands without a $ is the command's own variable, or a reference.
  const words = new Set(command.replace(VARIABLE, '').match(/\w+/g));
  if (words.has('source') || words.has('eval') || /(?:^|[\s;&(])\. /.test(command)) return;
  for (const name of new Set([...command.matchAll(VARIABLE)].map(([, variable = '']) => variable))) {
    // Variables in capitals may be inherited.
    if (words.has(name) || Object.hasOwn(env, name) || secrets.includes(name) || !/[a-z]/.test(name))
      continue;
    const meant =
      name === 'item' && isUnder('forEach', list, step) ? name : unread.has(name) && `inputs.${name}`;
    if (meant) yield { code, at: [...at, 'command'], message: `nothing sets $${name}; write {{${meant}}}` };
  }
}
