// What a loop's round found, for a person who wonders why `until` does not hold.
import { writeJson } from '../json-text.js';
import { isObject, type Json } from '../json.js';
import { asText, tryLookup, wholeReference } from '../plan/references.js';
import { definedAs, nameOf } from '../plan/step-id.js';
import { clipLine } from '../text.js';
import { isGroup } from './nesting.js';
import type { StepOutline } from './schema.js';

/** A step's name, and a path into its output that stops before any method. */
const READ =
  /\bsteps(?:\.(\w+)|\[["']([\w-]+)["']\])\.output((?:\.\w+(?![\w(])|\[\d+\]|\["[^"]*"\]|\['[^']*'\])*)/g;
const MOST_PARTS = 4;
const PART_CHARS = 200;

/** The parts of a step's output that its `until` names, such as `body.status was "starting"`, or else the output. */
export function seenText(step: Pick<StepOutline, 'id' | 'type' | 'until'>, output: Json): string {
  // A group's condition reads the steps inside it, whose outputs need not be in its own.
  const reads = isGroup(step) ? [] : [...(step.until ?? '').matchAll(READ)];
  const own = reads.filter(([, name, quoted]) => (name ?? quoted) === nameOf(definedAs(step.id)));
  const paths = [...new Set(own.map(([, , , path = '']) => path))].slice(0, MOST_PARTS);
  const parts = paths.map((path) => partText(path, output));
  if (parts.length > 0 && !parts.includes(undefined)) return parts.join(', ');
  // The headers of an HTTP response would crowd its body out.
  const isResponse = isObject(output) && ['status', 'headers', 'body'].every((key) => key in output);
  if (isResponse) return ['.status', '.body'].map((path) => partText(path, output)).join(', ');
  return clipLine(asText(output), PART_CHARS);
}

function partText(path: string, output: Json): string | undefined {
  const reference = wholeReference(`{{output${path}}}`);
  const value = path !== '' && reference ? tryLookup(reference, () => output) : undefined;
  if (value === undefined) return undefined;
  return `${path.replace(/^\./, '')} was ${clipLine(writeJson(value), PART_CHARS)}`;
}
