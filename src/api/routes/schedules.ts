import { z } from 'zod';
import {
  scheduleChangeSchema,
  scheduleIdSchema,
  scheduleRequestSchema,
  scheduleViewSchema,
  triggeredSchema,
} from '../../core/api/schedule.js';
import type { Caller } from '../access/keyring.js';
import { authoriseStart, type StandingOf } from '../access/runner.js';
import type { App } from '../app.js';
import type { Schedules } from '../schedules/schedules.js';
import { pageOf, pageQuery, problems } from './schemas.js';

const params = z.object({ id: scheduleIdSchema });
const response = { 200: scheduleViewSchema, ...problems };

export function scheduleRoutes(app: App, schedules: Schedules, standingOf: StandingOf): void {
  /** Whoever could not start a schedule's run may not change the schedule either. */
  const authorise = async (caller: Caller, id: string): Promise<void> =>
    authoriseStart(standingOf, caller, (await schedules.definition(id)).run);

  app.post(
    '/v1/schedules',
    {
      schema: {
        operationId: 'createSchedule',
        summary: 'Start a run at set times',
        description: '201 for a new schedule, 200 for a repeat, 409 for the same id with other settings.',
        body: scheduleRequestSchema,
        response: { ...response, 201: scheduleViewSchema },
      },
    },
    async ({ body: { paused = false, ...definition }, caller }, reply) => {
      await authoriseStart(standingOf, caller, definition.run);
      const { schedule, created } = await schedules.create(definition, paused);
      return reply
        .code(created ? 201 : 200)
        .header('location', `/v1/schedules/${schedule.id}`)
        .send(schedule);
    },
  );

  app.get(
    '/v1/schedules',
    {
      schema: {
        operationId: 'listSchedules',
        summary: 'List schedules',
        querystring: pageQuery,
        response: { 200: pageOf(scheduleViewSchema), ...problems },
      },
    },
    ({ query }) => schedules.list(query),
  );

  app.get(
    '/v1/schedules/:id',
    {
      schema: {
        operationId: 'getSchedule',
        summary: 'Read a schedule and its latest firings',
        params,
        response,
      },
    },
    ({ params: { id } }) => schedules.get(id),
  );

  app.patch(
    '/v1/schedules/:id',
    {
      schema: {
        operationId: 'updateSchedule',
        summary: 'Change a schedule in place',
        description: 'What is left out stays, as do its firings and its pause. `run` is replaced as a whole.',
        params,
        body: scheduleChangeSchema,
        response,
      },
    },
    async ({ params: { id }, body, caller }) => {
      await authorise(caller, id);
      if (body.run) await authoriseStart(standingOf, caller, body.run);
      return schedules.update(id, body);
    },
  );

  for (const [verb, summary] of Object.entries({ pause: 'Pause a schedule', resume: 'Resume a schedule' })) {
    app.post(
      `/v1/schedules/:id/${verb}`,
      { schema: { operationId: `${verb}Schedule`, summary, params, response } },
      async ({ params: { id }, caller }) => {
        await authorise(caller, id);
        return schedules.setPaused(id, verb === 'pause', caller.name);
      },
    );
  }

  app.post(
    '/v1/schedules/:id/trigger',
    {
      schema: {
        operationId: 'triggerSchedule',
        summary: 'Fire a schedule now, under its overlap policy',
        params,
        response: { 200: triggeredSchema, ...problems },
      },
    },
    async ({ params: { id }, caller }) => {
      await authorise(caller, id);
      return schedules.trigger(id);
    },
  );

  app.delete(
    '/v1/schedules/:id',
    {
      schema: {
        operationId: 'deleteSchedule',
        summary: 'Remove a schedule; its runs go on',
        params,
        response: { 200: params, ...problems },
      },
    },
    async ({ params: { id }, caller }) => {
      await authorise(caller, id);
      await schedules.remove(id);
      return { id };
    },
  );
}
