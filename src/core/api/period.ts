import { z } from 'zod';
import { parseDuration } from '../duration.js';
import { invalid } from './request-error.js';

const TIME_FORMS =
  'a date such as 2030-01-31, a time with its zone such as 2030-01-31T12:00:00Z, or how long ago, such as 7d';

const instantSchema = z.union([
  z.iso.date(),
  z.iso.datetime({ offset: true }),
  z.iso.datetime({ offset: true, precision: -1 }),
]);

/** In epoch milliseconds. A date means its start in UTC. Undefined for what is none of `TIME_FORMS`. */
export function parseTime(text: string, nowMs: number): number | undefined {
  const agoMs = parseDuration(text);
  if (agoMs !== undefined) return nowMs - agoMs;
  // A "+" that was typed into a URL arrives as a space.
  const instant = text.replace(/ (?=\d\d:\d\d$)/, '+');
  return instantSchema.safeParse(instant).success ? Date.parse(instant) : undefined;
}

export const periodQuerySchema = z.strictObject({
  since: z.string().optional().describe(`From this moment on: ${TIME_FORMS}.`),
  until: z.string().optional().describe('Before this moment, in the same forms.'),
});

/** From `sinceMs`, up to but not including `untilMs`. An open end is infinite. */
export interface Period {
  sinceMs: number;
  untilMs: number;
}

/** Throws `invalid` for a time that cannot be read, and for a period that ends before it begins. */
export function readPeriod(query: z.infer<typeof periodQuerySchema>, nowMs: number): Period {
  const refuse = (path: string, message: string): never => {
    throw invalid('The request is not valid', [{ code: 'invalid_value', path, message }]);
  };
  const read = (path: 'since' | 'until', open: number): number => {
    const text = query[path];
    return text === undefined ? open : (parseTime(text, nowMs) ?? refuse(path, `expected ${TIME_FORMS}`));
  };
  const period = { sinceMs: read('since', -Infinity), untilMs: read('until', Infinity) };
  return period.untilMs < period.sinceMs ? refuse('until', 'it is earlier than "since"') : period;
}

export function isWithin({ sinceMs, untilMs }: Period, atMs: number): boolean {
  return sinceMs <= atMs && atMs < untilMs;
}
