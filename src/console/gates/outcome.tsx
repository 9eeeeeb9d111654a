// Who has decided what at a gate.
import type { ReactNode } from 'react';
import { isObject } from '../../core/json.js';
import { describeQuorum } from '../../core/view/quorum.js';
import type { GateView } from '../../core/view/schema.js';
import { writeYaml } from '../../core/yaml-text.js';
import { oneLine, visible } from '../format.js';
import { Ago, Code, Facts } from '../parts.js';
import { chosenBy } from './choices.js';
import type { Attempt } from './decision.js';

type Verdict = { approves: boolean } & Pick<GateView, 'comment' | 'edit'>;

/** Such as `ana chose “Apply”`. */
function verdictText(gate: GateView, who: string | null, verdict: Verdict): string {
  const label = chosenBy(gate, verdict)?.label ?? (verdict.approves ? 'Approve' : 'Reject');
  return `${oneLine(who ?? 'Somebody')} chose “${label}”`;
}

function outcomeText(gate: GateView, who = gate.decidedBy): string {
  const { status, comment, edit } = gate;
  if (status === 'expired') return 'It expired before anyone decided it';
  if (status === 'closed') return 'It was closed with no decision, since the run ended or moved on';
  return verdictText(gate, who, { approves: status === 'approved', comment, edit });
}

/** `attempt` is this person's own, if they made one here. */
export function Outcome({ gate, attempt }: { gate: GateView; attempt?: Attempt }): ReactNode {
  const { status, decidedAt, comment, remember, remembers } = gate;
  const isLost = attempt?.fate === 'lost';
  const isOwn = attempt?.fate === 'taken' && (gate.quorum ?? 1) === 1;
  const tone = isLost ? 'failed' : status === 'approved' ? 'completed' : 'cancelled';
  return (
    <div className={`outcome notice ${tone}`} role={isLost ? 'alert' : 'status'}>
      {isLost && <p className="caption">Your “{attempt.label}” did not count</p>}
      <p>
        <strong>{outcomeText(gate, isOwn ? 'You' : undefined)}</strong>{' '}
        {decidedAt && (
          <small>
            <Ago at={decidedAt} />
          </small>
        )}
      </p>
      {comment && <p className="message">“{visible(comment)}”</p>}
      {remember && <p>Remembered for this run: {visible(remembers ?? '')}.</p>}
      <Edit gate={gate} edit={gate.edit} />
    </div>
  );
}

export function Pending({
  gate,
  of: pending,
}: {
  gate: GateView;
  of: NonNullable<GateView['pending']>;
}): ReactNode {
  const { decision, by, comment, edit } = pending;
  return (
    <div className="outcome notice waiting" role="status">
      <p>
        <strong>{verdictText(gate, by, { approves: decision === 'approve', comment, edit })}.</strong> That is
        recorded, and takes effect as soon as a worker is running.
      </p>
      {comment && <p className="message">“{visible(comment)}”</p>}
      <Edit gate={gate} edit={edit} />
    </div>
  );
}

/** What the label of the button and the fixed answers do not say already. */
function Edit({ gate, edit }: { gate: GateView; edit: GateView['edit'] }): ReactNode {
  if (!isObject(edit) || gate.answers) return null;
  if (gate.kind !== 'plan') return <Facts facts={{ ...edit, outcome: undefined }} />;
  return (
    <details>
      <summary>With an edited plan</summary>
      <Code value={writeYaml(edit)} />
    </details>
  );
}

/** What an approval step adds to its gate: who has approved so far, and the answers. */
export function Approvals({ gate }: { gate: GateView }): ReactNode {
  const { approvals = [], answers, startedBy } = gate;
  const progress = describeQuorum(gate);
  return (
    <>
      {progress && <p role="status">Approved by {oneLine(progress)}</p>}
      {startedBy && <p className="muted">{oneLine(startedBy)} started the run, and cannot approve.</p>}
      {progress &&
        approvals
          .filter(({ comment }) => comment)
          .map(({ by, comment }) => (
            <p key={by} className="message muted">
              {oneLine(by ?? '')}: “{visible(comment ?? '')}”
            </p>
          ))}
      {answers && <Facts facts={answers} />}
    </>
  );
}
