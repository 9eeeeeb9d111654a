import { type ReactNode, useState } from 'react';
import type { DecideRequest } from '../../core/api/requests.js';
import { writeJson } from '../../core/json-text.js';
import type { JsonObject } from '../../core/json.js';
import { changesOf, formOf, type GateForm, leadsWithCommand } from '../../core/view/gate-form.js';
import { withItem } from '../../core/view/nesting.js';
import { awaitsOnlyWorker, describeQuorum, whyNotCounted } from '../../core/view/quorum.js';
import type { GateView } from '../../core/view/schema.js';
import { oneLine, visible } from '../format.js';
import { Ago, Alert, Badge, ChangesLink, Code } from '../parts.js';
import { useAction } from '../requests.js';
import { runLink } from '../route.js';
import { useRole, useSession } from '../session.js';
import { Approvals, useAnswers } from './approval.js';
import { Consequences } from './changes.js';
import { editableOf } from './edits.js';
import { Subject } from './subject.js';

const TITLES: Record<GateForm, string> = {
  approval: 'Approval',
  plan: 'Plan review',
  tool: 'Permission',
  budget: 'Budget',
  doubt: 'In doubt',
  failed_undo: 'Undo failed',
  unknown_output: 'Unknown output',
  possible_repeat: 'Possible repeat',
  next_attempt: 'Next attempt',
  stale: 'Stale work',
  changes: 'Changes',
  question: 'Question',
};

/** The label of each outcome with which a gate can be approved. */
const OUTCOMES: Partial<Record<GateForm, Record<string, string>>> = {
  doubt: { happened: 'It happened', retry: 'Run it again' },
  failed_undo: { happened: 'The undo did its work', retry: 'Run the undo again', keep: 'The effect stands' },
  possible_repeat: { retry: 'Run all the same' },
  stale: { rerun: 'Run them again', keep: 'Keep them' },
};

const APPROVALS: Partial<Record<GateForm, string>> = {
  changes: 'Apply',
  next_attempt: 'Start the next attempt',
};

const OUTPUT_LABELS: Partial<Record<GateForm, string>> = {
  doubt: 'Its output, if it happened and you know it',
  unknown_output: 'Its output',
};

interface Props {
  run: string;
  gate: GateView;
  linked?: boolean;
  onDecided: (outcome: string) => void;
}

export function GateCard(props: Props): ReactNode {
  const { run, gate, linked } = props;
  const { name } = useSession().service.caller;
  const mayDecide = useRole('approver') && (gate.approvers?.includes(name) ?? true);
  const leads = leadsWithCommand(gate);
  const tone = gate.kind === 'doubt' ? 'failed' : 'waiting';
  return (
    <article className={`card gate stack ${tone}`} tabIndex={-1} data-row aria-label={`${run}: ${gate.id}`}>
      <div className="heading">
        <Badge status={tone}>{TITLES[formOf(gate)]}</Badge>
        {linked && <a href={runLink(run, gate.step ?? undefined)}>{visible(run)}</a>}
        {gate.step && <code className="muted">{oneLine(withItem(gate.step, gate.item))}</code>}
        <small className="muted end">
          opened <Ago at={gate.openedAt} />
          {gate.expiresAt && (
            <>
              , expires <Ago at={gate.expiresAt} />
            </>
          )}
        </small>
      </div>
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
          The {gate.copy}'s changes to files are still in its private copy.{' '}
          <ChangesLink run={run} step={gate.copy === 'step' ? (gate.step ?? undefined) : undefined}>
            See the diff so far
          </ChangesLink>
        </p>
      )}
      {gate.pending && <Pending form={formOf(gate)} {...gate.pending} />}
      {awaitsOnlyWorker(gate) ? null : mayDecide ? (
        <Decision {...props} />
      ) : (
        <p className="muted">This waits for {gate.approvers?.join(' or ') ?? 'an approver'}.</p>
      )}
    </article>
  );
}

function statusOf(gate: GateView): string {
  return gate.status === 'open' ? `approved by ${describeQuorum(gate)}` : gate.status;
}

function Pending({
  form,
  decision,
  by,
  comment,
  edit,
}: { form: GateForm } & NonNullable<GateView['pending']>): ReactNode {
  // An edit that holds only an outcome is what one of the buttons sends.
  const [, label] =
    Object.entries(OUTCOMES[form] ?? {}).find(([outcome]) => writeJson(edit) === writeJson({ outcome })) ??
    [];
  const showsEdit = edit !== undefined && label === undefined;
  const approval = label === undefined ? 'An approval' : `The answer “${label}”`;
  const what = `${decision === 'reject' ? 'A rejection' : approval}${by === null ? '' : ` by ${by}`}`;
  return (
    <>
      <p className="banner waiting" role="status">
        {visible(`${what}${comment ? ` (“${comment}”)` : ''}`)} is pending
        {showsEdit && ', with the edit below'}. A worker judges it as soon as one is running.
      </p>
      {showsEdit && <Code value={edit} />}
    </>
  );
}

