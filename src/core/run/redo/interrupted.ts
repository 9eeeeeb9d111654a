// A call that was cut short may have had its effect. Before its step acts again, that is found out with the
// call's own values and key, whatever the values are by then.
import { canonical, own } from '../../json.js';
import type { Call, Done, Failed, ToolCall } from '../call.js';
import { enqueue } from '../queue.js';
import { nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { recordWork, undoAsOfNow } from './record.js';
import { actionOf, digestOf } from './redefine.js';
import { giveUp } from './reopen.js';

export function interrupt(state: RunState, part: StepState, { cleared, ...call }: ToolCall): void {
  const resumes = call.resumes ?? call.position;
  const undo = undoAsOfNow(state, part);
  part.interrupted = { madeIn: part.ranIn, undo, ...part.interrupted, call: { ...call, resumes } };
}

export function resolveInterrupted(state: RunState, part: StepState): void {
  if (!part.interrupted) return;
  stepOf(state, part.node).settling = true;
  enqueue(state, { of: 'interrupted', step: part.id }, `${part.id}: settle the interrupted call`, {
    ...part.interrupted.call,
    position: `${part.id}/${++part.try}/settle`,
    step: part.aside ? part.node : part.id,
    folder: state.spec.workspace,
    resolveOnly: true,
  });
}

export function interruptedResolved(state: RunState, part: StepState, outcome: Done | Failed): void {
  const step = stepOf(state, part.node);
  const { interrupted } = part;
  delete step.settling;
  if (outcome.kind === 'done') {
    const { madeIn: doneIn, redefined, action, missing } = interrupted ?? {};
    recordWork(state, part, {
      output: outcome.output,
      ...outcome.journal,
      doneIn,
      redefined,
      missing,
      action: action ?? digestOf(nodeOf(state, part.node).def),
      unforeseen: state.replaced?.includes(part.id) || undefined,
      checksOnly: true,
    });
    if (interrupted?.bygone) delete part.work;
  } else if (outcome.absent) {
    part.resumes = interrupted?.call.resumes;
    delete part.interrupted;
  } else return giveUp(state, step, outcome.error);
  state.unreviewed = true;
}

/** A step that does the same as one of `unsettledWork` takes over its key, and with that its doubt. */
export function claimMigrated(state: RunState, step: StepState): void {
  if (!state.unsettledWork?.length || step.interrupted) return;
  const work = actionOf(nodeOf(state, step.node).def) + canonical(step.item ?? null);
  const index = state.unsettledWork.findIndex((left) => left.work === work);
  if (index >= 0) step.resumes = state.unsettledWork.splice(index, 1)[0]?.position;
}

/** If the call is a model's tool use that may have acted, whoever next makes the same one takes over its doubt. */
export function noteUnsettledUse(state: RunState, { owner, request }: Call<'tool'>): void {
  if (owner.of !== 'conversation') return;
  const use = own(state.conversations, owner.conversation)?.uses.find(({ id }) => id === owner.use);
  if (use && !use.reads) state.unsettledUses[use.fingerprint] = request.resumes ?? request.position;
}
