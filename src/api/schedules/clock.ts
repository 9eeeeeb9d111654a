// Temporal matches a cron expression against the wall clock, so a clock change doubles some times and drops others.
import type { ScheduleDescription } from '@temporalio/client';
import type { Problem } from '../../core/plan/schema.js';

const MINUTE_MS = 60_000;
const HOUR_MS = 3_600_000;
const NEAR_MS = 4 * HOUR_MS;
const DAY_MS = 86_400_000;
/** No zone changes its clocks twice within this. */
const WEEK_MS = 7 * DAY_MS;
const WEEKS_AHEAD = 53;
/** After this many days, dates fall on the same days of the week again. */
const CYCLE_DAYS = 28 * 366;

type Field = 'minute' | 'hour' | 'dayOfMonth' | 'month' | 'dayOfWeek';
type Range = Partial<Record<'start' | 'end' | 'step', number | null>>;

/** A cron expression as Temporal has read it. `@every` has none. */
type Calendar = Partial<Record<Field, Range[] | null>> | undefined;

export function calendarOf({ raw }: ScheduleDescription): Calendar {
  return raw.schedule?.spec?.structuredCalendar?.[0];
}

export function neverComes(calendar: Calendar): boolean {
  for (let day = 0; day < CYCLE_DAYS; day++)
    if (!calendar || isDay(calendar, new Date(day * DAY_MS))) return false;
  return true;
}

/** By how much the clock is set back within a few hours of this moment, before or after. Mostly zero. */
export function setBackMs(timeZone: string, atMs: number): number {
  const offsetAt = offsetsOf(timeZone);
  return Math.max(0, offsetAt(atMs - NEAR_MS) - offsetAt(atMs + NEAR_MS));
}

/**
 * The earlier moment that a firing would repeat, because the clock is set back.
 * A schedule for every hour repeats nothing: it is meant to go on through the change.
 */
export function repeatedMoment(calendar: Calendar, timeZone: string, atMs: number): number | undefined {
  const backMs = setBackMs(timeZone, atMs);
  if (backMs === 0 || !calendar || !namesHours(calendar)) return undefined;
  const offsetAt = offsetsOf(timeZone);
  // From Greenwich eastwards, Temporal doubles the hour before the repeated one: in Paris, 01:30 fires again at 02:30.
  if (!has(calendar.hour, new Date(atMs + offsetAt(atMs)).getUTCHours())) return atMs - HOUR_MS;
  return offsetAt(atMs - backMs) === offsetAt(atMs) ? undefined : atMs - backMs;
}

/** A warning for each clock change of the coming year that jumps over a time of the schedule. */
export function skippedTimes(calendar: Calendar, timeZone: string, nowMs: number): Problem[] {
  if (!calendar || !namesHours(calendar)) return [];
  return [...gapsAfter(timeZone, nowMs)].flatMap((gap) => {
    const lost = gap.find(
      (wall) =>
        isDay(calendar, wall) &&
        has(calendar.hour, wall.getUTCHours()) &&
        has(calendar.minute, wall.getUTCMinutes()),
    );
    if (!lost) return [];
    const [day, time] = lost.toISOString().slice(0, 16).split('T');
    const message = `on ${day} the clocks in ${timeZone} jump over ${time}, so the schedule does not fire then; choose another hour, or UTC`;
    return [{ code: 'skipped_time', path: 'cron', message }];
  });
}

/** For each change that sets the clock forward, the minutes that it never shows, as if they were UTC. */
function* gapsAfter(timeZone: string, nowMs: number): Generator<Date[]> {
  const offsetAt = offsetsOf(timeZone);
  for (let week = 0; week < WEEKS_AHEAD; week++) {
    let early = nowMs + week * WEEK_MS;
    let late = early + WEEK_MS;
    const [before, after] = [offsetAt(early), offsetAt(late)];
    if (after <= before) continue;
    while (late - early > 1) {
      const middle = Math.floor((early + late) / 2);
      if (offsetAt(middle) === before) early = middle;
      else late = middle;
    }
    yield Array.from(
      { length: (after - before) / MINUTE_MS },
      (_, at) => new Date(late + before + at * MINUTE_MS),
    );
  }
}

/** How far a zone's clock is ahead of UTC at any moment, in milliseconds. */
function offsetsOf(timeZone: string): (atMs: number) => number {
  const format = new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' });
  return (atMs) => {
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d\d):(\d\d)/.exec(format.format(atMs)) ?? [];
    return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
  };
}

function namesHours({ hour }: NonNullable<Calendar>): boolean {
  return Array.from({ length: 24 }, (_, each) => has(hour, each)).includes(false);
}

/** Sunday is both 0 and 7. */
function isDay({ dayOfMonth, month, dayOfWeek }: NonNullable<Calendar>, wall: Date): boolean {
  const isWeekday = has(dayOfWeek, wall.getUTCDay()) || has(dayOfWeek, wall.getUTCDay() || 7);
  return isWeekday && has(dayOfMonth, wall.getUTCDate()) && has(month, wall.getUTCMonth() + 1);
}

function has(ranges: Range[] | null | undefined, value: number): boolean {
  return (ranges ?? []).some((range) => {
    const start = range.start ?? 0;
    return (
      value >= start && value <= Math.max(start, range.end ?? 0) && (value - start) % (range.step || 1) === 0
    );
  });
}
