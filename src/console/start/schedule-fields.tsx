import type { ReactNode } from 'react';
import type { ScheduleRequest, ScheduleView } from '../../core/api/schedule.js';
import type { Draft } from '../data/drafts.js';

export const OVERLAPS: [ScheduleView['overlap'], string][] = [
  ['skip', 'Skip this time'],
  ['buffer_one', 'Start one more afterwards'],
  ['buffer_all', 'Start each one afterwards'],
  ['cancel_other', 'Cancel it, and start anew'],
  ['allow_all', 'Start beside it'],
];

const OWN_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function ScheduleFields({ draft }: { draft: Draft }): ReactNode {
  return (
    <>
      <div className="pair">
        <label>
          Name
          <input {...draft.field('name')} required placeholder="nightly" />
          <small>Letters, digits, dots and dashes</small>
        </label>
        <label>
          When
          <input {...draft.field('cron')} required className="mono" placeholder="0 9 * * MON-FRI" />
          <small>Cron's five fields, @daily, or @every 90m</small>
        </label>
      </div>
      <div className="pair">
        <label>
          Time zone
          <input {...draft.field('timeZone', OWN_ZONE)} required />
        </label>
        <label>
          If the last run has not ended
          <select {...draft.field('overlap')}>
            {OVERLAPS.map(([value, text]) => (
              <option key={value} value={value}>
                {text}
              </option>
            ))}
          </select>
        </label>
      </div>
    </>
  );
}

export function scheduleOf(draft: Draft): Omit<ScheduleRequest, 'run'> {
  return {
    id: draft.read('name').trim(),
    cron: draft.read('cron'),
    timeZone: draft.read('timeZone', OWN_ZONE).trim(),
    overlap: OVERLAPS.find(([value]) => value === draft.read('overlap'))?.[0],
  };
}
