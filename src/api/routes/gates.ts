import { z } from 'zod';
import { RequestError } from '../../core/api/request-error.js';
import { decideRequestSchema } from '../../core/api/requests.js';
import { hasRole, requireRole } from '../access/roles.js';
import type { App } from '../app.js';
import type { Runs } from '../runs/contract.js';
import { decisionSchema, inboxGateSchema, pageOf, pageQuery, problems, runParams } from './schemas.js';

export function gateRoutes(app: App, runs: Runs): void {
  app.get(
    '/v1/gates',
    {
      schema: {
        operationId: 'listGates',
        summary: 'List the open gates of all runs',
        querystring: pageQuery,
        response: { 200: pageOf(inboxGateSchema), ...problems },
      },
    },
    ({ query }) => runs.inbox(query),
  );

  app.post(
    '/v1/runs/:id/gates/:gate',
    {
      schema: {
        operationId: 'decideGate',
        summary: 'Approve or reject at a gate',
        description:
          '200 if applied or an identical repeat (short of its quorum, the gate stays open), 202 if no worker has judged it yet, 409 if the gate is not open or another decision on it is pending.',
        params: runParams.extend({ gate: z.string() }),
        body: decideRequestSchema,
        response: { 200: decisionSchema, 202: decisionSchema, ...problems },
      },
    },
    async ({ params, body, caller }, reply) => {
      if (body.edit !== undefined && body.edit !== null && !hasRole(caller, 'admin')) {
        // An edited plan is an inline plan. A gate that is not there yet may turn out to be about one.
        const gate = (await runs.get(params.id)).gates.find(({ id }) => id === params.gate);
        if (!gate) throw new RequestError('not_found', `Run ${params.id} has no gate "${params.gate}".`);
        if (gate.kind === 'plan')
          requireRole(caller, 'admin', 'Editing a plan', 'Approve or reject it as it is.');
      }
      const decision = await runs.decide(params.id, params.gate, body, caller.name);
      return reply.code(decision.applied ? 200 : 202).send(decision);
    },
  );
}
