// What becomes of stale work: it runs again, it is kept, or a person is asked.
import { openGate } from '../gates/gate.js';
import type { Gate } from '../gate-state.js';
import { hasEnded, nodeOf, type RunState, type StaleAnswer, stepOf } from '../state.js';
import type { Epoch, StepState } from '../step-state.js';
import { inDependencyOrder, liveRoundOf, partsOf, waitedForBy, waitsFor } from '../steps/graph.js';
import { kindOf } from '../steps/kinds.js';
import { ancestorsOf, isOpener, nameOf, shownAs } from '../../plan/step-id.js';
import { isGroup, spanOf } from '../steps/nesting.js';
import { hasEffect } from './record.js';
import { describeItem } from '../steps/results.js';
import { reopenFor } from './reopen.js';
import {
  approvalsOf,
  inheritCauses,
  markParts,
  showStale,
  type Staleness,
  stalenessOf,
  valuesChangedIn,
} from './stale.js';

const NAMED_IN_MESSAGE = 10;

export interface Question {
  id: string;
  why: string;
}

/** Goes through the whole plan after its ground has changed, so that one gate can ask about all that is stale. */
export function review(state: RunState): void {
  const order = inDependencyOrder(state);
  for (const id of order) {
    inheritCauses(state, id);
    reopenReport(state, stepOf(state, id));
  }
  const questions: Question[][] = [];
  const toRun = new Set<string>();
  const approvalSince = new Map<string, Epoch>();
  for (const id of order.toReversed()) {
    const [node, step] = [nodeOf(state, id), stepOf(state, id)];
    const after = waitedForBy(node);
    node.feedsWork = after.some((next) => toRun.has(next)) || undefined;
    // A group that is looking at its steps' results needs them to stay as they are.
    const isHeld = ancestorsOf(id).some((group) => stepOf(state, group).status === 'running');
    const asked =
      isHeld ||
      step.status === 'running' ||
      node.spoiled !== undefined ||
      (hasEnded(step) && step.status !== 'completed')
        ? []
        : decideStale(state, step, { valuesKnown: node.blockers === 0 });
    questions.push(asked);
    if (node.feedsWork || asked.length > 0 || (step.status === 'pending' && !step.incidental)) toRun.add(id);

    const since = after.reduce((last, next) => Math.max(last, approvalSince.get(next) ?? 0), 0);
    for (const approval of isHeld ? [] : approvalsOf(state, step)) {
      if ((approval.work?.doneIn ?? 0) >= since) continue;
      reopenFor(state, approval, 'what it released runs again, or on other values', true);
      step.incidental = true;
    }
    approvalSince.set(id, Math.max(since, needsApprovalSince(state, step)));
  }
  askAboutStale(state, questions.reverse().flat());
}

/** A merge reports on what comes before it, and a group on its steps. So each waits for whatever is tried again there. */
function reopenReport(state: RunState, step: StepState): void {
  const node = nodeOf(state, step.id);
  if (step.status !== 'completed' || (kindOf(node.def).work.by !== 'report' && !isGroup(state, step))) return;
  const open = waitsFor(node).find((id) => !hasEnded(stepOf(state, id)));
  if (open === undefined) return;
  reopenFor(state, step, `it reports on ${shownAs(open)}, which has not ended`, true);
  step.incidental = true;
}

/** An approval that is older than this does not release the step: it was given for other work. */
export function needsApprovalSince(state: RunState, step: StepState): Epoch {
  // An opener answers for steps that are not in the graph yet.
  const { def, definedIn = 0 } = nodeOf(state, shownAs(step.id));
  const standsForWork = isOpener(step.id) && (def.forEach !== undefined || step.repeatedIn !== undefined);
  if (step.status !== 'pending' || (kindOf(def).harmlessTwice && !standsForWork)) return 0;
  return Math.max(definedIn, step.repeatedIn ?? 0, valuesChangedIn(state, step));
}

