// Finds steps that no run can reach, from the conditions on them and on all that they need.
import { own } from '../../json.js';
import { asksOfItem } from '../condition.js';
import type { Finding } from '../issues.js';
import type { Plan } from '../schema.js';
import { isUnder, type Listed, type StepList, waitsOf } from './lists.js';
import { ALWAYS, both, type Comparison, holds, type Requirement, requirementOf } from './requirement.js';

const STATUSES = ['completed', 'failed', 'skipped', 'cancelled'];
/** Bounds the work on a huge plan, of which the rest then gets no such warnings. */
const MOST_COMBINATIONS = 20_000;

/** What is known of a step before the run. */
interface Reach extends Listed {
  /** What must be so for it to run. */
  runs: Requirement;
  /** Likewise, for it to have completed. */
  completed: Requirement;
  maySkip: boolean;
  /** Whether other steps may start after it has failed. */
  mayFail: boolean;
}

export function* checkBranches(lists: StepList[]): Generator<Finding> {
  const work = { combinations: 0 };
  for (const list of lists) yield* checkList(list, work);
}

function checkList(list: StepList, work: { combinations: number }): Finding[] {
  const { plan, entries } = list;
  if (entries.every(({ step }) => step.when === undefined)) return [];
  const watched = new Set(entries.flatMap(({ step, links }) => (step.when ? links.reads : [])));
  const findings: Finding[] = [];
  const reached = new Map<string, Reach>();
  const combine = (left: Requirement, right: Requirement): Requirement => {
    if (left !== ALWAYS && right !== ALWAYS && left !== right)
      work.combinations += left.length * right.length;
    return work.combinations > MOST_COMBINATIONS ? left : both(left, right);
  };

  for (const entry of inOrder(entries)) {
    const { step, links, at } = entry;
    const { id, when } = step;
    const report = (code: string, field: string[], message: string): void =>
      void findings.push({ code, at: [...at, ...field], message });
    // A merge runs however its dependencies ended.
    const needs = step.type === 'merge' || step.join === 'any' ? [] : links.needs;
    const needed = needs.flatMap((need) => reached.get(need) ?? []);
    const perItem = when !== undefined && step.forEach !== undefined && asksOfItem(when);

    const faults = new Set<string>();
    const condition =
      when === undefined || work.combinations > MOST_COMBINATIONS
        ? ALWAYS
        : requirementOf(when, (comparison) => {
            if ((work.combinations += 4) > MOST_COMBINATIONS) return ALWAYS;
            // What the run has spent changes from one step to the next.
            if (/\busage\b/.test(comparison.subject)) return ALWAYS;
            const [root, name = ''] = comparison.path ?? [];
            const other =
              root === 'steps' ? (reached.get(name) ?? reachOfOuter(list.find(name), list)) : undefined;
            const fault = other ? stepFault(comparison, other, entry, needs) : inputFault(comparison, plan);
            if (fault) faults.add(fault);
            return other && isStatus(comparison)
              ? statusRequirement(comparison, other, entry)
              : [[comparison]];
          });
    for (const fault of faults) report('dead_condition', ['when'], fault);

    const inherited = needed.map(({ completed }) => completed).reduce(combine, ALWAYS);
    // Its own item is not the one that the steps before it asked about.
    const all = perItem && isUnder('forEach', list) ? condition : combine(inherited, condition);
    if (inherited.length === 0) {
      const advice = 'give it "join: any", or read them through a merge step';
      report('never_runs', [], `"${id}" is always skipped: ${exclusive(needed)}; ${advice}`);
    } else if (all.length === 0 && faults.size === 0) {
      const clash = needed.find(({ completed }) => combine(completed, condition).length === 0)?.step.id;
      const why =
        condition.length === 0
          ? 'its condition can never be true'
          : `its condition is false whenever ${clash ? `"${clash}", which it needs, has` : 'the steps that it needs have'} completed`;
      report('never_runs', ['when'], `"${id}" is always skipped: ${why}`);
    }

    // A condition on the item skips only items. And the steps behind a dead one get no warning of their own.
    const runs = all.length === 0 ? ALWAYS : perItem ? inherited : all;
    reached.set(id, {
      ...entry,
      runs,
      completed: watched.has(id) ? both(runs, [[statusIs(id, 'completed')]]) : runs,
      maySkip:
        when !== undefined ||
        step.join === 'any' ||
        links.outer !== undefined ||
        needs.some((need) => mayNotComplete(reached.get(need))),
      mayFail: mayFail(entry, list),
    });
  }
  return findings;
}

