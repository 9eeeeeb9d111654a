// What can be wrong with `isolate`, `apply`, `attempts` and `protect`, beyond their types.
import type { Finding } from './issues.js';
import { stringsIn } from './names.js';
import type { Path } from './path.js';
import type { Plan } from './schema.js';

export const IDLE_APPLY = '"apply" has no effect: without "isolate", the run works in the workspace itself';

export type FileSettings = Pick<Plan, 'snapshots' | 'isolate' | 'apply'>;

/** What a flow says of its files. One that is marked as a model's may add a safeguard, and cannot lift one. */
export function fileSettingsOf({
  origin,
  snapshots,
  isolate,
  apply,
}: FileSettings & Pick<Plan, 'origin'>): FileSettings {
  if (origin !== 'model') return { snapshots, isolate, apply };
  return { snapshots: snapshots || undefined, isolate, apply: apply === 'auto' ? undefined : apply };
}

/** The errors in these fields of a step, or of a request. */
export function* checkIsolation(fields: Record<string, unknown>, at: Path): Generator<Finding> {
  const { isolate, attempts, model, protect } = fields;
  const wrong = (field: string, message: string): Finding => ({
    code: 'invalid_value',
    at: [...at, field],
    message,
  });
  const implying = ['attempts', 'protect'].find((field) => fields[field] !== undefined);
  if (isolate === false && implying)
    yield wrong(
      'isolate',
      `"${implying}" needs a private copy, so "isolate" cannot be false; remove one of the two`,
    );
  if (attempts !== undefined && model !== undefined)
    yield wrong('model', '"attempts" names the model of each try; remove "model"');
  if (!Array.isArray(protect)) return;
  for (const [glob, place] of stringsIn(protect, [...at, 'protect'])) {
    const message = faultOf(glob);
    if (message) yield { code: 'invalid_value', at: place, message };
  }
  if (protect.every((glob) => typeof glob === 'string' && glob.startsWith('!')))
    yield wrong('protect', 'it protects nothing; add a glob that does not begin with "!", such as "test/**"');
}

function faultOf(glob: string): string | undefined {
  const pattern = glob.replace(/^!/, '');
  if (glob === '!') return 'an exception needs a glob after its "!"';
  if (/^(\/|~\/)/.test(pattern))
    return `"${glob}" is absolute; write it from the workspace, such as "test/**"`;
  if (/(^|[/{,])\.\.($|[/},])/.test(pattern))
    return `"${glob}" has "..", and only files in the workspace can be protected`;
  return undefined;
}
