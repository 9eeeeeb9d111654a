import { fastifySwagger } from '@fastify/swagger';
import { jsonSchemaTransform, jsonSchemaTransformObject } from 'fastify-type-provider-zod';
import { z } from 'zod';
import { budgetSchema, jsonSchema, problemSchema } from '../core/plan/schema.js';
import { runEventSchema } from '../core/view/events.js';
import { retryPreviewSchema } from '../core/view/retry-preview.js';
import { gateViewSchema, runSummarySchema, runViewSchema, stepViewSchema } from '../core/view/schema.js';
import type { App } from './app.js';
import { problemDocumentSchema } from './routes/schemas.js';

const NAMED = {
  Json: jsonSchema,
  Budget: budgetSchema,
  Problem: problemSchema,
  ProblemDocument: problemDocumentSchema,
  Run: runViewSchema,
  RunSummary: runSummarySchema,
  RunEvent: runEventSchema,
  Step: stepViewSchema,
  Gate: gateViewSchema,
  RetryPreview: retryPreviewSchema,
};

/** Serves `/openapi.json`, made from the schemas of the routes that are added after this. */
export async function describeRoutes(app: App): Promise<void> {
  await app.register(fastifySwagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Belay', version: '1', description: 'Durable runs of goals and flows.' },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
      security: [{ token: [] }],
    },
    transform: jsonSchemaTransform,
    transformObject: jsonSchemaTransformObject,
  });
  app.get('/openapi.json', { schema: { hide: true } }, () => withNames(() => app.swagger()));
}

/**
 * Names must be in zod's global registry, where the descriptions are. They are there only while `make` runs,
 * since they would also change the JSON Schemas that this process sends to models.
 */
function withNames<T>(make: () => T): T {
  const entries = Object.entries(NAMED).map(([id, schema]) => ({ id, schema, meta: schema.meta() }));
  for (const { id, schema, meta } of entries) z.globalRegistry.add(schema, { ...meta, id });
  try {
    return make();
  } finally {
    for (const { schema, meta } of entries) {
      z.globalRegistry.remove(schema);
      if (meta) z.globalRegistry.add(schema, meta);
    }
  }
}
