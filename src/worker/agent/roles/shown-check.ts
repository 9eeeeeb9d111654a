import { asText, BadReference, lookup, parseTemplate, type Scope } from '../../../core/plan/references.js';
import type { CallScope } from '../../../core/run/scope.js';
import { inSingleQuotes } from '../../../core/text.js';
import type { Bucket } from '../../../platform/store/store.js';
import { threaded } from '../../../platform/threads.js';
import { loadScope } from '../../calls/scope.js';
import { clipMiddle } from '../excerpt.js';

const VALUE_CHARS = 2000;
/** What has no quote open at its end. */
const CLOSED = /^(?:[^'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")*/s;

/** A step's check as its agent could run it: with its values filled in, and quoted for where they stand. */
export function shownCheck(command: string, values: Scope, step: string): string {
  let shown = '';
  let note = '';
  for (const part of parseTemplate(command)) {
    if (typeof part === 'string') {
      shown += part;
      continue;
    }
    try {
      shown += quoted(
        clipMiddle(asText(lookup(part, values)), VALUE_CHARS),
        shown.replace(CLOSED, '').charAt(0),
      );
    } catch (error) {
      if (!(error instanceof BadReference)) throw error;
      shown += part.text;
      if (part.root === step) note = `  # {{${step}}} is your final reply`;
    }
  }
  return shown + note;
}

function quoted(value: string, openQuote: string): string {
  if (openQuote === '"') return value.replace(/["$`\\]/g, '\\$&');
  const escaped = inSingleQuotes(value);
  return openQuote === "'" || /^[\w./:@%+=,-]+$/.test(value) ? escaped : `'${escaped}'`;
}

export const showChecks = threaded(import.meta.url, { shownChecks }, { what: 'Filling in the checks' });

export async function shownChecks(
  bucket: Bucket,
  scope: CallScope,
  checks: string[],
  step: string,
): Promise<string> {
  const values = await loadScope(bucket, scope);
  return checks.map((check) => shownCheck(check, values, step)).join('\n');
}
