import { z } from 'zod';
import { triggerViewSchema } from '../../core/api/trigger.js';
import type { App } from '../app.js';
import { deliver, listTriggers, type TriggersDeps } from '../triggers/triggers.js';
import { pageOf, problems } from './schemas.js';

const started = z.object({ id: z.string().describe("The run's id.") });

export async function triggerRoutes(app: App, deps: TriggersDeps): Promise<void> {
  app.get(
    '/v1/triggers',
    {
      schema: {
        operationId: 'listTriggers',
        summary: 'List the triggers, with their URLs',
        response: { 200: pageOf(triggerViewSchema), ...problems },
      },
    },
    ({ protocol, host }) => ({ items: listTriggers(deps, `${protocol}://${host}`), next: null }),
  );

  // A scope of its own, since a signature is over the body's very bytes.
  await app.register((scope: App, _options, done) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, bytes, parsed) => parsed(null, bytes));
    scope.post(
      '/v1/triggers/:name',
      {
        schema: {
          operationId: 'deliverToTrigger',
          summary: "Start a run from another system's webhook",
          description:
            "The body is the sender's JSON, and its signature stands in for a token. 201 for a new run, 200 for a repeat, 204 where `when` is false, 401 for a bad signature.",
          security: [],
          params: z.object({ name: z.string().max(200) }),
          response: { 201: started, 200: started, 204: z.undefined().describe('No run.'), ...problems },
        },
      },
      async ({ params: { name }, headers, body }, reply) => {
        const run = await deliver(deps, name, {
          headers,
          bytes: Buffer.isBuffer(body) ? body : Buffer.alloc(0),
        });
        if (!run) return reply.code(204).send();
        return reply
          .code(run.created ? 201 : 200)
          .header('location', `/v1/runs/${run.id}`)
          .send({ id: run.id });
      },
    );
    done();
  });
}