function Decision({ run, gate, onDecided }: Props): ReactNode {
  const { client, service } = useSession();
  const action = useAction();
  const [editable] = useState(() => editableOf(gate));
  const [draft, setDraft] = useState(gate.kind === 'budget' ? editable?.text : undefined);
  const [comment, setComment] = useState('');
  const [output, setOutput] = useState('');
  const [remember, setRemember] = useState(false);
  const answers = useAnswers(gate);
  const uncounted = whyNotCounted(gate, service.caller.name);
  const asks = gate.kind === 'question';
  const form = formOf(gate);
  const changes = changesOf(gate);
  // There, a rejection with a comment does not end the run.
  const revises = changes?.revisable === true && comment.trim() !== '';

  function button(label: string, style: string, request: () => DecideRequest, ready = true): ReactNode {
    const decide = action.submit(async () => {
      const answer = await client.decide(run, gate.id, {
        ...request(),
        comment: comment.trim() || undefined,
      });
      const status = revises && answer.gate.status === 'rejected' ? 'sent back' : statusOf(answer.gate);
      onDecided(answer.applied ? `${TITLES[form]} of ${run}: ${status}.` : 'Your decision is recorded.');
    });
    return (
      <button key={label} className={style} disabled={action.busy || !ready} onClick={decide}>
        {label}
      </button>
    );
  }

  function approvals(): ReactNode {
    if (uncounted) return null;
    if (gate.fields) {
      const label = gate.answers ? 'Approve these answers' : 'Approve';
      return button(label, 'primary', () => ({ decision: 'approve', edit: answers.read() }), answers.ready);
    }
    if (asks) return button('Answer', 'primary', () => ({ decision: 'approve' }), comment.trim() !== '');
    if (form === 'unknown_output')
      return button(
        output === '' ? 'It was empty' : 'Use this output',
        output === '' ? '' : 'primary',
        () => ({ decision: 'approve', edit: { output } }),
      );
    const outcomes = OUTCOMES[form];
    if (outcomes) {
      return Object.entries(outcomes).map(([outcome, label]) => {
        const edit: JsonObject = outcome === 'happened' && output !== '' ? { outcome, output } : { outcome };
        return button(label, '', () => ({ decision: 'approve', edit }));
      });
    }
    if (!editable || draft === undefined)
      return button(APPROVALS[form] ?? 'Approve', revises ? '' : 'primary', () => ({
        decision: 'approve',
        remember: remember || undefined,
      }));
    const edited = (): DecideRequest => ({ decision: 'approve', edit: editable.read(draft) });
    return button('Approve as edited', 'primary', edited, draft !== editable.text);
  }

  return (
    <>
      {editable && draft !== undefined && (
        <label>
          {editable.label}
          <textarea
            className="mono"
            spellCheck={false}
            rows={Math.min(18, draft.split('\n').length + 1)}
            value={draft}
            onChange={(event) => setDraft(event.target.value)}
          />
        </label>
      )}
      {OUTPUT_LABELS[form] && (
        <label>
          {OUTPUT_LABELS[form]}
          <textarea
            className="mono"
            spellCheck={false}
            rows={2}
            value={output}
            onChange={(event) => setOutput(event.target.value)}
          />
        </label>
      )}
      {gate.remembers && draft === undefined && (
        <label className="check">
          <input type="checkbox" checked={remember} onChange={(event) => setRemember(event.target.checked)} />
          Allow {visible(gate.remembers)} for the rest of this run
        </label>
      )}
      {uncounted ? <p className="muted">This waits for someone else. You can still reject.</p> : answers.form}
      {changes && <Consequences of={changes} />}
      <Alert>{action.error}</Alert>
      <div className="controls">
        <input
          aria-label={asks ? 'Your answer' : 'Comment'}
          placeholder={
            asks ? 'Your answer' : changes?.revisable ? 'What should change?' : 'Comment (optional)'
          }
          value={comment}
          onChange={(event) => setComment(event.target.value)}
        />
        {approvals()}
        {editable && gate.kind !== 'budget' && (
          <button onClick={() => setDraft(draft === undefined ? editable.text : undefined)}>
            {draft === undefined ? 'Edit' : 'Discard edit'}
          </button>
        )}
        {changes?.revisable &&
          button('Request changes', revises ? 'primary' : '', () => ({ decision: 'reject' }), revises)}
        {button('Reject', 'danger', () => ({ decision: 'reject' }), !revises)}
      </div>
    </>
  );
}
