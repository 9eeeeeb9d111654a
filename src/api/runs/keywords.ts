/**
 * What a query cannot hold. Temporal's SQL stores match no value with a double quote, a backslash or a control
 * character, however it is escaped. On PostgreSQL it takes a question mark for a parameter, even inside quotes.
 */
const FROM_UNSEARCHABLE = /["\\?\p{Cc}\p{Cs}].*/su;

/**
 * A visibility condition that finds at least the executions whose `field` is one of `values`.
 * A value that a query cannot hold is sought by its start, so the caller must compare exactly.
 */
export function among(field: string, values: string[]): string {
  const prefixes = values.map((value) => value.replace(FROM_UNSEARCHABLE, ''));
  const whole = prefixes.filter((prefix, index) => prefix === values[index]).map((value) => `"${value}"`);
  const partial = prefixes
    .filter((prefix, index) => prefix !== values[index])
    .map((prefix) => (prefix ? `${field} STARTS_WITH "${prefix}"` : `${field} IS NOT NULL`));
  return `(${[...(whole.length > 0 ? [`${field} IN (${whole.join(', ')})`] : []), ...partial].join(' OR ')})`;
}

/** On PostgreSQL the attributes are `jsonb`, which refuses NUL and half a surrogate pair: the run would never be listed. */
export function keywordOf(value: string): string {
  return value.replace(/[\p{Cc}\p{Cs}]/gu, '\uFFFD');
}

const SUMMARY_CHARS = 90;

/** The Web UI reads a summary as one line of Markdown, of at most 400 bytes. */
export function plainSummary(text: string): string {
  const line = [...text.slice(0, 1000).replace(/[\s\p{Cc}\p{Cs}]+/gu, ' ')].slice(0, SUMMARY_CHARS).join('');
  return line.replace(/[\\`*_[\]<>]/g, '\\$&');
}
