import { Fragment, type ReactNode } from 'react';
import { marksOf, type StepMark } from '../../core/view/rework.js';
import type { StepView } from '../../core/view/schema.js';
import { Badge } from '../parts.js';

const MARKS: Record<StepMark, { tone: string; meaning: string }> = {
  stale: { tone: 'waiting', meaning: 'It was kept, though something that it rests on has changed since.' },
  undone: { tone: 'cancelled', meaning: 'Its undo has run.' },
  'partly undone': { tone: 'cancelled', meaning: 'The undo of a step inside it has run.' },
  'undo failed': { tone: 'failed', meaning: 'Its effect may remain.' },
  'output unknown': {
    tone: 'waiting',
    meaning: 'It had its effect, but its output was lost to an interruption or a full disk.',
  },
};

/** Work that was taken back, or that was to be, is never green. */
export function isDone({ status, undone, undoneInside, undoFailed }: StepView): boolean {
  return status === 'completed' && !(undone ?? undoneInside ?? undoFailed);
}

export function StepBadge({ of: step }: { of: StepView }): ReactNode {
  return (
    <Badge status={step.status === 'completed' && !isDone(step) ? 'cancelled' : step.status}>
      {step.sleep ? 'sleeping' : step.status}
    </Badge>
  );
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

/** The colour that the first mark gives a step. */
export function toneOf([first]: StepMark[]): string | undefined {
  return first && MARKS[first].tone;
}
