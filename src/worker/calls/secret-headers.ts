// `${NAME}` in the headers of an `http` step. Everything that is shown, judged or stored keeps the name.
import { isObject } from '../../core/json.js';
import { asText, lookup, parseTemplate, type Scope } from '../../core/plan/references.js';
import { type Action, CallFailure } from '../../core/run/call.js';
import type { SecretHeaders } from '../../tools/tool.js';
import { commandEnvironment } from '../../workspace/command/environment.js';
import type { CallContext } from './context.js';

const PLACEHOLDER = /\$\{(\w+)\}/g;

/** The secrets that a call may send. */
export function secretsOf(action: Action): string[] {
  return action.type === 'tool' && action.tool === 'http' ? (action.secrets ?? []) : [];
}

/** Only the flow's own text is searched, so a value that is filled in cannot name a secret. */
export function fillSecretHeaders({ call, deps }: CallContext, scope: Scope): SecretHeaders | undefined {
  const { action, author, run } = call;
  const names = secretsOf(action);
  if (action.type !== 'tool' || names.length === 0) return undefined;
  if (author !== 'person')
    throw new CallFailure('denied', 'Only a flow that a person wrote may send secrets with http.');
  const env = commandEnvironment(deps.surroundings, names, run.id);
  // A secret that was read from a file often ends in a line break, which no header can hold.
  const values = new Map(names.map((name) => [name, env[name]?.trim() ?? '']));
  const fill = (text: string): string =>
    text.replace(PLACEHOLDER, (written, name: string) => values.get(name) ?? written);
  const written = isObject(action.args.headers) ? Object.entries(action.args.headers) : [];
  const headers = written.flatMap(([name, template]) => {
    const parts = typeof template === 'string' ? parseTemplate(template) : [];
    if (!parts.some((part) => typeof part === 'string' && fill(part) !== part)) return [];
    const texts = parts.map((part) => (typeof part === 'string' ? fill(part) : asText(lookup(part, scope))));
    return [[name.toLowerCase(), texts.join('')] as const];
  });
  return { headers: Object.fromEntries(headers), values };
}
