import { z } from 'zod';
import { type StartRequest, startRequestSchema } from './requests.js';

/** Stands beside the definition in what Temporal keeps of a schedule. */
export const SCHEDULE_VERSION = 1;

const OVERLAPS = ['skip', 'buffer_one', 'buffer_all', 'cancel_other', 'allow_all'] as const;

export const scheduleIdSchema = z
  .string()
  .regex(
    /^\w[\w.-]{0,99}$/,
    'a schedule id is 1 to 100 letters, digits, "_", "." and "-", not starting with the last two',
  );

/** What makes two schedules the same. It is the argument of each firing. */
export const scheduleDefinitionSchema = z.strictObject({
  id: scheduleIdSchema,
  cron: z
    .string()
    .trim()
    .min(1)
    .max(200)
    .describe('Five fields, or a word such as `@daily` or `@every 90m`.'),
  timeZone: z.string().min(1).max(100).default('UTC').describe('An IANA name, such as Europe/Paris.'),
  overlap: z.enum(OVERLAPS).default('skip').describe('What happens when the last run has not ended.'),
  run: startRequestSchema
    .omit({ id: true, planFile: true, follows: true })
    .describe('What to start, as for `POST /v1/runs`.'),
});

/** The body of `POST /v1/schedules`. */
export const scheduleRequestSchema = scheduleDefinitionSchema.extend({ paused: z.boolean().optional() });

/** A firing keeps this in its memo. */
export const firingStateSchema = z.object({
  status: z.enum(['starting', 'refused', 'running', 'completed', 'failed', 'cancelled', 'unknown']),
  error: z.string().nullable().describe('Why the start was refused.'),
});

const firingSchema = firingStateSchema.extend({ at: z.string(), run: z.string() });

export const scheduleViewSchema = z.object({
  ...scheduleDefinitionSchema.shape,
  paused: z.boolean(),
  nextTimes: z.array(z.string()).describe('The coming times, in UTC. Empty while paused.'),
  recent: z.array(firingSchema).describe('The latest firings, newest first. A list gives only one.'),
  skipped: z.int().describe('Times left out because a run had not ended.'),
  missed: z.int().describe('Times left out because Temporal was not running.'),
});

export const triggeredSchema = z.object({
  outcome: z.enum(['fired', 'skipped', 'queued']),
  firing: firingSchema.nullable(),
});

export type ScheduleDefinition = z.infer<typeof scheduleDefinitionSchema>;
export type ScheduleRequest = z.input<typeof scheduleRequestSchema>;
export type ScheduleView = z.infer<typeof scheduleViewSchema>;
export type FiringState = z.infer<typeof firingStateSchema>;
export type Firing = z.infer<typeof firingSchema>;
export type Triggered = z.infer<typeof triggeredSchema>;

/** What a firing's workflow asks of a worker. */
export interface ScheduleActivities {
  startScheduledRun: (request: StartRequest) => Promise<void>;
  awaitScheduledRun: (id: string) => Promise<FiringState['status']>;
  cancelScheduledRun: (id: string) => Promise<void>;
}
