import { z } from 'zod';
import {
  appliedSchema,
  applyRequestSchema,
  changesSchema,
  diffQuerySchema,
  forkRequestSchema,
  restoredSchema,
  restoreRequestSchema,
} from '../../core/api/files.js';
import { runViewSchema } from '../../core/view/schema.js';
import { requireRole } from '../access/roles.js';
import { authoriseFork } from '../access/runner.js';
import type { App } from '../app.js';
import type { Runs } from '../runs/contract.js';
import { pageQuery, problems, runParams } from './schemas.js';

/** It names no charset, since a patch has the bytes of the files that it is about. */
const PATCH_TYPE = 'text/x-diff';

export function fileRoutes(app: App, runs: Runs): void {
  app.get(
    '/v1/runs/:id/changes',
    {
      schema: {
        operationId: 'listChanges',
        summary: 'List the files that a run or one of its steps has changed',
        params: runParams,
        querystring: pageQuery.extend({ step: diffQuerySchema.shape.step }),
        response: { 200: changesSchema, ...problems },
      },
    },
    ({ params, query }) => runs.changes(params.id, query),
  );

  app.get(
    '/v1/runs/:id/diff',
    {
      schema: {
        operationId: 'getDiff',
        summary: 'Read those changes as a patch',
        params: runParams,
        querystring: diffQuerySchema,
        response: {
          200: {
            description: 'A patch that `git apply` takes at the top of the repository.',
            content: { [PATCH_TYPE]: { schema: z.string() } },
          },
          ...problems,
        },
      },
    },
    async ({ params, query }, reply) => {
      const patch = await runs.diff(params.id, query);
      reply.hijack();
      reply.raw.writeHead(200, { 'content-type': PATCH_TYPE, 'content-length': patch.length }).end(patch);
    },
  );

  app.post(
    '/v1/runs/:id/restore',
    {
      schema: {
        operationId: 'restoreRun',
        summary: "Take an ended run's changes to files back",
        params: runParams,
        body: restoreRequestSchema,
        response: { 200: restoredSchema, ...problems },
      },
    },
    ({ params, body, caller }) => {
      if (body.force)
        requireRole(caller, 'admin', 'Forcing a restore', 'Without "force", edited files are left alone.');
      return runs.restore(params.id, body, caller.name);
    },
  );

  app.post(
    '/v1/runs/:id/apply',
    {
      schema: {
        operationId: 'applyRun',
        summary: "Merge an ended run's copy into the workspace",
        description: 'A conflict changes no file, and is answered with 200 and `conflicts`.',
        params: runParams,
        body: applyRequestSchema,
        response: { 200: appliedSchema, ...problems },
      },
    },
    ({ params, body, caller }) => {
      if (body.force) requireRole(caller, 'admin', 'Applying changes to protected files');
      return runs.apply(params.id, body, caller.name);
    },
  );

  app.post(
    '/v1/runs/:id/fork',
    {
      schema: {
        operationId: 'forkRun',
        summary: 'Start a new, isolated run from the end of a step',
        description:
          '201 for a new run, 200 for a repeat of the same id and request, 409 for the same id with another request.',
        params: runParams,
        body: forkRequestSchema,
        response: { 200: runViewSchema, 201: runViewSchema, ...problems },
      },
    },
    async ({ params, body, caller }, reply) => {
      await authoriseFork(runs, caller, params.id, body);
      const { run, created } = await runs.fork(params.id, body, caller.name);
      return reply
        .code(created ? 201 : 200)
        .header('location', `/v1/runs/${encodeURIComponent(run.id)}`)
        .send(run);
    },
  );
}
