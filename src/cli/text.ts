import { formatDuration } from '../core/duration.js';
import type { Json } from '../core/json.js';
import { inSingleQuotes } from '../core/text.js';
import { inert, inertJson } from '../platform/inert-text.js';

const WIDE =
  /[\p{Emoji_Presentation}\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}]/u;

/** Inert text on one line, at most `columns` wide. */
export function oneLine(text: string, columns = 200): string {
  return clipToWidth(
    inert(
      text
        .slice(0, columns * 8)
        .replace(/\s+/g, ' ')
        .trim(),
    ),
    columns,
  );
}

export function width(text: string): number {
  let total = 0;
  for (const char of text) total += WIDE.test(char) ? 2 : 1;
  return total;
}

export function clipToWidth(text: string, columns: number): string {
  if (width(text) <= columns) return text;
  let kept = '';
  let used = 0;
  for (const char of text) {
    used += width(char);
    if (used >= columns) break;
    kept += char;
  }
  return columns > 0 ? `${kept}…` : '';
}

export function pad(text: string, columns: number): string {
  return text + ' '.repeat(Math.max(0, columns - width(text)));
}

export function indent(text: string, prefix = '  '): string {
  return text.replace(/^(?=.)/gm, prefix);
}

/** Text as it is, any other value as JSON. */
export function valueText(value: Json, spaces?: number): string {
  return typeof value === 'string' ? value : inertJson(value, spaces);
}

export function shellQuote(word: string): string {
  return /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(word) ? word : `'${inSingleQuotes(word)}'`;
}

/** Rows as aligned columns. */
export function table(rows: string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, width(row[column] ?? '')), 0),
  );
  return rows
    .map((row) =>
      row
        .map((cell, column) => pad(cell, widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

/** A span of time to the precision that a person wants: `0.3s`, `12s`, `4m10s`, `2h5m`, `6d23h`. */
export function roughly(ms: number): string {
  if (ms < 9950) return `${(Math.max(0, ms) / 1000).toFixed(1)}s`;
  const unitMs = ms < 3_600_000 ? 1000 : ms < 86_400_000 ? 60_000 : 3_600_000;
  return formatDuration(Math.round(ms / unitMs) * unitMs);
}

export function plural(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

/** ` by NAME`, to follow a verb, or nothing where nobody was named. */
export function byWhom(name: string | null | undefined): string {
  return name ? ` by ${name}` : '';
}