/** Each step after all that it waits for. */
function inOrder(entries: Listed[]): Listed[] {
  const waiting = entries.map((entry) => ({ entry, left: 0 }));
  const followers = new Map(entries.map(({ step }): [string, typeof waiting] => [step.id, []]));
  for (const each of waiting) {
    for (const id of waitsOf(each.entry.links)) if (followers.get(id)?.push(each)) each.left++;
  }
  const order = waiting.filter(({ left }) => left === 0);
  for (const { entry } of order) {
    for (const follower of followers.get(entry.step.id) ?? [])
      if (--follower.left === 0) order.push(follower);
  }
  return order.map(({ entry }) => entry);
}

/** Of a step outside the reader's list, all that is known is whether its failure could be seen. */
function reachOfOuter(named: Listed | undefined, reader: StepList): Reach | undefined {
  return (
    named && { ...named, runs: ALWAYS, completed: ALWAYS, maySkip: true, mayFail: mayFail(named, reader) }
  );
}

/** A required step's failure ends its group or the run. Only `finally` goes on after one. */
function mayFail({ step, list }: Listed, reader: StepList): boolean {
  return step.required === false || (reader.inFinally && list.groups.length === 0);
}

function mayNotComplete(reach: Reach | undefined): boolean {
  return !reach || reach.maySkip || reach.mayFail;
}

function exclusive(needed: Reach[]): string {
  const some = needed.filter(({ completed }) => completed !== ALWAYS).slice(0, 12);
  for (const [index, first] of some.entries()) {
    const second = some
      .slice(index + 1)
      .find(({ completed }) => both(first.completed, completed).length === 0);
    if (second) return `it needs "${first.step.id}" and "${second.step.id}", which never both run`;
  }
  return 'the steps that it needs never all run';
}

function isStatus({ path }: Comparison): boolean {
  return path?.length === 3 && path[2] === 'status';
}

function statusIs(id: string, value: string): Comparison {
  const path = ['steps', id, 'status'];
  return { subject: JSON.stringify(path), path, op: '==', value };
}

/** The statuses that `reader` can see. Only merges and `finally` run after the run has stopped. */
function visibleStatuses(other: Reach, reader: Listed): string[] {
  if (reader.step.type === 'merge' || reader.list.inFinally !== other.list.inFinally) return STATUSES;
  return ['completed', ...(other.mayFail ? ['failed'] : []), ...(other.maySkip ? ['skipped'] : [])];
}

function statusRequirement(comparison: Comparison, other: Reach, reader: Listed): Requirement {
  return visibleStatuses(other, reader)
    .filter((status) => holds(status, comparison))
    .flatMap((status) => {
      const hasRun = status === 'completed' || status === 'failed';
      return both(hasRun ? other.runs : ALWAYS, [[statusIs(other.step.id, status)]]);
    });
}

/** Why a comparison with a step's status or output cannot come out as its author hopes. */
function stepFault(
  comparison: Comparison,
  other: Reach,
  reader: Listed,
  needs: string[],
): string | undefined {
  const { path = [], op, value } = comparison;
  const { id, type, forEach } = other.step;
  const shown = JSON.stringify(value);
  if (type === 'approval' && forEach === undefined && path.slice(2).join() === 'output,decision') {
    if (value === 'approve') return undefined;
    return `the decision is never ${shown}: it is "approve", or else the step fails. To act on a rejection, give "${id}" required: false and test for the status "failed"`;
  }
  if (!isStatus(comparison)) return undefined;
  if (!STATUSES.includes(String(value)))
    return `a status is never ${shown}; it is "completed", "failed" or "skipped"`;
  const seen = visibleStatuses(other, reader);
  const awaitsFailure = op === '==' ? value === 'failed' : value === 'completed' && !seen.includes('skipped');
  if (!awaitsFailure) return undefined;
  const mends = [
    ...(seen.includes('failed') ? [] : [`give "${id}" required: false`]),
    ...(needs.includes(id) ? [`take "${id}" out of this step's deps and references`] : []),
  ];
  if (mends.length === 0) return undefined;
  const why = seen.includes('failed')
    ? 'it needs that step to complete'
    : `a required step that fails ends ${other.list.groups.length > 0 ? 'its group' : 'the run'}`;
  return `"${reader.step.id}" never runs after "${id}" has failed, since ${why}; ${mends.join(', and ')}`;
}

function inputFault({ path = [], value }: Comparison, { inputs = {} }: Plan): string | undefined {
  const [root, name = ''] = path;
  const type = root === 'inputs' && path.length === 2 ? own(inputs, name)?.type : undefined;
  if (type === undefined || type === 'string' || type === typeof value) return undefined;
  const advice =
    typeof value === 'string' && type !== 'array' && type !== 'object' ? '; leave out the quotes' : '';
  return `the input "${name}" has the type ${type}, so it is never ${JSON.stringify(value)}${advice}`;
}
