import type { ReactNode } from 'react';
import { lastLines } from '../../core/view/last-lines.js';
import { roundText, withItem } from '../../core/view/nesting.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { StepLink } from '../address.js';
import { useTopic } from '../data/queries.js';
import { oneLine, visible } from '../format.js';
import { Took } from '../parts.js';

const MOST_STEPS = 8;
const MOST_TAILS = 3;
const TAIL_LINES = 4;

/** What a run that has not ended is doing, and what its other steps wait for. */
export function Now({ run }: { run: RunView }): ReactNode {
  const working = run.steps.filter(({ doing }) => doing);
  const held = run.steps.filter(({ waitsFor }) => waitsFor);
  const steps = [...working, ...held.filter(({ sleep }) => sleep), ...held.filter(({ sleep }) => !sleep)];
  const tailed = working.filter(({ doing }) => doing?.command).slice(0, MOST_TAILS);
  if (run.parked || (!run.doing && steps.length === 0)) return null;
  return (
    <section className="card stack tight now" aria-label="Now">
      {run.doing && <code className="clip">{oneLine(run.doing.what)}</code>}
      {steps.slice(0, MOST_STEPS).map((step) => (
        <div key={step.id}>
          <p className="clip">
            <StepLink step={step.id}>{oneLine(withItem(step.id, step.item))}</StepLink>{' '}
            {step.round !== undefined && <span className="muted">{roundText(step)} · </span>}
            {step.doing && <code>{oneLine(step.doing.what)}</code>}{' '}
            <span className="muted">
              {step.doing ? (
                <Took of={{ startedAt: step.doing.since, endedAt: null }} />
              ) : (
                `waits for ${oneLine(step.waitsFor ?? '')}`
              )}
            </span>
          </p>
          {tailed.includes(step) && <Tail run={run.id} step={step} />}
        </div>
      ))}
      {steps.length > MOST_STEPS && <p className="muted">And {steps.length - MOST_STEPS} more.</p>}
    </section>
  );
}

function Tail({ run, step }: { run: string; step: StepView }): ReactNode {
  const { data } = useTopic('commands', { id: run, step: step.id, limit: 1, bytes: 4000 });
  const lines = lastLines(data?.items[0]?.log.map(({ text }) => text).join('') ?? '', TAIL_LINES);
  return lines.length > 0 && <pre>{visible(lines.join('\n'))}</pre>;
}
