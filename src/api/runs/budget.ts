// A run's limits come from the defaults, the config, the flow and the request. Each wins over those before it.
import { durationMs } from '../../core/duration.js';
import { type Budget, budgetSchema, type Plan, type Problem } from '../../core/plan/schema.js';

const DEFAULT_BUDGET: Budget = { usd: 5, modelCalls: 500, maxSteps: 30, maxReplans: 3, onExhausted: 'ask' };

type Limit = Budget[keyof Budget];

/** The budget of a flow, or else of a goal, whose request names none. */
export function standingBudget(config: Budget, flow?: Pick<Plan, 'budget'>): Budget {
  const standing = { ...DEFAULT_BUDGET, ...config };
  // The standing limit on steps is for what a planner writes.
  if (flow) delete standing.maxSteps;
  return { ...standing, ...flow?.budget };
}

/** Whether `limit` lets a run do more than `other` does. Undefined is no limit. */
function isLooser(limit: Limit, other: Limit): boolean {
  return amount(limit) > amount(other);
}

/** Each way in which `asked` is looser than the budget that would hold without it. */
export function raisedLimits(standing: Budget, asked: Budget): Problem[] {
  return budgetSchema.keyof().options.flatMap((key) => {
    const [limit, value] = [standing[key], asked[key]];
    if (limit === undefined || value === undefined || !isLooser(value, limit)) return [];
    return [{ code: 'limit_exceeded', path: `budget.${key}`, message: `${key} is ${limit}, not ${value}` }];
  });
}

function amount(limit: Limit): number {
  if (limit === undefined) return Infinity;
  if (typeof limit === 'number') return limit;
  if (limit === 'stop') return 0;
  return limit === 'ask' || limit === 'wait' ? 1 : durationMs(limit);
}

interface Reload {
  /** The budgets of the config and of the request, when the run started. */
  config: Budget;
  request: Budget;
  /** The flow's own budget, as it was and as it is. */
  before: Budget;
  after: Budget;
  /** The run's limits, and those that the retry itself names. */
  current: Budget;
  asked: Budget;
}

/**
 * The limits that follow an edit of the flow, where undefined lifts one, and a sentence for each that was edited.
 * One that a person has set for this run stays, except that a raise gives way to a flow that now allows more.
 */
export function reloadBudget(reload: Reload): { change: Budget; notes: string[] } {
  const { config, request, before, after, current, asked } = reload;
  const was = standingBudget(config, { budget: before });
  const is = standingBudget(config, { budget: after });
  const change: Budget = {};
  const notes: string[] = [];
  for (const key of budgetSchema.keyof().options) {
    if (before[key] === after[key] || asked[key] !== undefined) continue;
    const [limit, wanted] = [current[key], is[key]];
    const fromFlow = limit === was[key] && request[key] === undefined;
    const outgrown = isLooser(limit, request[key] ?? was[key]) && isLooser(wanted, limit);
    const [from, to] = [limit ?? 'unlimited', wanted ?? 'unlimited'];
    if (fromFlow || outgrown) Object.assign(change, { [key]: wanted });
    if (limit === wanted) continue;
    notes.push(
      fromFlow || outgrown
        ? `${key} goes from ${from} to ${to}, since the flow has changed.`
        : `${key} stays ${from}, which was set for this run. The flow would now give ${to}.`,
    );
  }
  return { change, notes };
}
