import { useState, type ReactNode } from 'react';
import { ancestorsOf } from '../../core/plan/step-id.js';
import { roundText, withItem } from '../../core/view/nesting.js';
import { marksOf } from '../../core/view/rework.js';
import type { StepView } from '../../core/view/schema.js';
import { StepLink } from '../address.js';
import { dollars, oneLine } from '../format.js';
import { Some, Took } from '../parts.js';
import { Marks, StepBadge } from './marks.js';

export function StepList({ steps, selected }: { steps: StepView[]; selected?: string }): ReactNode {
  const [filter, setFilter] = useState('');
  const found = steps.filter((step) =>
    [step.id, step.item, step.status, ...marksOf(step)]
      .join(' ')
      .toLowerCase()
      .includes(filter.trim().toLowerCase()),
  );
  const ids = new Set(found.map(({ id }) => id));
  const depthOf = ({ id }: StepView): number => ancestorsOf(id).filter((each) => ids.has(each)).length;
  return (
    <>
      <input
        aria-label="Find a step"
        placeholder="Find a step by id or status"
        onChange={(event) => setFilter(event.target.value)}
      />
      <div className="list">
        {found.length === 0 && <p className="muted">No step matches.</p>}
        <Some of={found}>
          {(step) => (
            <StepLink
              key={step.id}
              className="step-row"
              step={step.id}
              aria-current={step.id === selected}
              data-row
            >
              <StepBadge of={step} />
              <span className="clip" style={{ paddingLeft: `${depthOf(step)}em` }}>
                {oneLine(withItem(step.id, step.item))}
                <Marks of={step} />{' '}
                <small className="muted">
                  {[step.agent, step.finally && 'finally', roundText(step)].filter(Boolean).join(' · ')}
                </small>
              </span>
              <small className="muted number">{step.usage && dollars(step.usage.usd)}</small>
              <small className="muted number">
                <Took of={step} />
              </small>
            </StepLink>
          )}
        </Some>
      </div>
    </>
  );
}
