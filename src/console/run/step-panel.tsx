import { type ReactNode, useState } from 'react';
import { isInside } from '../../core/plan/step-id.js';
import { causeOf, childrenIn, isGroup, roundText, withItem } from '../../core/view/nesting.js';
import { hadInlinePlan } from '../../core/view/rework.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { describeSleep } from '../../core/view/sleep.js';
import { ChangesTab } from '../files/changes.js';
import { count, dollars, oneLine, plain, took, visible } from '../format.js';
import { Ago, Alert, Tabs } from '../parts.js';
import { runLink } from '../route.js';
import { useRole } from '../session.js';
import { ForkForm } from './fork-form.js';
import { Logs } from './logs.js';
import { Marks, StepBadge } from './marks.js';
import { Checks, OutputView, Transcript } from './records.js';
import { SendForm } from './send-form.js';
import { byUrgency } from './shapes.js';
import { StepList } from './step-list.js';

export function StepPanel({ run, step, tab }: { run: RunView; step: StepView; tab?: string }): ReactNode {
  const { id, type, status, usage, checks, undo } = step;
  const inside = childrenIn(run.steps);
  const items = inside(id).filter((each) => each.id.endsWith(']'));
  const inner = items.length === 0 ? run.steps.filter((each) => isInside(each.id, id)) : [];
  const cause = causeOf(step, inside);
  const ran = step.startedAt !== null && items.length === 0 && (!isGroup(step) || checks.length > 0);
  const around = run.steps.find((each) => each.id === step.parent);
  const mayFork = useRole(hadInlinePlan(run) ? 'admin' : 'runner');
  const [forking, setForking] = useState(false);
  const recorded = run.files !== undefined;
  const forkable = mayFork && recorded && status === 'completed' && !step.finally && !step.superseded;
  const acts = !['approval', 'merge', 'wait', 'value'].includes(type);
  const facts = [
    type,
    step.finally && 'finally',
    roundText(step),
    took(step),
    step.tries > 1 && `try ${step.tries}`,
    usage && `${dollars(usage.usd)} for ${count(usage.tokens, 'token')}`,
    undo?.status === 'running' && 'undoing',
  ];
  return (
    <section className="card stack" aria-label="Step">
      <div className="heading">
        <h2>{oneLine(withItem(id, step.item))}</h2>
        <StepBadge of={step} />
        <Marks of={step} />
        <small className="muted end">{facts.filter(Boolean).join(' · ')}</small>
        {forkable && !forking && <button onClick={() => setForking(true)}>Fork from here</button>}
      </div>
      {forking && <ForkForm run={run} step={id} onClose={() => setForking(false)} />}
      {around && (
        <p className="muted">
          In <a href={runLink(run.id, around.id)}>{oneLine(withItem(around.id, around.item))}</a>
          {around.round !== undefined && `, ${roundText(around)}`}
        </p>
      )}
      {step.until !== undefined && (
        <p className="muted">
          {items.length > 0 ? 'Each item' : 'It'} repeats until <code>{visible(step.until)}</code>
        </p>
      )}
      {step.sleep && (
        <p className="muted">
          It waits for {describeSleep(step.sleep)} (<Ago at={step.sleep.until} />
          ).
        </p>
      )}
      {step.description && <p className="message">{visible(step.description)}</p>}
      {status === 'waiting' && <p className="muted">It waits for a decision at its gate, above.</p>}
      {step.reason && <p className="muted">{visible(step.reason)}</p>}
      {status === 'pending' && (
        <p className="muted">Not started{step.waitsFor && `. It waits for ${visible(step.waitsFor)}`}.</p>
      )}
      {step.sleep?.event !== undefined && (
        <SendForm key={step.sleep.until} run={run.id} name={step.sleep.event} />
      )}
      {cause !== step && (
        <p className="muted">
          It failed at <a href={runLink(run.id, cause.id)}>{cause.id}</a>.
        </p>
      )}
      <Alert>{plain([step.error?.message, undo?.error?.message].filter(Boolean).join('\n'))}</Alert>
      {(step.startedAt !== null || inner.length > 0) && (
        <Tabs
          label="About the step"
          linked={tab}
          panels={{
            Items: items.length > 0 && <StepList run={run.id} steps={byUrgency(items)} />,
            Steps: inner.length > 0 && <StepList run={run.id} steps={inner} />,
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
