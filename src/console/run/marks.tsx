import { Fragment, type ReactNode } from 'react';
import { marksOf, type StepMark } from '../../core/view/rework.js';
import type { StepView } from '../../core/view/schema.js';
import { Badge } from '../parts.js';

/** With a mark that `stands`, the step's work still counts as done. */
const MARKS: Record<StepMark, { tone: string; meaning: string; stands?: true }> = {
  stale: {
    tone: 'waiting',
    meaning: 'It was kept, though something that it rests on has changed since.',
    stands: true,
  },
  undone: { tone: 'cancelled', meaning: 'Its undo has run.' },
  'partly undone': { tone: 'cancelled', meaning: 'The undo of a step inside it has run.' },
  'undo failed': { tone: 'failed', meaning: 'Its effect may remain.' },
  'output unknown': {
    tone: 'waiting',
    meaning: 'It had its effect, but its output was lost to an interruption or a full disk.',
    stands: true,
  },
};

export function isDone(step: StepView): boolean {
  return step.status === 'completed' && marksOf(step).every((mark) => MARKS[mark].stands);
}

export function StepBadge({ of: step }: { of: StepView }): ReactNode {
  return <Badge status={toneOf(step)}>{step.sleep ? 'sleeping' : step.status}</Badge>;
}

export function Marks({ of: step }: { of: StepView }): ReactNode {
  return marksOf(step).map((mark) => (
    <Fragment key={mark}>
      {' '}
      <span className={`badge ${MARKS[mark].tone}`} title={MARKS[mark].meaning}>
        {mark}
      </span>
    </Fragment>
  ));
}

/** A step's colour: that of its first mark, so that a marked step is never green, or else of its status. */
export function toneOf(step: StepView, [first]: StepMark[] = marksOf(step)): string {
  return first ? MARKS[first].tone : step.status;
}
