import { RequestError } from '../../core/api/request-error.js';
import type { Caller } from './keyring.js';
import type { Role } from './tokens.js';

/** The role that each route needs. A route that is missing here is refused to everyone. */
const ROUTES: Record<string, Role | 'anyone'> = {
  'GET /healthz': 'anyone',
  'GET /readyz': 'anyone',
  'GET /metrics': 'viewer',
  'GET /': 'anyone',
  'GET /console.js': 'anyone',
  'GET /console.css': 'anyone',
  'GET /icon.svg': 'anyone',
  'POST /v1/sessions': 'anyone',
  'POST /v1/triggers/:name': 'anyone',
  'POST /v1/sign-in-codes': 'viewer',
  'GET /v1/service': 'viewer',
  'GET /v1/live': 'viewer',
  'GET /openapi.json': 'viewer',
  'GET /v1/runs': 'viewer',
  'GET /v1/runs/:id': 'viewer',
  'GET /v1/runs/:id/events': 'viewer',
  'GET /v1/runs/:id/inputs': 'viewer',
  'GET /v1/runs/:id/settings': 'viewer',
  'GET /v1/runs/:id/output': 'viewer',
  'GET /v1/runs/:id/steps/:step/output': 'viewer',
  'GET /v1/runs/:id/steps/:step/logs': 'viewer',
  'GET /v1/runs/:id/steps/:step/commands': 'viewer',
  'GET /v1/runs/:id/steps/:step/transcript': 'viewer',
  'GET /v1/runs/:id/revisions': 'viewer',
  'GET /v1/runs/:id/changes': 'viewer',
  'GET /v1/runs/:id/diff': 'viewer',
  'GET /v1/gates': 'viewer',
  'GET /v1/usage': 'viewer',
  'GET /v1/flows': 'viewer',
  'GET /v1/tools': 'viewer',
  'GET /v1/models': 'viewer',
  'GET /v1/triggers': 'viewer',
  'GET /v1/schedules': 'viewer',
  'GET /v1/schedules/:id': 'viewer',
  'POST /v1/plans/validate': 'viewer',
  'GET /gateway/v1/spend': 'viewer',
  'GET /gateway/v1/models': 'runner',
  'POST /gateway/v1/chat/completions': 'runner',
  'POST /gateway/v1/responses': 'runner',
  'POST /gateway/v1/messages': 'runner',
  'POST /gateway/v1/messages/count_tokens': 'runner',
  'POST /v1/runs': 'runner',
  'POST /v1/runs/:id/cancel': 'runner',
  'POST /v1/runs/:id/retry': 'runner',
  'POST /v1/runs/:id/steer': 'runner',
  'POST /v1/runs/:id/signals/:name': 'runner',
  'POST /v1/runs/:id/restore': 'runner',
  'POST /v1/runs/:id/fork': 'runner',
  'POST /v1/schedules': 'runner',
  'POST /v1/schedules/:id/pause': 'runner',
  'POST /v1/schedules/:id/resume': 'runner',
  'POST /v1/schedules/:id/trigger': 'runner',
  'PATCH /v1/schedules/:id': 'runner',
  'DELETE /v1/schedules/:id': 'runner',
  'POST /v1/runs/:id/gates/:gate': 'approver',
  'POST /v1/runs/:id/apply': 'approver',
  'POST /v1/models/check': 'admin',
  'POST /v1/prune': 'admin',
};

export function roleFor(method: string, route: string): Role | 'anyone' | undefined {
  return ROUTES[`${method === 'HEAD' ? 'GET' : method} ${route}`];
}

/** Every role may view, and admin may do everything. */
export function hasRole({ roles }: Caller, role: Role): boolean {
  return role === 'viewer' || roles.includes(role) || roles.includes('admin');
}

export function requireRole(caller: Caller, role: Role, permission: string, advice = ''): void {
  if (hasRole(caller, role)) return;
  const has = `the token "${caller.name}" has ${caller.roles.join(' and ')}`;
  throw new RequestError(
    'forbidden',
    `${permission} needs the role ${role}, and ${has}. ${advice}`.trimEnd(),
  );
}
