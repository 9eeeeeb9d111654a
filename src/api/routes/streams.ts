import { pipeline } from 'node:stream/promises';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { commandsQuerySchema, stepCommandsSchema } from '../../core/api/commands.js';
import { writeJson } from '../../core/json-text.js';
import { isObject } from '../../core/json.js';
import { jsonSchema } from '../../core/plan/schema.js';
import { type RunEvent, runEventSchema } from '../../core/view/events.js';
import type { LogPiece } from '../../core/view/records.js';
import type { Printed } from '../../workspace/command/logs.js';
import { type App, whileConnected } from '../app.js';
import type { Runs } from '../runs/contract.js';
import { textPieces } from '../runs/run-logs.js';
import { problems, runParams, stepParams } from './schemas.js';

const CONTENT_TYPES = {
  text: 'text/plain; charset=utf-8',
  json: 'application/json; charset=utf-8',
  events: 'text/event-stream',
};

const eventNumber = z.coerce.number().int().nonnegative().optional();
const text = { 'text/plain': { schema: z.string() } };
const wholeOutput = {
  200: {
    description: 'Text as it is; any other value as JSON.',
    content: { ...text, 'application/json': { schema: jsonSchema } },
  },
  ...problems,
};

export function streamRoutes(app: App, runs: Runs): void {
  app.get(
    '/v1/runs/:id/events',
    {
      sse: 'manual',
      exposeHeadRoute: false,
      schema: {
        operationId: 'followRun',
        summary: "Follow a run's events",
        params: runParams,
        headers: z.looseObject({ 'last-event-id': eventNumber }),
        querystring: z.strictObject({
          after: eventNumber.describe('Like Last-Event-ID, which wins over it.'),
          logsAfter: eventNumber.describe(
            'Adds what commands print after that event, as messages named `log`.',
          ),
        }),
        response: {
          200: {
            description: "Server-sent events whose id is `seq`. The stream closes after the run's last one.",
            content: { 'text/event-stream': { schema: runEventSchema } },
          },
          ...problems,
        },
      },
    },
    async ({ params, headers, query }, reply) => {
      const signal = whileConnected(reply);
      // Once the stream has begun, it is too late for a 404.
      await runs.get(params.id, { signal });
      if (signal.aborted) return;
      reply.hijack();
      reply.sse.sendHeaders(200);
      reply.raw.flushHeaders();
      const after = headers['last-event-id'] ?? query.after ?? 0;
      const { logsAfter } = query;
      const news =
        logsAfter === undefined
          ? runs.events(params.id, after, signal)
          : runs.eventsWithLogs(params.id, { after, logsAfter, signal });
      await copy(messages(news), reply);
    },
  );

  app.get(
    '/v1/runs/:id/output',
    {
      schema: {
        operationId: 'getRunOutput',
        summary: "Read a run's whole output",
        params: runParams,
        response: wholeOutput,
      },
    },
    async ({ params }, reply) => stream(reply, await runs.output(params.id)),
  );

  app.get(
    '/v1/runs/:id/steps/:step/output',
    {
      schema: {
        operationId: 'getStepOutput',
        summary: "Read a step's whole output",
        params: stepParams,
        response: wholeOutput,
      },
    },
    async ({ params }, reply) => stream(reply, await runs.output(params.id, params.step)),
  );

  app.get(
    '/v1/runs/:id/steps/:step/commands',
    {
      schema: {
        operationId: 'listStepCommands',
        summary: "List a step's commands, each with its values, its try and the end of its log",
        params: stepParams,
        querystring: commandsQuerySchema,
        response: { 200: stepCommandsSchema, ...problems },
      },
    },
    ({ params, query }) => runs.commands(params.id, params.step, query),
  );

  app.get(
    '/v1/runs/:id/steps/:step/logs',
    {
      exposeHeadRoute: false,
      schema: {
        operationId: 'getStepLogs',
        summary: "Read what a step's commands have printed",
        description:
          'With `Accept: text/event-stream`, as messages named `log` and then one named `end`, so that a reader who comes back can drop what it has.',
        params: stepParams,
        querystring: z.strictObject({
          follow: z.stringbool().optional().describe('`true` goes on until the step ends.'),
          tail: z
            .stringbool()
            .optional()
            .describe('`true` gives only the end of the newest command, and never follows.'),
        }),
        response: { 200: { description: 'Standard output and standard error.', content: text }, ...problems },
      },
    },
    async ({ params: { id, step }, query, headers }, reply) => {
      if (query.tail) return stream(reply, { format: 'text', body: await runs.logTail(id, step) });
      const printed = await runs.logs(id, step, {
        follow: query.follow ?? false,
        signal: whileConnected(reply),
      });
      await (headers.accept === CONTENT_TYPES.events
        ? stream(reply, { format: 'events', body: logMessages(step, printed) })
        : stream(reply, { format: 'text', body: bytesOf(printed) }));
    },
  );
}

async function* bytesOf(printed: AsyncIterable<Printed>): AsyncGenerator<Buffer> {
  for await (const { bytes } of printed) yield bytes;
}

async function* logMessages(step: string, printed: AsyncIterable<Printed>): AsyncGenerator<string> {
  const pieceOf = textPieces();
  for await (const each of printed) yield logMessage(pieceOf(step, each));
  yield 'event: end\ndata: {}\n\n';
}

function logMessage(piece: LogPiece): string {
  return `event: log\ndata: ${JSON.stringify(piece)}\n\n`;
}

/** One write a batch. The plugin's own `send` writes each event alone, and logs a reader who leaves as an error. */
async function* messages(batches: AsyncIterable<RunEvent[] | LogPiece>): AsyncGenerator<string> {
  for await (const batch of batches) {
    yield Array.isArray(batch)
      ? batch.map((event) => `id: ${event.seq}\ndata: ${writeJson(event)}\n\n`).join('')
      : logMessage(batch);
  }
}

/** Sends the headers at once, which Fastify would hold back for as long as a command prints nothing. */
function stream(
  reply: FastifyReply,
  { format, body }: { format: keyof typeof CONTENT_TYPES; body: AsyncIterable<unknown> },
): Promise<void> {
  reply.hijack();
  reply.raw
    .writeHead(200, { 'content-type': CONTENT_TYPES[format], 'x-accel-buffering': 'no' })
    .flushHeaders();
  return copy(body, reply);
}

/** A source that fails breaks the connection, so that half an answer never looks whole. */
async function copy(source: AsyncIterable<unknown>, reply: FastifyReply): Promise<void> {
  await pipeline(source, reply.raw).catch((error: unknown) => {
    const callerLeft =
      isObject(error) && (error.name === 'AbortError' || error.code === 'ERR_STREAM_PREMATURE_CLOSE');
    if (!callerLeft) reply.log.error({ err: error }, 'stream failed');
  });
}
