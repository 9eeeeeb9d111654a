import { readJson, writeJson } from '../core/json-text.js';
import type { Json } from '../core/json.js';
import { errorMessage } from '../core/text.js';

export function dollars(usd: number | null): string {
  if (usd === null) return 'unpriced';
  return `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

export function span(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 10_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 90_000) return `${Math.round(ms / 1000)} s`;
  if (ms < 5_400_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`;
}

export function took(
  { startedAt, endedAt }: { startedAt: string | null; endedAt: string | null },
  nowMs = Date.now(),
): string {
  return startedAt === null ? '' : span((endedAt ? Date.parse(endedAt) : nowMs) - Date.parse(startedAt));
}

export function words(name: string): string {
  return name.replaceAll('_', ' ');
}

export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : writeJson(value, 2);
}

/** Spells out the characters that could hide or reorder what a person is about to approve. */
export function visible(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, spelled);
}

/** The same for a name, in which a line break could pass for a second name. */
export function oneLine(name: string): string {
  return visible(name).replace(/[\n\t]/g, spelled);
}

function spelled(character: string): string {
  return `‹U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}›`;
}

/** A command's output without its colour codes and carriage returns. */
export function plain(text: string): string {
  return text
    .replace(/\p{Cc}\[[\d;]*[mK]/gu, (code) => (code[0] === '\x1b' ? '' : code))
    .replace(/\r\n?/g, '\n');
}

export function parseJson(what: string, text: string): Json {
  try {
    return readJson(text);
  } catch (error) {
    throw new Error(`${what} is not valid JSON: ${errorMessage(error)}`, { cause: error });
  }
}
