import type { JsonObject } from '../../core/json.js';
import {
  asText,
  isTrusted,
  lookup,
  parseTemplate,
  type Reference,
  type Scope,
} from '../../core/plan/references.js';
import type { CommandAction } from '../../core/run/call.js';
import { isTemplateTainted } from '../../tools/shell/bind.js';

const URL_ARGUMENT = /^(url|uri|endpoint)$/i;
const RUN_ARGUMENT = /^(host|hostname|command|cmd|script|program|executable|code)$/i;
const WHOLE_HOST = /^\w+:\/\/[^/\\?#\s]+[/?#]/;

/** Whether an untrusted value decides what a command runs by way of its folder, its variables or its input. */
export function areSurroundingsTainted(
  { command, cwd = '', env = {}, stdin = '' }: CommandAction,
  scope: Scope,
): boolean {
  if (hasUntrusted(cwd, scope)) return true;
  const assignments = Object.entries(env).flatMap(([name, value]) =>
    hasUntrusted(value, scope) ? [`${name}={{output}}\n`] : [],
  );
  const input = hasUntrusted(stdin, scope) ? ' <<< {{output}}' : '';
  // The same command with both written into it, where the shell analysis can follow them.
  const line = `${assignments.join('')}{\n${command}\n}${input}`;
  return (assignments.length > 0 || input !== '') && isTemplateTainted(line, scope);
}

/** Whether an untrusted value decides a tool's host, or what it runs. Arguments are known by their names. */
export function areArgumentsTainted(template: JsonObject, scope: Scope): boolean {
  return Object.entries(template).some(([name, value]) => {
    if (RUN_ARGUMENT.test(name)) return [value].flat().some((part) => hasUntrusted(asText(part), scope));
    if (!URL_ARGUMENT.test(name) || typeof value !== 'string') return false;
    const parts = parseTemplate(value);
    const first = parts.findIndex((part) => isUntrusted(part, scope));
    if (first < 0) return false;
    const fixed = parts
      .slice(0, first)
      .map((part) => (typeof part === 'string' ? part : asText(lookup(part, scope))));
    return !WHOLE_HOST.test(fixed.join(''));
  });
}

function hasUntrusted(template: string, scope: Scope): boolean {
  return parseTemplate(template).some((part) => isUntrusted(part, scope));
}

function isUntrusted(part: string | Reference, scope: Scope): boolean {
  return typeof part !== 'string' && !isTrusted(part, scope);
}
