// The buttons of each form of gate, and what each of them does.
import { isObject } from '../../core/json.js';
import { changesOf, formOf, type GateForm } from '../../core/view/gate-form.js';
import type { GateView } from '../../core/view/schema.js';

export interface Choice {
  /** `revise` is a rejection whose comment goes to a model. All but that and `reject` approve, some with that outcome. */
  id: 'approve' | 'happened' | 'retry' | 'keep' | 'rerun' | 'revise' | 'reject';
  label: string;
  does: string;
  /** It is sent without the comment, which would make it another choice or pass for an answer. */
  silent?: boolean;
}

export const TITLES: Record<GateForm, string> = {
  approval: 'Approval',
  plan: 'Plan review',
  tool: 'Permission',
  budget: 'Budget',
  doubt: 'In doubt',
  failed_undo: 'Undo failed',
  unknown_output: 'Unknown output',
  possible_repeat: 'Possible repeat',
  next_attempt: 'Next attempt',
  stale: 'Stale work',
  changes: 'Changes',
  question: 'Question',
};

const choice = (id: Choice['id'], label: string, does: string): Choice => ({ id, label, does });
const STOP = choice('reject', 'Stop the run', 'It ends here, and can be retried later.');
const FAIL = choice(
  'reject',
  'Fail the step',
  'Nothing is repeated, and what depends on the step does not run.',
);

const CHOICES: Record<GateForm, Choice[]> = {
  approval: [
    choice('approve', 'Approve', 'The run goes on past this step.'),
    choice('reject', 'Reject', 'The step fails, and what depends on it does not run.'),
  ],
  plan: [
    choice('approve', 'Run this plan', 'Its steps start now.'),
    choice('revise', 'Request changes', 'The planner gets your comment, and proposes another plan.'),
    { ...STOP, does: 'It ends, and this plan does not run.' },
  ],
  tool: [
    choice('approve', 'Allow', 'It runs, exactly as shown.'),
    choice(
      'reject',
      'Refuse',
      'It does not run. An agent is told so, with your comment. Any other step fails.',
    ),
  ],
  budget: [
    choice('approve', 'Raise the budget', 'The run goes on. Limits that you leave alone stay as they are.'),
    STOP,
  ],
  doubt: [
    choice(
      'happened',
      'It happened',
      'It is not run again. Unless you give its output, you are asked if a later step needs it.',
    ),
    choice('retry', 'Run it again', 'If it did happen after all, it then happens twice.'),
    FAIL,
  ],
  failed_undo: [
    choice('happened', 'The undo did its work', 'The step counts as undone, and runs again.'),
    choice('retry', 'Run the undo again', 'If it then succeeds, the step runs again.'),
    choice('keep', 'The effect stands', 'The step counts as done, and does not run again.'),
    FAIL,
  ],
  unknown_output: [
    choice('approve', 'Use this output', 'Later steps get exactly this text, even if it is empty.'),
    FAIL,
  ],
  possible_repeat: [
    choice('retry', 'Run all the same', 'The new plan runs, though it may repeat that effect.'),
    STOP,
  ],
  next_attempt: [choice('approve', 'Start the next attempt', 'It may repeat what the last one did.'), FAIL],
  stale: [
    choice('rerun', 'Run them again', 'Their effects happen once more.'),
    choice('keep', 'Keep them', 'Their old results are used, and marked as stale.'),
    STOP,
  ],
  changes: [
    choice('approve', 'Apply', 'Merges these changes into the workspace.'),
    choice('revise', 'Request changes', 'The model gets your comment, goes on in the copy, and asks again.'),
    { ...STOP, does: 'Nothing is applied. The copy is kept, and can still be applied.' },
  ],
  question: [choice('approve', 'Send the answer', 'The model goes on with it.'), { ...STOP, silent: true }],
};

const UNANSWERED: Choice = {
  ...choice('reject', 'Do not answer', 'The agent goes on by its own judgement, or gives up.'),
  silent: true,
};

export function choicesOf(gate: GateView): Choice[] {
  const { kind, subject, step, quorum = 1 } = gate;
  // A plan gate of an earlier build does not say. A planner's plan is marked as a model's.
  const revisable = subject.revisable ?? (isObject(subject.plan) && subject.plan.origin === 'model');
  return CHOICES[formOf(gate)].flatMap((each): Choice | [] => {
    if (each.id === 'revise' && !revisable) return [];
    if (each.id === 'reject' && kind === 'question' && step !== null) return UNANSWERED;
    if (each.id === 'reject' && revisable) return { ...each, silent: true };
    if (each.id !== 'approve') return each;
    if (quorum > 1) return { ...each, does: `Counts as one of the ${quorum} approvals that the step needs.` };
    const { conflicts = [], branches = [] } = changesOf(gate) ?? {};
    if (conflicts.length > 0)
      return { ...each, does: 'Tries again. First take back or move the edits that collide.' };
    return branches.length > 0 ? { ...each, does: `${each.does} The commits arrive as new branches.` } : each;
  });
}

/** The button that stands for a decision, however it was made. */
export function chosenBy(
  gate: GateView,
  { approves, comment, edit }: { approves: boolean } & Pick<GateView, 'comment' | 'edit'>,
): Choice | undefined {
  const ids = approves
    ? [isObject(edit) && edit.outcome, 'approve']
    : [comment?.trim() && 'revise', 'reject'];
  const choices = choicesOf(gate);
  return ids.flatMap((id) => choices.find((each) => each.id === id) ?? [])[0];
}
