// The settings of a step that may hold references. One rule judges them as written, and again once they are filled in.
import { A_DURATION, parseDuration } from '../duration.js';
import { parseTemplate } from './references.js';
import type { Step } from './schema.js';

export const SETTINGS = ['timeout', 'backoff', 'every', 'duration', 'time', 'event'] as const;
export type Setting = (typeof SETTINGS)[number];
export type Settings = Partial<Record<Setting, string>>;

export const EVENT_NAME = /^[\w.:-]{1,200}$/;
export const AN_EVENT_NAME = 'expected a name of up to 200 letters, digits, _, -, . and :';
const TIME = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)$/i;

/** Undefined for anything but ISO 8601 with a zone: a worker's own zone must not decide. */
export function parseTime(text: string): number | undefined {
  const [, day = '', time, zone = ''] = TIME.exec(text) ?? [];
  const atMs = Date.parse(`${day}T${time}${zone.toUpperCase().replace(/(\d\d)(\d\d)/, '$1:$2')}`);
  // Date takes 30 February for a day in March.
  return Number.isNaN(atMs) || !new Date(day).toISOString().startsWith(day) ? undefined : atMs;
}

export function faultOfSetting(setting: Setting, text: string): string | undefined {
  if (setting === 'event') return EVENT_NAME.test(text) ? undefined : AN_EVENT_NAME;
  if (setting !== 'time') return parseDuration(text) === undefined ? A_DURATION : undefined;
  return parseTime(text) === undefined
    ? 'expected a date and a time with a zone, such as 2027-01-31T09:00:00Z or 2027-01-31T09:00:00+01:00'
    : undefined;
}

export function hasReference(text: string): boolean {
  return parseTemplate(text).some((part) => typeof part !== 'string');
}

/** Those of a step's settings that must be filled in, if there are any. */
export function unfilledSettings(def: Step & Settings): Settings | undefined {
  const unfilled = SETTINGS.filter((setting) => hasReference(def[setting] ?? ''));
  return unfilled.length > 0
    ? Object.fromEntries(unfilled.map((setting) => [setting, def[setting]]))
    : undefined;
}
