// The API's failures and names, in words for a person who is looking at a page.
import { BelayError } from '../client/client.js';
import { describeProblem } from '../core/api/request-error.js';
import type { Problem } from '../core/plan/schema.js';
import { errorMessage } from '../core/text.js';
import type { StopReason } from '../core/view/schema.js';

export const STOP_REASONS: Record<StopReason, string> = {
  completed: 'It completed',
  step_failed: 'A step failed',
  check_failed: 'A check failed',
  rejected: 'It was stopped at a gate',
  invalid_plan: 'The planner gave no valid plan',
  blocked: 'The model could not go on',
  no_progress: 'It made no progress',
  max_replans: 'It ran out of new plans',
  budget_exhausted: 'It ran out of budget',
  deadline: 'It ran out of time',
  model_unavailable: 'No model was available',
  cancelled: 'It was cancelled',
  skipped: 'It gave way to another run',
};

export const LIMIT_NAMES = {
  usd: 'Dollars',
  tokens: 'Tokens',
  modelCalls: 'Model calls',
  maxSteps: 'Steps',
  maxReplans: 'New plans',
  duration: 'Working time',
};

/** What forms call the fields of a request. */
const FIELD_NAMES = new Map(
  Object.entries({
    ...LIMIT_NAMES,
    id: 'Name',
    accept: 'Checks',
    protect: 'Protected files',
    workItem: 'Work item',
    workspace: 'Folder',
    cron: 'When',
    timeZone: 'Time zone',
    since: 'Since',
    until: 'Before',
    rerun: 'Run again',
  }),
);

export function explain(error: unknown, { wasSent = false } = {}): string {
  if (!(error instanceof BelayError)) return errorMessage(error);
  if ([0, 502, 504].includes(error.status)) {
    return wasSent
      ? 'No answer came from Belay, so this may or may not have been done.'
      : 'Belay does not answer.';
  }
  if (error.status === 422 && error.errors.length > 0) return error.errors.map(problemText).join('\n');
  return error.message;
}

function problemText(problem: Problem): string {
  if (problem.file !== undefined) return describeProblem(problem);
  const path = problem.path.replace(/^(run\.)?(edit|budget|inputs)\b\.?|^run\./, '');
  return describeProblem({ ...problem, path: FIELD_NAMES.get(path.replace(/\[\d+\]$/, '')) ?? path });
}

export function problemsOf(error: unknown): Problem[] {
  return error instanceof BelayError ? error.errors : [];
}
