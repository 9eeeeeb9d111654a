// Warnings are about plans that are valid and surely wrong. A rule that could be mistaken stays silent.
import { checkIdleIsolation } from '../isolation.js';
import type { Finding } from '../issues.js';
import { stringsIn } from '../names.js';
import { nearest } from '../nearest.js';
import { parseTemplate } from '../references.js';
import type { CheckedPlan } from '../checked.js';
import type { StepRules } from '../step-checks.js';
import { checkBranches, waitsOf } from './branches.js';
import { checkTemplates } from './templates.js';
import { checkValues } from './values.js';

const SUGGESTIONS = 50;

export function* warningsOf(checked: CheckedPlan, { tokens }: Pick<StepRules, 'tokens'>): Generator<Finding> {
  yield* checkTemplates(checked.plan);
  yield* checkValues(checked);
  yield* checkBranches(checked);
  yield* checkGuards(checked);
  yield* checkIdleIsolation(checked.plan);
  if (tokens) yield* checkApprovers(checked, tokens);
}

function* checkApprovers(
  { plan }: CheckedPlan,
  tokens: NonNullable<StepRules['tokens']>,
): Generator<Finding> {
  const able = [...tokens].flatMap(([name, { mayApprove }]) => (mayApprove ? [name] : []));
  let reported = 0;
  for (const [index, step] of plan.steps.entries()) {
    if (step.type !== 'approval') continue;
    const needed = Math.max(step.quorum ?? 1, step.selfApproval === false && tokens.size === 1 ? 2 : 1);
    if (!step.approvers && able.length > 0 && needed > able.length) {
      const message = `only ${able.join(', ')} can approve here, which is too few for this gate; give each person a token of their own under "tokens" in the config`;
      yield {
        code: 'unknown_approver',
        at: ['steps', index, step.quorum ? 'quorum' : 'selfApproval'],
        message,
      };
    }
    for (const [name, at] of stringsIn(step.approvers, ['steps', index, 'approvers'])) {
      const token = tokens.get(name);
      // A name with a reference in it has a warning of its own.
      if (token?.mayApprove || parseTemplate(name).some((part) => typeof part !== 'string')) continue;
      const near = reported++ < SUGGESTIONS ? nearest(name, able) : undefined;
      const advice = near ? `did you mean "${near}"?` : 'add it under "tokens" in the config';
      const message = token
        ? `the token "${name}" lacks the role approver, so it cannot decide this gate`
        : `no token is named "${name}", so nobody can decide this gate under that name; ${advice}`;
      yield { code: 'unknown_approver', at, message };
    }
  }
}

/** Steps start by their dependencies, not in the file's order, so an approval that nothing waits for holds nothing back. */
function* checkGuards({ plan, links, reads }: CheckedPlan): Generator<Finding> {
  const before = new Map(plan.steps.map(({ id }, index) => [id, waitsOf(links[index])]));
  const awaited = new Set([...reads, ...[...before.values()].flat()]);
  const idle = plan.steps.flatMap(({ id, type }, index) =>
    type === 'approval' && !awaited.has(id) ? [{ id, index, next: plan.steps[index + 1] }] : [],
  );
  for (const { id, index, next } of idle.slice(0, SUGGESTIONS)) {
    if (!next || next.type === 'approval' || next.type === 'merge') continue;
    const earlier = new Set([id]);
    for (const step of earlier) for (const other of before.get(step) ?? []) earlier.add(other);
    if (earlier.has(next.id)) continue;
    const message = `no step waits for the approval "${id}", so "${next.id}" runs without it; add deps: [${id}] to the steps that it guards`;
    yield { code: 'unguarded_step', at: ['steps', index], message };
  }
}
