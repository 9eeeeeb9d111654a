import {
  type Client,
  ScheduleAlreadyRunning,
  type ScheduleHandle,
  type ScheduleOptions,
  type ScheduleOverlapPolicy,
} from '@temporalio/client';
import { invalid, type RequestError } from '../../core/api/request-error.js';
import { DEFAULT_QUEUE } from '../../core/api/requests.js';
import { SCHEDULE_VERSION, type ScheduleDefinition } from '../../core/api/schedule.js';
import { durationMs } from '../../core/duration.js';
import { firingIdStem } from '../../core/firing-id.js';
import { GRPC, grpcCode, rootMessage } from '../runs/grpc.js';

export const FIRING_TYPE = 'scheduled';

export const POLICIES: Record<ScheduleDefinition['overlap'], ScheduleOverlapPolicy> = {
  skip: 'SKIP',
  buffer_one: 'BUFFER_ONE',
  buffer_all: 'BUFFER_ALL',
  cancel_other: 'CANCEL_OTHER',
  allow_all: 'ALLOW_ALL',
};

type Settings = Pick<ScheduleOptions, 'spec' | 'policies' | 'action'>;

/** False if the id is taken. */
export async function createSchedule(
  client: Client,
  definition: ScheduleDefinition,
  paused: boolean,
): Promise<boolean> {
  try {
    await save(definition, (settings) =>
      client.schedule.create({ ...settings, scheduleId: definition.id, state: { paused } }),
    );
    return true;
  } catch (error) {
    if (error instanceof ScheduleAlreadyRunning) return false;
    throw error;
  }
}

export function updateSchedule(handle: ScheduleHandle, definition: ScheduleDefinition): Promise<void> {
  return save(definition, (settings) => handle.update(({ state }) => ({ ...settings, state })));
}

/** Gives `write` the definition in Temporal's terms, and explains Temporal's refusal. */
async function save(
  definition: ScheduleDefinition,
  write: (settings: Settings) => Promise<unknown>,
): Promise<void> {
  const { id, cron, timeZone, overlap, catchUp, run } = definition;
  if (!isTimeZone(timeZone)) throw badZone(timeZone);
  if (/^(CRON_)?TZ=/.test(cron)) throw badCron(cron, 'the time zone is a setting of its own');
  // Temporal reads a sixth field as the year, where other programs put the seconds first.
  if (!cron.startsWith('@') && cron.replace(/#.*/s, '').trim().split(/\s+/).length !== 5)
    throw badCron(cron, 'it does not have five fields');
  try {
    await write({
      spec: { cronExpressions: [cron], timezone: timeZone },
      policies: { overlap: POLICIES[overlap], catchupWindow: durationMs(catchUp) },
      action: {
        type: 'startWorkflow',
        workflowType: FIRING_TYPE,
        workflowId: firingIdStem(id),
        taskQueue: run.queue ?? DEFAULT_QUEUE,
        args: [{ version: SCHEDULE_VERSION, ...definition }],
      },
    });
  } catch (error) {
    // The SDK turns Temporal's verdict on the times into a TypeError.
    if (error instanceof TypeError)
      throw /time zone/i.test(error.message) ? badZone(timeZone) : badCron(cron, error.message);
    if (grpcCode(error) === GRPC.invalidArgument) throw refusal('', rootMessage(error));
    throw error;
  }
}

export function badCron(cron: string, why: string): RequestError {
  const form = 'Write minute, hour, day of month, month and day of week, such as "30 6 * * MON-FRI"';
  return refusal('cron', `"${cron}" cannot be used: ${why}. ${form}`);
}

function badZone(zone: string): RequestError {
  return refusal(
    'timeZone',
    `there is no time zone "${zone}". Give an IANA name with its capitals, such as Europe/Paris or UTC`,
  );
}

function refusal(path: string, message: string): RequestError {
  return invalid('The schedule is not valid', [{ code: 'invalid_value', path, message }]);
}

function isTimeZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat('en', { timeZone });
    return true;
  } catch {
    return false;
  }
}
