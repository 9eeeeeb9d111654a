import type { JsonObject } from '../../core/json.js';
import { clipLine } from '../../core/text.js';

/** The arguments that say most about a call, in the order in which they are shown. */
const TELLING = ['command', 'method', 'url', 'pattern', 'query', 'expression', 'path', 'glob'];

/** What a model's call is about, for a person who watches: its command, file or URL, or else its first text. */
export function subjectOf(args: JsonObject): string {
  const texts = (values: unknown[]): string[] => values.filter((value) => typeof value === 'string');
  const telling = texts(TELLING.map((name) => args[name]));
  return clipLine((telling.length > 0 ? telling : texts(Object.values(args)).slice(0, 1)).join(' '));
}
