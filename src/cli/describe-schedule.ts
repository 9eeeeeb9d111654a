import type { Firing, ScheduleView } from '../core/api/schedule.js';
import { indent, oneLine, plural, table, valueText } from './text.js';

export function scheduleTable(schedules: ScheduleView[]): string {
  const rows = schedules.map(({ id, cron, timeZone, paused, nextTimes: [next], recent: [last], run }) => [
    id,
    oneLine(cron),
    timeZone,
    paused ? 'paused' : next ? localTime(next, timeZone) : 'never',
    last?.status ?? '-',
    oneLine(subject(run), 50),
  ]);
  return table([['SCHEDULE', 'CRON', 'ZONE', 'NEXT', 'LAST', 'RUNS'], ...rows]);
}

export function describeSchedule(schedule: ScheduleView): string {
  const { id, cron, timeZone, overlap, catchUp, paused, nextTimes, recent, skipped, missed, run } = schedule;
  const inputs = Object.entries(run.inputs ?? {}).map(([name, value]) => `${name}=${valueText(value)}`);
  const facts: [string, string | false][] = [
    ['Runs', oneLine(subject(run))],
    ['Inputs', oneLine(inputs.join(' '))],
    ['Files', oneLine(fileSettings(run))],
    ['When', `${oneLine(cron)} (${timeZone})`],
    ['Overlap', overlap],
    ['Catch-up', catchUp],
    [
      'Next',
      nextTimes
        .slice(0, 3)
        .map((time) => localTime(time, timeZone))
        .join(', '),
    ],
    ['Skipped', skipped > 0 && `${plural(skipped, 'time')}, as a run had not ended`],
    ['Missed', missed > 0 && `${plural(missed, 'time')}, as Temporal was not running`],
  ];
  const lines = [
    `Schedule ${id}: ${paused ? 'paused' : 'active'}`,
    indent(table(facts.flatMap(([name, value]) => (value ? [[name, value]] : [])))),
  ];
  if (recent.length > 0)
    lines.push('Latest firings:', indent(table(recent.map((each) => firingRow(each, timeZone)))));
  return lines.join('\n');
}

function firingRow({ at, status, run, error }: Firing, timeZone: string): string[] {
  if (status === 'repeated_hour')
    return [localTime(at, timeZone), 'left out', 'a repeat, as the clock was set back'];
  return [localTime(at, timeZone), status, error === null ? run : oneLine(error, 500)];
}

function fileSettings({ isolate, apply, protect, snapshots }: ScheduleView['run']): string {
  return Object.entries({ isolate, apply, protect, snapshots })
    .flatMap(([name, value]) => (value === undefined ? [] : [`${name}=${valueText(value)}`]))
    .join(' ');
}

function subject({ flow, goal, plan }: ScheduleView['run']): string {
  if (flow !== undefined) return `flow ${flow}`;
  return goal ?? `a copy of ${valueText(plan?.name ?? 'a plan')}`;
}

/** Swedish writes times in the order of ISO 8601. */
function localTime(time: string, timeZone: string): string {
  return new Date(time).toLocaleString('sv', { timeZone });
}
