const UNITS_MS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 } as const;
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;
const LONGEST_MS = 3650 * UNITS_MS.d;

export const A_DURATION = 'expected a duration such as 500ms, 90s, 5m, 2h, 7d or 1h30m';
export const DURATION_PATTERN = /^(?:\d+(?:\.\d+)?(?:ms|s|m|h|d))+$/;

/** Reads `500ms`, `90s` or `1h30m`. Undefined for anything else, for zero and for more than ten years. */
export function parseDuration(text: string): number | undefined {
  if (!DURATION_PATTERN.test(text)) return undefined;
  const units: Record<string, number> = UNITS_MS;
  let total = 0;
  for (const [, amount, unit = ''] of text.matchAll(PART)) total += Number(amount) * (units[unit] ?? 0);
  const rounded = Math.round(total);
  return rounded > 0 && rounded <= LONGEST_MS ? rounded : undefined;
}

/** For a duration that a schema has already accepted. */
export function durationMs(text: string): number {
  const parsed = parseDuration(text);
  if (parsed === undefined) throw new Error(`"${text}" is not a duration`);
  return parsed;
}

/** The inverse of `parseDuration`. */
export function formatDuration(ms: number): string {
  let rest = Math.round(ms);
  let text = '';
  for (const [unit, size] of Object.entries(UNITS_MS)) {
    if (rest >= size) text += `${Math.floor(rest / size)}${unit}`;
    rest %= size;
  }
  return text || '0s';
}
