import { type ReactNode, useEffect, useRef, useState } from 'react';
import { Link } from 'react-router';
import type { InboxGate } from '../../core/api/listings.js';
import { formOf, leadsWithCommand } from '../../core/view/gate-form.js';
import { withItem } from '../../core/view/nesting.js';
import { awaitsOnlyWorker } from '../../core/view/quorum.js';
import type { GateView } from '../../core/view/schema.js';
import { ChangesLink, runPath } from '../address.js';
import { hasStatus, useTopic } from '../data/queries.js';
import { oneLine, visible } from '../format.js';
import { Ago, Badge, Code } from '../parts.js';
import { useRole, useService } from '../session.js';
import type { Attempt } from './attempt.js';
import { TITLES } from './choices.js';
import { Decision } from './decision.js';
import { Approvals, Outcome, Pending } from './outcome.js';
import { useSteady } from './steady.js';
import { Subject } from './subject.js';

const SOON_MS = 86_400_000;

interface Props {
  name: string;
  gate: InboxGate;
  /** The list of open gates still has it. */
  isListed: boolean;
  linked: boolean;
  onHide: () => void;
}

/** The list says only that a gate has gone. Its run says how, and is watched until it does. */
function useLatest(listed: InboxGate, isListed: boolean, attempt: Attempt | undefined): InboxGate {
  const [ended, setEnded] = useState<GateView>();
  const enabled = !ended && (!isListed || attempt !== undefined);
  const { data: run, error } = useTopic('run', { id: listed.run }, { enabled });
  const inRun = enabled ? run?.gates.find(({ id }) => id === listed.id) : undefined;
  const isReplaced = enabled && (inRun ? inRun.openedAt > listed.openedAt : hasStatus(error, 404));
  const known = inRun?.openedAt === listed.openedAt ? inRun : undefined;
  const ending = [attempt?.gate, known].find((gate) => gate && gate.status !== 'open');
  if (!ended && (ending ?? isReplaced)) setEnded(ending ?? { ...listed, status: 'closed' });
  return { ...(ended ?? known ?? listed), run: listed.run, summary: listed.summary };
}

export function GateCard({ name, gate: listed, isListed, linked, onHide }: Props): ReactNode {
  const [attempt, setAttempt] = useState<Attempt>();
  const gate = useLatest(listed, isListed, attempt);
  const { run, step, status, pending, approvers } = gate;
  const { caller } = useService();
  const mayDecide = useRole('approver') && (approvers?.includes(caller.name) ?? true);
  const isOpen = status === 'open';
  const asks = isOpen && !awaitsOnlyWorker(gate);
  const card = useRef<HTMLElement>(null);
  const isSteady = useSteady(card, `${asks} ${status} ${gate.approvals?.length} ${pending?.at}`);
  const leads = leadsWithCommand(gate);
  const tone = !isOpen ? 'pending' : gate.kind === 'doubt' ? 'failed' : 'waiting';

  useEffect(() => {
    // The button that had the focus has gone.
    if (attempt && document.activeElement === document.body) card.current?.focus({ preventScroll: true });
  }, [asks, gate.approvals?.length]);

  return (
    <article
      ref={card}
      className={`card gate stack ${tone}`}
      tabIndex={-1}
      data-row
      aria-label={`${run}: ${gate.id}`}
    >
      <div className="heading gate-title">
        <Badge status={tone}>{TITLES[formOf(gate)]}</Badge>
        {step && <code className="muted clip">{oneLine(withItem(step, gate.item))}</code>}
        <small className="muted end">
          {isOpen ? (
            <Times of={gate} />
          ) : (
            <button className="quiet" onClick={onHide}>
              Hide
            </button>
          )}
        </small>
      </div>
      <About of={gate} linked={linked} />
      {leads && <Code value={gate.subject.command} />}
      <p className="message">{visible(leads ? gate.message.replace(/^[^\n]*\n/, '') : gate.message)}</p>
      <Subject run={run} gate={gate} />
      <Approvals gate={gate} />
      {gate.rule && (
        <p className="muted">
          To allow it for good, add to belay.yaml: <code>{visible(gate.rule)}</code>
        </p>
      )}
      {gate.copy && gate.kind !== 'changes' && (
        <p className="muted">
          The {gate.copy} changes files only in its private copy.{' '}
          <ChangesLink run={run} step={gate.copy === 'step' ? (step ?? undefined) : undefined}>
            See the diff so far
          </ChangesLink>
        </p>
      )}
      {!isOpen && <Outcome gate={gate} attempt={attempt} />}
      {isOpen && <Pending gate={gate} attempt={attempt} />}
      {asks && mayDecide && <Decision name={name} gate={gate} isSteady={isSteady} onAttempt={setAttempt} />}
      {asks && !mayDecide && (
        <p className="muted">This waits for {approvers?.join(' or ') ?? 'an approver'}.</p>
      )}
    </article>
  );
}

function Times({ of: { openedAt, expiresAt } }: { of: GateView }): ReactNode {
  return expiresAt && Date.parse(expiresAt) - Date.now() < SOON_MS ? (
    <>
      expires <Ago at={expiresAt} />
    </>
  ) : (
    <>
      opened <Ago at={openedAt} />
    </>
  );
}

/** What the run is for, and whose it is. */
function About({ of: { run, step, summary }, linked }: { of: InboxGate; linked: boolean }): ReactNode {
  const { goal, flow, workItem, startedBy } = summary ?? {};
  const title = visible(goal ?? flow ?? run);
  const facts = [(goal ?? flow) && run, workItem, startedBy && `started by ${startedBy}`];
  return (
    <div className="about">
      <h2>{linked ? <Link to={runPath(run, { step: step ?? undefined })}>{title}</Link> : title}</h2>
      <small className="muted">{oneLine(facts.filter(Boolean).join(' · '))}</small>
    </div>
  );
}
