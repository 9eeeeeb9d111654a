import { useState, type ReactNode } from 'react';
import { withItem } from '../../core/view/nesting.js';
import type { RunView } from '../../core/view/schema.js';
import { StepLink } from '../address.js';
import { useTicks } from '../data/clock.js';
import { oneLine, span, took } from '../format.js';
import { Some } from '../parts.js';
import { criticalPath } from './critical-path.js';
import { Marks, toneOf } from './marks.js';

export function Timeline({ run, selected }: { run: RunView; selected: string | undefined }): ReactNode {
  const [onlyPath, setOnlyPath] = useState(false);
  useTicks(run.endedAt === null ? 1 : Infinity);
  const path = criticalPath(run.steps);
  const start = Date.parse(run.startedAt);
  const timeOf = (at: string | null): number => (at === null ? Date.now() : Date.parse(at)) - start;
  const total = Math.max(1, timeOf(run.endedAt));
  const percent = (ms: number): string => `${Math.max(0, Math.min(100, (ms / total) * 100))}%`;
  const steps = run.steps.filter(
    ({ id, startedAt }) => path.has(id) || (!onlyPath && startedAt !== null && !id.includes('[')),
  );
  return (
    <>
      <div className="heading">
        <label className="check">
          <input type="checkbox" onChange={(event) => setOnlyPath(event.target.checked)} />
          Only the critical path (◆)
        </label>
        <span className="muted end">0 to {span(total)}</span>
      </div>
      <div className="list">
        <Some of={steps}>
          {(step) => (
            <StepLink
              key={step.id}
              className={`lane ${toneOf(step)}${path.has(step.id) ? ' critical' : ''}`}
              step={step.id}
              aria-current={step.id === selected}
              data-row
            >
              <span className="clip">
                <i title="On the critical path">{path.has(step.id) && '◆'}</i>
                {oneLine(withItem(step.id, step.item))}
                <Marks of={step} />
              </span>
              <span className="track" title={step.status}>
                <span
                  style={{
                    left: percent(timeOf(step.startedAt)),
                    width: percent(timeOf(step.endedAt) - timeOf(step.startedAt)),
                  }}
                />
              </span>
              <small className="muted number">{took(step)}</small>
            </StepLink>
          )}
        </Some>
      </div>
    </>
  );
}
