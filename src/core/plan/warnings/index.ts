// Warnings are about plans that are valid and surely wrong. A rule that could be mistaken stays silent.
import type { CheckedPlan } from '../checked.js';
import type { Finding } from '../issues.js';
import { stringsIn } from '../names.js';
import { nearest } from '../nearest.js';
import type { Path } from '../path.js';
import { parseTemplate } from '../references.js';
import type { StepRules } from '../step-checks.js';
import { checkBranches } from './branches.js';
import { checkIgnoredOfPlan, checkIgnoredOfStep } from './ignored.js';
import { type Listed, listsOf, type StepList, waitsOf } from './lists.js';
import { checkReport } from './reports.js';
import { checkTemplates } from './templates.js';
import { checkValues } from './values.js';

const SUGGESTIONS = 50;

interface WarningRules extends Pick<StepRules, 'tokens' | 'whyDenied'> {
  /** Whether the flow that this step calls was read from a file, and so has had its own warnings. */
  wasRead: (step: Path) => boolean;
}

export function* warningsOf(
  checked: CheckedPlan,
  { tokens, whyDenied, wasRead }: WarningRules,
): Generator<Finding> {
  const lists = listsOf(checked);
  const entries = lists.flatMap((list) => list.entries);
  for (const list of lists) yield* checkTemplates(list);
  yield* checkValues(checked.plan, lists);
  yield* checkBranches(lists);
  for (const list of lists) yield* checkGuards(list);
  yield* checkIgnoredOfPlan(checked.plan);
  for (const entry of entries) yield* checkIgnoredOfStep(entry);
  for (const entry of entries) yield* checkReport(entry);
  if (tokens) yield* checkApprovers(entries, tokens);
  for (const { step, links, at } of entries) {
    const url = step.type === 'tool' && step.tool === 'http' && step.args?.url;
    const message = typeof url === 'string' && whyDenied?.(url);
    if (message) yield { code: 'denied_address', at: [...at, 'args', 'url'], message };
    if (step.type !== 'flow' || !step.definition || !links.inner || wasRead(at)) continue;
    const outside = (path: Path): Path => [...at, 'definition', ...path];
    const rules = { tokens, whyDenied, wasRead: (path: Path) => wasRead(outside(path)) };
    for (const finding of warningsOf({ plan: step.definition, ...links.inner }, rules))
      yield { ...finding, at: outside(finding.at) };
  }
}

function* checkApprovers(entries: Listed[], tokens: NonNullable<StepRules['tokens']>): Generator<Finding> {
  const able = [...tokens].flatMap(([name, { mayApprove }]) => (mayApprove ? [name] : []));
  let reported = 0;
  for (const { step, at: base } of entries) {
    if (step.type !== 'approval') continue;
    const needed = Math.max(step.quorum ?? 1, step.selfApproval === false && tokens.size === 1 ? 2 : 1);
    if (!step.approvers && able.length > 0 && needed > able.length) {
      const message = `only ${able.join(', ')} can approve here, which is too few for this gate; give each person a token of their own under "tokens" in the config`;
      yield {
        code: 'unknown_approver',
        at: [...base, step.quorum ? 'quorum' : 'selfApproval'],
        message,
      };
    }
    for (const [name, at] of stringsIn(step.approvers, [...base, 'approvers'])) {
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
function* checkGuards({ entries, holder }: StepList): Generator<Finding> {
  const before = new Map(entries.map(({ step, links }) => [step.id, waitsOf(links)]));
  const awaited = new Set([...(holder?.reads ?? []), ...[...before.values()].flat()]);
  const idle = entries.flatMap(({ step: { id, type }, at }, index) =>
    type === 'approval' && !awaited.has(id) ? [{ id, at, next: entries[index + 1]?.step }] : [],
  );
  for (const { id, at, next } of idle.slice(0, SUGGESTIONS)) {
    if (!next || next.type === 'approval' || next.type === 'merge') continue;
    const earlier = new Set([id]);
    for (const step of earlier) for (const other of before.get(step) ?? []) earlier.add(other);
    if (earlier.has(next.id)) continue;
    const message = `no step waits for the approval "${id}", so "${next.id}" runs without it; add deps: [${id}] to the steps that it guards`;
    yield { code: 'unguarded_step', at, message };
  }
}
