import { z } from 'zod';
import { parseDuration } from '../duration.js';
import { durationSchema, problemSchema } from '../plan/schema.js';
import type { RunInput } from '../run/history.js';
import type { Subscription } from '../run/webhook-batch.js';
import { type StartRequest, startRequestSchema } from './requests.js';

/** Stands beside the definition in what Temporal keeps of a schedule. */
export const SCHEDULE_VERSION = 1;

/** Temporal takes any shorter window for this one. */
const SHORTEST_CATCH_UP_MS = 10_000;

const OVERLAPS = ['skip', 'buffer_one', 'buffer_all', 'cancel_other', 'allow_all'] as const;

export const scheduleIdSchema = z
  .string()
  .regex(
    /^\w[\w.-]{0,99}$/,
    'a schedule id is 1 to 100 letters, digits, "_", "." and "-", not starting with the last two',
  );

const settingsSchema = z.strictObject({
  cron: z
    .string()
    .trim()
    .min(1)
    .max(200)
    .describe('Five fields, or a word such as `@daily` or `@every 90m`.'),
  timeZone: z.string().min(1).max(100).describe('An IANA name, such as Europe/Paris.'),
  overlap: z.enum(OVERLAPS).describe('What happens when the last run has not ended.'),
  catchUp: durationSchema
    .refine((text) => (parseDuration(text) ?? Infinity) >= SHORTEST_CATCH_UP_MS, 'expected at least 10s')
    .describe('How late a time may still fire, after Temporal was down.'),
  run: startRequestSchema
    .omit({ id: true, planFile: true, follows: true })
    .describe('What to start, as for `POST /v1/runs`.'),
});

/** What makes two schedules the same. It is the argument of each firing. */
export const scheduleDefinitionSchema = z.strictObject({
  id: scheduleIdSchema,
  ...settingsSchema.shape,
  timeZone: settingsSchema.shape.timeZone.default('UTC'),
  overlap: settingsSchema.shape.overlap.default('skip'),
  // Temporal's own default is a year, which after a long stop would start every run that was missed.
  catchUp: settingsSchema.shape.catchUp.default('10m'),
});

/** The body of `PATCH /v1/schedules/:id`. A `run` replaces the whole of the old one. */
export const scheduleChangeSchema = settingsSchema.partial();

/** The body of `POST /v1/schedules`. */
export const scheduleRequestSchema = scheduleDefinitionSchema.extend({ paused: z.boolean().optional() });

/** A firing keeps this in its memo. */
export const firingStateSchema = z.object({
  status: z
    .enum(['starting', 'refused', 'running', 'completed', 'failed', 'cancelled', 'unknown', 'repeated_hour'])
    .describe('`repeated_hour` started no run: a clock change made its time come twice.'),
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
  warnings: z.array(problemSchema).describe('Times that a clock change in the next year leaves out.'),
});

export const triggeredSchema = z.object({
  outcome: z.enum(['fired', 'skipped', 'queued']),
  firing: firingSchema.nullable(),
});

export type ScheduleDefinition = z.infer<typeof scheduleDefinitionSchema>;
export type ScheduleRequest = z.input<typeof scheduleRequestSchema>;
export type ScheduleChange = z.infer<typeof scheduleChangeSchema>;
export type ScheduleView = z.infer<typeof scheduleViewSchema>;
export type FiringState = z.infer<typeof firingStateSchema>;
export type Firing = z.infer<typeof firingSchema>;
export type Triggered = z.infer<typeof triggeredSchema>;

/** A run that is ready for a firing to start, with all that Temporal is to show of it. */
export interface RunToStart {
  input: RunInput;
  options: {
    taskQueue: string;
    memo: Record<string, unknown>;
    typedSearchAttributes: { key: { name: string; type: 'KEYWORD' }; value: string }[];
    staticSummary: string;
  };
}

/** `repeated_hour`: a clock change has made this time come twice. `started`: the run is there already. */
export type PreparedFiring = RunToStart | 'repeated_hour' | 'started';

/** What a firing's workflow asks of a worker. */
export interface ScheduleActivities {
  prepareScheduledRun: (request: StartRequest, timeZone: string) => Promise<PreparedFiring>;
  recordScheduledRun: (id: string) => Promise<void>;
  listWebhooks: () => Promise<Subscription[]>;
  /** Only for a firing that 0.1.0 began. */
  startScheduledRun: (request: StartRequest) => Promise<void>;
  /** Only for a run that is not the firing's child. */
  awaitScheduledRun: (id: string) => Promise<FiringState['status']>;
  cancelScheduledRun: (id: string) => Promise<void>;
}
