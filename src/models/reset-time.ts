import { parseDuration } from '../core/duration.js';
import { parseRetryAfter } from '../core/retry-after.js';

/** The parts of an error reply that may say when to come back. */
interface ResetClues {
  headers: Headers;
  /** The error's message. */
  text: string;
  /** The error's other fields, by their names in lower case. */
  fields: Map<string, string>;
}

/** A count of seconds that is this large is a date, and so is a thousand times that in milliseconds. */
const EPOCH_SECONDS = 1e9;

/** How long the provider says that its limit lasts, if it says. The most exact of its ways comes first. */
export function resetsInMs({ headers, text, fields }: ResetClues, nowMs: number): number | undefined {
  const exactMs = Number(headers.get('retry-after-ms'));
  if (exactMs > 0) return Math.ceil(exactMs);
  // Google's field, that of proxies for a subscription, and OpenRouter's copy of its header.
  const field = ['retrydelay', 'resets_in_seconds', 'resets_at', 'x-ratelimit-reset']
    .map((name) => fields.get(name))
    .find(Boolean);
  return (
    parseRetryAfter(headers.get('retry-after'), nowMs) ??
    timeLeft(field, nowMs) ??
    timeLeft(timeInText(text), nowMs) ??
    emptyBucketsRefill(headers, nowMs)
  );
}

/** As OpenAI, Azure and Anthropic word it. */
function timeInText(text: string): string | undefined {
  const [, day, time] = /regain access on (\d{4}-\d\d-\d\d) at (\d\d:\d\d) UTC/.exec(text) ?? [];
  if (day && time) return `${day}T${time}Z`;
  return (/(?:try again|retry) in ([\d.dhms]+[dhms])\b/i.exec(text) ??
    /(?:try again|retry) (?:in|after) (\d+) seconds?/i.exec(text))?.[1];
}

/** Each bucket has a `remaining` header and a `reset` one, as `x-ratelimit-reset-tokens` or `anthropic-ratelimit-tokens-reset`. */
function emptyBucketsRefill(headers: Headers, nowMs: number): number | undefined {
  const waits = [...headers]
    .filter(([name, value]) => /ratelimit.*remaining/.test(name) && value === '0')
    .flatMap(([name]) => timeLeft(headers.get(name.replace('remaining', 'reset')), nowMs) ?? []);
  return waits.length > 0 ? Math.max(...waits) : undefined;
}

/** Reads `6m30s`, a count of seconds, a Unix time in seconds or milliseconds, or an ISO 8601 date. */
function timeLeft(written: string | null | undefined, nowMs: number): number | undefined {
  if (!written) return undefined;
  const until = (atMs: number): number => Math.max(0, Math.ceil(atMs - nowMs));
  if (/^\d+(\.\d+)?$/.test(written)) {
    const count = Number(written);
    if (count < EPOCH_SECONDS) return Math.ceil(count * 1000);
    return until(count < EPOCH_SECONDS * 1000 ? count * 1000 : count);
  }
  const atMs = /^\d{4}-/.test(written) ? Date.parse(written) : NaN;
  return Number.isNaN(atMs) ? parseDuration(written) : until(atMs);
}
