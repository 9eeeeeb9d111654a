import type { ReactNode } from 'react';
import type { RunView } from '../../core/view/schema.js';
import { stageOf } from '../../core/view/waits.js';
import { count, dollars, took } from '../format.js';
import { Ago, Badge } from '../parts.js';
import { isDone } from './marks.js';

const COLOURS = 4;

export function Figures({ run }: { run: RunView }): ReactNode {
  const steps = run.steps.filter(({ superseded }) => !superseded);
  const done = steps.filter(isDone).length;
  const marked = (mark: 'undone' | 'undoFailed' | 'stale'): number =>
    steps.filter((step) => step[mark]).length;
  // Once a run has stopped, all its steps count as ended.
  const stopped = run.status === 'failed' || run.status === 'cancelled';
  return (
    <div className="figures">
      <section className="card stack tight" aria-label="Progress">
        <p className="figure">
          <b>{done.toLocaleString('en')}</b>{' '}
          <span className="muted">of {count(steps.length, 'step')} completed</span>{' '}
          {marked('undone') > 0 && <Badge status="cancelled">{marked('undone')} undone</Badge>}{' '}
          {marked('undoFailed') > 0 && (
            <Badge status="failed">{count(marked('undoFailed'), 'undo')} failed</Badge>
          )}{' '}
          {marked('stale') > 0 && <Badge status="waiting">{marked('stale')} stale</Badge>}
        </p>
        <progress
          className={run.status}
          max={100}
          value={stopped ? (100 * done) / (steps.length || 1) : run.progress}
          aria-label={stopped ? 'Steps completed' : 'Steps ended'}
        />
        <small className="muted">
          Started <Ago at={run.startedAt} /> ·{' '}
          {run.endedAt ? `took ${took(run)}` : stageOf({ ...run, phase: run.parked ? 'waiting' : run.phase })}
        </small>
      </section>
      <Budget run={run} />
    </div>
  );
}

function Budget({ run: { usage, budget } }: { run: RunView }): ReactNode {
  const models = Object.entries(usage.byModel);
  const isPriced = usage.usd !== null;
  // Without every price, the bar shows a limit that still binds.
  const unit = isPriced ? 'usd' : budget.tokens === undefined ? 'modelCalls' : 'tokens';
  const whole = Math.max(budget[unit] ?? 0, usage[unit] ?? 0) || 1;
  const facts = [
    isPriced && (budget.usd === undefined ? 'spent' : `of ${dollars(budget.usd)}`),
    unit === 'modelCalls' &&
      `· ${count(usage.modelCalls, 'call')}${budget.modelCalls === undefined ? '' : ` of ${budget.modelCalls.toLocaleString('en')}`}`,
    `· ${count(usage.tokens, 'token')}${budget.tokens === undefined ? '' : ` of ${budget.tokens.toLocaleString('en')}`}`,
    usage.unconfirmedUsd > 0 && `· ${dollars(usage.unconfirmedUsd)} unconfirmed`,
  ];
  return (
    <section className="card stack tight" aria-label="Budget">
      <p className="figure">
        <b>{isPriced ? dollars(usage.usd) : 'Cost unknown'}</b>{' '}
        <span className="muted">{facts.filter(Boolean).join(' ')}</span>
      </p>
      <div className="meter">
        {models.map(([model, spent], index) => (
          <span
            key={model}
            className={`model-${index % COLOURS}`}
            style={{ width: `${((spent[unit] ?? 0) / whole) * 100}%` }}
          />
        ))}
      </div>
      <small className="heading muted">
        {models.length === 0 && 'No model has been called'}
        {models.map(([model, spent], index) => (
          <span key={model}>
            <i className={`swatch model-${index % COLOURS}`} /> {model} {dollars(spent.usd)},{' '}
            {count(spent.modelCalls, 'call')}
          </span>
        ))}
      </small>
      {!isPriced && budget.usd !== undefined && (
        <small className="muted">
          The limit of {dollars(budget.usd)} cannot count a model with no price.
        </small>
      )}
    </section>
  );
}