/** Reruns or keeps each stale part of a step where nobody need be asked, and returns the others. */
export function decideStale(
  state: RunState,
  step: StepState,
  { valuesKnown }: { valuesKnown: boolean },
): Question[] {
  if (nodeOf(state, step.id).cutOffFrom !== undefined || isUnderWay(state, step)) {
    markParts(state, step);
    return [];
  }
  return partsOf(state, step).flatMap((part): Question[] => {
    const stale = stalenessOf(state, part);
    if (!stale) return [];
    const given = answerGivenFor(state, part);
    const repeatable = part.work?.effect === 'idempotent' && !part.work.redefined;
    if ((repeatable && !valuesKnown) || awaitsSettling(state, part)) return [];
    if (isHarmless(state, part) || (repeatable && valuesChangedIn(state, part) <= (part.work?.doneIn ?? 0))) {
      if (step.status === 'completed') step.incidental = true;
      reopenFor(state, part, stale.why, true);
    } else if (given) answerFor(state, part, stale, given);
    else if (stale.grave || part.status !== 'completed' || nodeOf(state, step.id).feedsWork)
      return [{ id: part.id, why: stale.why }];
    else showStale(state, part, stale.why);
    return [];
  });
}

/** Like a step that runs, a group in which one does goes on with the values that it began with. */
function isUnderWay(state: RunState, { id, status }: StepState): boolean {
  if (!isOpener(id) || status !== 'completed' || !nodeOf(state, id).restsOn) return false;
  return spanOf(state, shownAs(id)).some((each) => stepOf(state, each).status === 'running');
}

/** Whether a loop can start over unasked depends on what became of its interrupted calls. */
function awaitsSettling(state: RunState, part: StepState): boolean {
  if (!part.loop) return false;
  return liveRoundOf(state, part).some(({ status, interrupted }) => interrupted && status === 'pending');
}

/** A retry's answer is for the work that there was then. */
function answerGivenFor({ staleAnswer }: RunState, { work, loop }: StepState): StaleAnswer | undefined {
  return staleAnswer && ((loop ?? work)?.doneIn ?? 0) < staleAnswer.givenIn ? staleAnswer.outcome : undefined;
}

function isHarmless(state: RunState, part: StepState): boolean {
  if (!part.loop || part.loop.round === 1) return !hasEffect(state, part);
  const mayStand = (each: StepState): boolean =>
    Boolean(each.interrupted ?? each.loop?.effects) || (hasEffect(state, each) && !each.undone);
  return !liveRoundOf(state, part).some(mayStand);
}

function answerFor(state: RunState, part: StepState, { why }: Staleness, answer: StaleAnswer): void {
  if (answer === 'rerun') {
    delete stepOf(state, part.node).incidental;
    return reopenFor(state, part, why, true);
  }
  showStale(state, part, why);
  if (part.loop) Object.assign(part.loop, { keptIn: state.epoch, missing: undefined });
  if (part.work) Object.assign(part.work, { keptIn: state.epoch, redefined: undefined, missing: undefined });
}

/** One such gate is open at a time. What is found meanwhile is asked about after it. */
function askAboutStale(state: RunState, questions: Question[]): void {
  if (questions.length === 0 || state.halt || staleGate(state)) return;
  const steps = questions.map(({ id, why }) => shownQuestion(stepOf(state, id), why));
  const lines = steps.slice(0, NAMED_IN_MESSAGE).map(({ id, why }) => `${id}: ${why}.`);
  if (questions.length > lines.length) lines.push(`And ${questions.length - lines.length} more.`);
  openGate(state, {
    target: { kind: 'stale', steps: questions.map(({ id }) => id) },
    step: null,
    message: ['This finished work is stale. Run it again, or keep it as it is?', ...lines].join('\n'),
    subject: { steps },
  });
}

/** An item that has no place in the list just now goes by the place that it last had. */
export function shownId({ id, node }: StepState): string {
  return id === node ? shownAs(id) : node + (/\[\d+\]/.exec(nameOf(id))?.[0] ?? '');
}

function shownQuestion(part: StepState, why: string): { id: string; why: string } {
  return { id: shownId(part), why: part.aside ? `${why} (the item ${describeItem(part)})` : why };
}

export function staleGate(state: RunState): Gate | undefined {
  return Object.values(state.gates).find(({ target }) => target.kind === 'stale');
}

export function staleAnswered(state: RunState, ids: string[], answer: StaleAnswer): void {
  for (const part of ids.map((id) => stepOf(state, id))) {
    const stale = stalenessOf(state, part);
    if (stale) answerFor(state, part, stale, isUnderWay(state, part) ? 'keep' : answer);
  }
}
