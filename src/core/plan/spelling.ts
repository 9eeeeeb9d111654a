import { rounded } from '../exact-number.js';
import { isObject } from '../json.js';
import { fold } from './nearest.js';
import type { Entry } from './normalise.js';
import type { Path } from './path.js';

/** What other tools call Belay's keys, folded. A word may stand for several, of which an object has one. */
const OTHER_WORDS: Record<string, string[]> = {
  when: ['if', 'condition', 'onlyif', 'runif'],
  deps: ['needs', 'need', 'dependson', 'depends', 'dependencies', 'requires', 'after', 'runafter'],
  command: ['run', 'runs', 'cmd', 'cmds', 'script', 'shell', 'sh', 'bash', 'exec'],
  prompt: ['run', 'instructions', 'task', 'goal', 'message'],
  tool: ['run', 'uses'],
  message: ['prompt', 'question'],
  args: ['with', 'arguments', 'params', 'parameters', 'input', 'inputs'],
  forEach: ['for', 'each', 'loop', 'items', 'withitems', 'matrix'],
  cwd: ['dir', 'directory', 'chdir', 'workdir', 'workingdir', 'workingdirectory'],
  env: ['environment', 'vars', 'variables'],
  retries: ['retry', 'maxretries', 'maxattempts'],
  required: ['continueonerror', 'allowfailure', 'ignoreerrors', 'optional'],
  undo: ['rollback', 'compensate'],
  approvers: ['reviewers'],
  steps: ['jobs', 'tasks', 'stages', 'do'],
  finally: ['always', 'post', 'cleanup', 'ensure', 'onexit', 'afterscript', 'handleron'],
  until: ['while', 'repeatuntil', 'loopuntil', 'repeat'],
  every: ['interval', 'poll', 'pollinterval'],
  maxIterations: ['maxrounds', 'maxloops', 'iterations', 'rounds'],
  backoff: ['retrydelay', 'retryinterval'],
  maxParallel: ['parallel', 'parallelism', 'serial', 'concurrency'],
  duration: ['sleep', 'delay', 'seconds'],
  expr: ['expression', 'value'],
  flow: ['uses', 'workflow', 'call'],
  inputs: ['params', 'parameters', 'vars', 'variables'],
};

/** The key among `known` that another tool's word stands for in the object `given`. */
export function meantKey(key: string, known: string[], given: Record<string, unknown>): string | undefined {
  if (fold(key) === 'name' && known.includes('id'))
    return given.id === undefined ? 'id' : given.type === 'flow' ? 'flow' : 'description';
  return Object.entries(OTHER_WORDS).find(
    ([own, words]) => known.includes(own) && words.includes(fold(key)),
  )?.[0];
}

/** The other spellings of a plan: a `[flow]` table, `[[nodes]]`, `timeout_ms` and `verify:` before a check. */
export function respellPlan(entry: Entry, at: Path): Entry[] {
  const { value, from } = entry;
  const key = fold(entry.key);
  if (at.length === 0 && key === 'flow' && from.length === 1 && isObject(value)) {
    return Object.entries(value).flatMap(([inner, part]) =>
      respellPlan({ key: inner, value: part, from: [...from, inner] }, at),
    );
  }
  if ((at.length === 0 || typeof at.at(-1) === 'number') && key === 'nodes')
    return [{ key: 'steps', value, from }];
  // Editors read this key to find the JSON Schema.
  if (at.length === 0 && key === '$schema') return [];
  if (typeof at.at(-1) === 'number' && key === 'timeoutms') {
    const amount = rounded(value);
    const isAmount = typeof amount === 'number' || typeof amount === 'string';
    return [{ key: 'timeout', value: isAmount ? `${amount}ms` : value, from }];
  }
  if (key === 'accept') return [{ ...entry, value: Array.isArray(value) ? value.map(check) : check(value) }];
  return [entry];
}

function check(value: unknown): unknown {
  // Without quotes, YAML reads `- verify: test -s x` as a key and a value.
  const isPair = isObject(value) && Object.keys(value).length === 1 && typeof value.verify === 'string';
  const text = isPair ? value.verify : value;
  return typeof text === 'string' ? text.replace(/^\s*verify:\s*/i, '') : text;
}
