import { type ReactNode, useState } from 'react';
import { hadInlinePlan } from '../../core/view/rework.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { ChangesTab } from '../files/changes.js';
import { count, dollars, plain, took, visible } from '../format.js';
import { Alert, Badge, Tabs } from '../parts.js';
import { useRole } from '../session.js';
import { ForkForm } from './fork-form.js';
import { Logs } from './logs.js';
import { Marks } from './marks.js';
import { Checks, OutputView, Transcript } from './records.js';
import { SendForm } from './send-form.js';
import { byUrgency } from './shapes.js';
import { StepList } from './step-list.js';

export function StepPanel({ run, step, tab }: { run: RunView; step: StepView; tab?: string }): ReactNode {
  const { id, type, status, usage, checks, undo } = step;
  const items = run.steps.filter(({ parent }) => parent === id);
  const ran = step.startedAt !== null && items.length === 0;
  const mayFork = useRole(hadInlinePlan(run) ? 'admin' : 'runner');
  const [forking, setForking] = useState(false);
  const recorded = run.files !== undefined;
  const forkable = mayFork && recorded && status === 'completed' && !step.parent && !step.superseded;
  const acts = type !== 'approval' && type !== 'merge';
  const facts = [
    type,
    took(step),
    step.tries > 1 && `try ${step.tries}`,
    usage && `${dollars(usage.usd)} for ${count(usage.tokens, 'token')}`,
    undo?.status === 'running' && 'undoing',
  ];
  return (
    <section className="card stack" aria-label="Step">
      <div className="heading">
        <h2>{id}</h2>
        <Badge status={status} />
        <Marks of={step} />
        <small className="muted end">{facts.filter(Boolean).join(' · ')}</small>
        {forkable && !forking && <button onClick={() => setForking(true)}>Fork from here</button>}
      </div>
      {forking && <ForkForm run={run} step={id} onClose={() => setForking(false)} />}
      {step.description && <p className="message">{visible(step.description)}</p>}
      {status === 'waiting' && <p className="muted">It waits for a decision at its gate, above.</p>}
      {step.reason && <p className="muted">{visible(step.reason)}</p>}
      {status === 'pending' && (
        <p className="muted">Not started{step.waitsFor && `. It waits for ${visible(step.waitsFor)}`}.</p>
      )}
      {step.sleep?.event !== undefined && (
        <SendForm key={step.sleep.until} run={run.id} name={step.sleep.event} />
      )}
      <Alert>{plain([step.error?.message, undo?.error?.message].filter(Boolean).join('\n'))}</Alert>
      {step.startedAt !== null && (
        <Tabs
          label="About the step"
          linked={tab}
          panels={{
            Items: items.length > 0 && <StepList run={run.id} steps={byUrgency(items)} />,
            Output: (status === 'completed' || step.output !== null) && (
              <OutputView run={run.id} step={id} of={step} />
            ),
            Transcript: ran && type === 'agent' && <Transcript run={run} conversation={id} />,
            Logs: ran && acts && <Logs run={run.id} step={step} />,
            Changes: recorded && acts && <ChangesTab run={run} step={id} />,
            Checks: checks.length > 0 && <Checks checks={checks} />,
          }}
        />
      )}
    </section>
  );
}
