// What a run or a step waits for, in the words that the CLI, the console and Temporal's Web UI share.
import type { Queued } from './concurrency.js';
import type { RunView, StepView } from './schema.js';

export type Sleep = NonNullable<StepView['sleep']>;
export type Sleeping = NonNullable<RunView['sleeping']>;

/** What a run that has not ended is at. */
export function stageOf({
  queued,
  sleeping,
  phase,
}: Pick<RunView, 'queued' | 'sleeping'> & { phase: string }): string {
  return queued ? 'queued' : sleeping ? 'sleeping' : phase;
}

/** In words that follow "waits for". */
export function describeQueued({ key, holders, place }: Queued): string {
  const held = holders.length > 0 ? `, held by ${holders.join(', ')}` : '';
  return `the key "${key}"${held} (place ${place} in the queue)`;
}

/** In words that follow "waits for". The date is left out if it is that of `now`. */
export function describeSleep({ before, until, event }: Sleep, now = ''): string {
  const isToday = until.slice(0, 10) === now.slice(0, 10);
  const time = `${until.slice(isToday ? 11 : 0, 19).replace('T', ' ')} UTC`;
  if (event !== undefined) return `the event ${event}, until ${time}`;
  return before === 'wait' ? time : `its next ${before === 'repeat' ? 'round' : 'try'}, at ${time}`;
}

/** Such as `soak waits for 09:30:00 UTC, and 2 other steps sleep`. */
export function describeSleeping(sleeping: Sleeping, now?: string): string {
  const { step, others } = sleeping;
  const rest = others === 1 ? '1 other step sleeps' : `${others} other steps sleep`;
  return `${step} waits for ${describeSleep(sleeping, now)}${others > 0 ? `, and ${rest}` : ''}`;
}

/** Of sleepers in the order of their waking, the one that speaks for the run. An event needs somebody to send it. */
export function foremost<T extends { event?: string }>(sleepers: T[]): T | undefined {
  return sleepers.find(({ event }) => event !== undefined) ?? sleepers[0];
}
