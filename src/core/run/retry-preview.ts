import type { RetryPreview } from '../view/retry-preview.js';
import { awaitedBy, repeaters } from './redo/replaced.js';
import { shownId, staleGate } from './redo/review.js';
import { stalenessOf } from './redo/stale.js';
import { unsettledUndo } from './redo/undo.js';
import { type Retry, retry } from './retry.js';
import { nodeOf, type RunState, stepOf } from './state.js';
import type { StepState } from './step-state.js';
import { inDependencyOrder, partsOf, planSteps, waitsFor } from './steps/graph.js';
import { isOpener } from '../plan/step-id.js';
import { isGroup } from './steps/nesting.js';
import { kindOf } from './steps/kinds.js';

/** What a retry would do, as far as can be told before anything runs. It is the retry itself, made on a copy. */
export function previewRetry(ended: RunState, request: Retry, nowMs: number): RetryPreview {
  const state = structuredClone(ended);
  state.spec.review = false;
  retry(state, structuredClone(request), nowMs);
  const questions = questionsOf(state);
  const shaky = behindUnsettled(state);
  const { target } = staleGate(state) ?? {};
  const atGate = new Set(target?.kind === 'stale' ? target.steps : []);
  const preview: RetryPreview = { keep: [], rerun: [], stale: [], ask: [], why: {} };
  const why: [string, string][] = [];
  for (const step of planSteps(state)) {
    for (const part of partsOf(state, step)) {
      const id = shownId(part);
      const question = questions.get(part.id) ?? questionAbout(state, part);
      const asked = question !== undefined || atGate.has(part.id);
      if (((part.aside && step.items) || isOpener(part.id)) && !asked) continue;
      // A group's opener has spoken for it.
      if (isGroup(state, part) && preview.ask.includes(id)) continue;
      const stale =
        whyStale(state, part, asked) ?? (part.status === 'completed' ? shaky.get(step.id) : undefined);
      if (stale) preview.stale.push(id);
      else if (!asked) preview[part.status === 'completed' ? 'keep' : 'rerun'].push(id);
      if (asked) preview.ask.push(id);
      const reason = question ?? stale;
      if (reason) why.push([id, reason]);
    }
  }
  return { ...preview, why: Object.fromEntries(why) };
}

function whyStale(state: RunState, part: StepState, asked: boolean): string | undefined {
  const { work } = part;
  const why = stalenessOf(state, part)?.why;
  if (why === undefined) return work?.stale && 'it was kept on ground that has changed';
  const awaitsValues = work?.effect === 'idempotent' && !work.stale && !asked && !state.staleAnswer;
  return awaitsValues ? `${why}; it runs again if its values are the same, and if not you may be asked` : why;
}

function questionsOf(state: RunState): Map<string, string> {
  const questions = new Map(repeaters(state).map(({ id }) => [id, 'it may repeat what a replaced step did']));
  for (const step of planSteps(state)) {
    const replaced = awaitedBy(state, step);
    if (replaced)
      questions.set(
        step.id,
        `it may repeat the interrupted call of ${replaced.node}, which is settled first`,
      );
    const undo = unsettledUndo(state, step);
    if (undo) questions.set(undo.step, 'its undo did not end well');
  }
  return questions;
}

function questionAbout(state: RunState, part: StepState): string | undefined {
  if (part.interrupted)
    return 'its call was interrupted: a probe or a person must say whether it took effect';
  if (part.status !== 'pending' || kindOf(nodeOf(state, part.node).def).work.by !== 'gate') return undefined;
  return part.gatesOpened > 0 ? 'its approval is asked for again' : 'it is an approval';
}

/** The steps that become stale if an undo before them turns out to have done its work, each with that reason. */
function behindUnsettled(state: RunState): Map<string, string> {
  const reasons = new Map<string, string>();
  for (const id of inDependencyOrder(state)) {
    for (const before of waitsFor(nodeOf(state, id))) {
      const reason = unsettledUndo(state, stepOf(state, before))
        ? `it rests on ${before}, whose undo may have done its work`
        : reasons.get(before);
      if (reason) reasons.set(id, reason);
    }
  }
  return reasons;
}
