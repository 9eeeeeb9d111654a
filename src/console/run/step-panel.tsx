import { type ReactNode, useEffect, useRef } from 'react';
import { isInside } from '../../core/plan/step-id.js';
import { causeOf, childrenIn, isGroup, roundText, withItem } from '../../core/view/nesting.js';
import { hadInlinePlan } from '../../core/view/rework.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { describeSleep } from '../../core/view/waits.js';
import { StepLink, useAddress } from '../address.js';
import { ChangesTab } from '../files/changes.js';
import { count, dollars, oneLine, plain, visible } from '../format.js';
import { Ago, Alert, Tabs, Took } from '../parts.js';
import { useRole } from '../session.js';
import { Call, Definition, useDefinition } from './definition.js';
import { ForkForm } from './fork-form.js';
import { Logs } from './logs.js';
import { Marks, StepBadge } from './marks.js';
import { Checks, OutputView, Transcript } from './records.js';
import { SendForm } from './send-form.js';
import { byUrgency } from './shapes.js';
import { StepList } from './step-list.js';

export function StepPanel({ run, step }: { run: RunView; step: StepView }): ReactNode {
  const { id, type, status, usage, checks, undo } = step;
  const inside = childrenIn(run.steps);
  const items = inside(id).filter((each) => each.id.endsWith(']'));
  const inner = items.length === 0 ? run.steps.filter((each) => isInside(each.id, id)) : [];
  const cause = causeOf(step, inside);
  const ran = step.tries > 0 && items.length === 0 && (!isGroup(step) || checks.length > 0);
  const around = run.steps.find((each) => each.id === step.parent);
  const mayFork = useRole(hadInlinePlan(run) ? 'admin' : 'runner');
  const address = useAddress();
  const isChosen = address.query.get('step') === id;
  const forking = isChosen && address.query.get('form') === 'fork';
  const definition = useDefinition(run, step);
  const title = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    // On a phone the panel is far below the link that chose it.
    if (isChosen) title.current?.scrollIntoView({ block: 'nearest' });
  }, [isChosen]);
  const recorded = run.files !== undefined;
  const forkable = mayFork && recorded && status === 'completed' && !step.finally && !step.superseded;
  const acts = !['approval', 'merge', 'wait', 'value'].includes(type);
  const facts = [
    type,
    step.agent,
    step.finally && 'finally',
    roundText(step),
    step.tries > 1 && `try ${step.tries}`,
    usage && `${dollars(usage.usd)} for ${count(usage.tokens, 'token')}`,
    undo?.status === 'running' && 'undoing',
  ];
  return (
    <section className="card stack" aria-label="Step">
      <div className="heading">
        <h2 ref={title}>{oneLine(withItem(id, step.item))}</h2>
        <StepBadge of={step} />
        <Marks of={step} />
        <small className="muted end">
          {facts.filter(Boolean).join(' · ')}
          {step.startedAt && ' · '}
          <Took of={step} />
        </small>
        {forkable && !forking && (
          <button onClick={() => address.replace({ step: id, form: 'fork' })}>Fork from here</button>
        )}
      </div>
      {forkable && forking && <ForkForm run={run} step={id} />}
      {around && (
        <p className="muted">
          In <StepLink step={around.id}>{oneLine(withItem(around.id, around.item))}</StepLink>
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
      <Call run={run} step={step} definition={definition} />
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
          It failed at <StepLink step={cause.id}>{cause.id}</StepLink>.
        </p>
      )}
      <Alert>{plain([step.error?.message, undo?.error?.message].filter(Boolean).join('\n'))}</Alert>
      <Tabs
        label="About the step"
        name="part"
        panels={{
          Items: items.length > 0 && <StepList steps={byUrgency(items)} />,
          Steps: inner.length > 0 && <StepList steps={inner} />,
          Output: (status === 'completed' || step.output !== null) && (
            <OutputView run={run.id} step={id} of={step} />
          ),
          Transcript: ran && type === 'agent' && <Transcript run={run} conversation={id} />,
          Logs: ran && acts && <Logs run={run.id} step={step} />,
          Changes: recorded && acts && step.startedAt !== null && <ChangesTab run={run} step={id} />,
          Checks: checks.length > 0 && <Checks checks={checks} />,
          Definition: definition !== undefined && <Definition of={definition} />,
        }}
      />
    </section>
  );
}
