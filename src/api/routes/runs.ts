import { z } from 'zod';
import { invalid } from '../../core/api/request-error.js';
import {
  pruneRequestSchema,
  retryBodySchema,
  runIdSchema,
  runSettingsSchema,
  startRequestSchema,
} from '../../core/api/requests.js';
import { durationMs } from '../../core/duration.js';
import { LIMITS, LONGEST_TIMER_MS } from '../../core/limits.js';
import { durationSchema, jsonSchema } from '../../core/plan/schema.js';
import { AN_EVENT_NAME, EVENT_NAME } from '../../core/plan/settings.js';
import { retryPreviewSchema } from '../../core/view/retry-preview.js';
import { runSummarySchema, runViewSchema } from '../../core/view/schema.js';
import { authoriseFollowUp, authoriseRetry, authoriseStart, type StandingOf } from '../access/runner.js';
import { type App, whileConnected } from '../app.js';
import type { Runs } from '../runs/contract.js';
import {
  listQuery,
  pageOf,
  problems,
  prunedSchema,
  runParams,
  sentSchema,
  startedRunSchema,
} from './schemas.js';

const eventIdSchema = z
  .string()
  .min(1)
  .max(LIMITS.eventIdChars)
  .optional()
  .describe('An event with the same name and id counts once.');

export function runRoutes(app: App, runs: Runs, standingOf: StandingOf): void {
  app.post(
    '/v1/runs',
    {
      schema: {
        operationId: 'startRun',
        summary: 'Start a run from a goal, a registered flow or a plan',
        description:
          '201 for a new run, 200 for a repeat of the same id and request, 409 for the same id with another request.',
        headers: z.looseObject({ 'idempotency-key': runIdSchema.optional().describe("The run's id.") }),
        body: startRequestSchema,
        response: { 200: startedRunSchema, 201: startedRunSchema, ...problems },
      },
    },
    async ({ body, headers, caller }, reply) => {
      await authoriseStart(standingOf, caller, body);
      await authoriseFollowUp(runs, caller, body);
      const id = idOf('run', body.id, headers['idempotency-key']);
      const { run, created } = await runs.start(id === undefined ? body : { ...body, id }, caller.name);
      return reply
        .code(created ? 201 : 200)
        .header('location', `/v1/runs/${encodeURIComponent(run.id)}`)
        .send({ ...run, warnings: run.warnings ?? [] });
    },
  );

  app.get(
    '/v1/runs',
    {
      schema: {
        operationId: 'listRuns',
        summary: 'List runs',
        description: '`since` and `until` go by when a run started.',
        querystring: listQuery,
        response: { 200: pageOf(runSummarySchema), ...problems },
      },
    },
    ({ query }) => runs.list(query),
  );

  app.get(
    '/v1/runs/:id',
    {
      schema: {
        operationId: 'getRun',
        summary: 'Read a run',
        params: runParams,
        querystring: z.strictObject({
          wait: durationSchema
            .optional()
            .describe('Holds the answer, at most this long, until the run waits or ends.'),
        }),
        response: { 200: runViewSchema, ...problems },
      },
    },
    ({ params, query }, reply) => {
      const waitMs =
        query.wait === undefined ? undefined : Math.min(durationMs(query.wait), LONGEST_TIMER_MS);
      return runs.get(params.id, { waitMs, signal: whileConnected(reply) });
    },
  );

  app.get(
    '/v1/runs/:id/inputs',
    {
      schema: {
        operationId: 'getRunInputs',
        summary: "Read a run's whole inputs",
        params: runParams,
        response: { 200: runViewSchema.shape.inputs, ...problems },
      },
    },
    ({ params }) => runs.inputs(params.id),
  );

  app.get(
    '/v1/runs/:id/settings',
    {
      schema: {
        operationId: 'getRunSettings',
        summary: "Read the settings that a run's request gave",
        params: runParams,
        response: { 200: runSettingsSchema.nullable().describe('Null for a run of 0.1.0.'), ...problems },
      },
    },
    ({ params }) => runs.settings(params.id),
  );

  app.post(
    '/v1/runs/:id/cancel',
    {
      schema: {
        operationId: 'cancelRun',
        summary: 'Stop a run and undo its effects',
        params: runParams,
        response: { 200: runViewSchema, ...problems },
      },
    },
    ({ params, caller }) => runs.cancel(params.id, caller.name),
  );

  app.post(
    '/v1/runs/:id/signals/:name',
    {
      config: { emptyBody: null },
      schema: {
        operationId: 'sendEvent',
        summary: 'Send an event to a run, for a wait step',
        description:
          "The body is the event's data, and none is null. 200 if applied or a repeat, 202 if no worker has taken it up yet, 409 if the run has ended or keeps too many events.",
        params: runParams.extend({ name: z.string().regex(EVENT_NAME, AN_EVENT_NAME) }),
        headers: z.looseObject({ 'idempotency-key': eventIdSchema }),
        querystring: z.strictObject({ id: eventIdSchema }),
        body: jsonSchema,
        response: { 200: sentSchema, 202: sentSchema, ...problems },
      },
    },
    async ({ params, query, headers, body, caller }, reply) => {
      const id = idOf('event', query.id, headers['idempotency-key']);
      const sent = await runs.send(params.id, { name: params.name, data: body, id }, caller.name);
      return reply.code(sent.applied ? 200 : 202).send(sent);
    },
  );

  app.post(
    '/v1/runs/:id/retry',
    {
      schema: {
        operationId: 'retryRun',
        summary: 'Go on from a run that has ended, keeping its finished steps',
        description: 'Answers with the run, or with `dryRun` with what the retry would do.',
        params: runParams,
        body: retryBodySchema,
        response: { 200: z.union([runViewSchema, retryPreviewSchema]), ...problems },
      },
    },
    async ({ params: { id }, body: { dryRun, ...request }, caller }) => {
      await authoriseRetry(runs, caller, id, request);
      return dryRun ? runs.previewRetry(id, request) : runs.retry(id, request, caller.name);
    },
  );

  app.post(
    '/v1/prune',
    {
      schema: {
        operationId: 'pruneRuns',
        summary: 'Remove old runs that have ended',
        body: pruneRequestSchema,
        response: { 200: prunedSchema, ...problems },
      },
    },
    ({ body }) => runs.prune(body),
  );
}

function idOf(what: string, id: string | undefined, key: string | undefined): string | undefined {
  if (key === undefined || id === undefined || key === id) return id ?? key;
  const message = `it differs from the Idempotency-Key header; both name the ${what}, so send only one`;
  throw invalid('The request is not valid', [{ code: 'invalid_value', path: 'id', message }]);
}
