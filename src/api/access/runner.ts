import type { ForkRequest } from '../../core/api/files.js';
import { RequestError } from '../../core/api/request-error.js';
import type { RetryRequest, StartRequest } from '../../core/api/requests.js';
import type { ApplyMode, Budget } from '../../core/plan/schema.js';
import { hadInlinePlan } from '../../core/view/rework.js';
import { raisedLimits } from '../runs/budget.js';
import type { Runs } from '../runs/contract.js';
import type { Caller } from './keyring.js';
import { hasRole, requireRole } from './roles.js';

/** The fields of a start that give no trust or reach. Any other, a future one too, needs admin. */
const RUNNER_FIELDS = new Set<string>([
  ...['goal', 'flow', 'follows', 'id', 'inputs', 'context', 'workspace', 'budget'],
  ...['strategy', 'agent', 'replan', 'review', 'planOnly', 'tools', 'workItem'],
  ...['snapshots', 'isolate', 'apply', 'protect', 'origin'],
]);

const WHY: Record<string, string> = {
  plan: '`belay run FILE` sends one too. Put the file in the flows folder and start it by name: `belay run --flow NAME`.',
  accept: "Its commands run with a flow's trust. Put the checks in a registered flow.",
  queue: 'The workers of another queue may reach more.',
};

/** What holds for a run unless its request says otherwise. */
export interface Standing {
  budget: Budget;
  isolate?: boolean;
  apply?: ApplyMode;
}

/** What holds for a registered flow, or else for a goal. */
export type StandingOf = (flow: string | undefined) => Promise<Standing>;

export async function authoriseStart(
  standingOf: StandingOf,
  caller: Caller,
  request: StartRequest,
): Promise<void> {
  if (hasRole(caller, 'admin')) return;
  for (const field of Object.keys(request).filter((key) => !RUNNER_FIELDS.has(key))) {
    requireRole(caller, 'admin', field === 'plan' ? 'An inline plan' : `The field "${field}"`, WHY[field]);
  }
  if (request.snapshots === false)
    requireRole(
      caller,
      'admin',
      'Turning snapshots off',
      "Without them, a run's changes cannot be taken back.",
    );
  const standing = await standingOf(request.flow);
  if (request.budget) refuseRaise(standing.budget, request.budget);
  if (!standing.isolate) return;
  const why = `${request.flow === undefined ? 'The config' : 'The flow'} sets "isolate".`;
  if (request.isolate === false) requireRole(caller, 'admin', 'Running without isolation', why);
  if (request.apply === 'auto' && standing.apply !== 'auto')
    requireRole(caller, 'admin', 'Applying changes without a gate', why);
}

/** A follow-up would otherwise be a way to apply another run's copy without an approver. */
export async function authoriseFollowUp(
  runs: Runs,
  caller: Caller,
  { follows, apply }: StartRequest,
): Promise<void> {
  if (follows === undefined || apply !== 'auto' || hasRole(caller, 'approver')) return;
  const { files, follows: before } = await runs.get(follows);
  // One that never had its copy may hand on that of the run before it.
  if (files?.isolated ? files.unapplied : before !== undefined)
    requireRole(caller, 'approver', "Applying an earlier run's copy without a gate", 'Leave "apply" out.');
}

export async function authoriseRetry(
  runs: Runs,
  caller: Caller,
  id: string,
  request: RetryRequest,
): Promise<void> {
  if (hasRole(caller, 'admin')) return;
  if (request.plan !== undefined)
    requireRole(caller, 'admin', 'An inline plan', '"reload" takes the registered flow as it is now.');
  if (request.workspace !== undefined) requireRole(caller, 'admin', "Moving a run's workspace");
  if (request.stale === 'rerun')
    requireRole(
      caller,
      'approver',
      'Running stale work again',
      'Leave "stale" out, and a gate asks an approver.',
    );
  const run = await runs.get(id);
  if (hadInlinePlan(run)) {
    const why = run.source === 'flow' ? 'An earlier retry gave this run one. Start the flow anew.' : '';
    requireRole(caller, 'admin', 'Retrying an inline plan', why);
  }
  const { budget, ...unasked } = request;
  if (!budget) return;
  const reloaded = request.reload ? await runs.previewRetry(id, unasked) : undefined;
  refuseRaise(reloaded?.budget?.limits ?? run.budget, budget);
}

export async function authoriseFork(
  runs: Runs,
  caller: Caller,
  id: string,
  { budget }: ForkRequest,
): Promise<void> {
  if (hasRole(caller, 'admin')) return;
  const run = await runs.get(id);
  if (hadInlinePlan(run)) requireRole(caller, 'admin', 'Forking an inline plan');
  if (budget) refuseRaise(run.budget, budget);
}

/** Refuses a budget that is looser in any way than the one that would hold without it. */
function refuseRaise(standing: Budget, asked: Budget): void {
  const errors = raisedLimits(standing, asked);
  if (errors.length === 0) return;
  const raised = errors.map(({ message }) => message).join('; ');
  throw new RequestError('forbidden', `Raising a budget needs the role admin. This run's ${raised}.`, errors);
}
