// Who has decided what at a gate.
import type { ReactNode } from 'react';
import { isObject } from '../../core/json.js';
import { awaitsOnlyWorker, describeQuorum } from '../../core/view/quorum.js';
import type { GateView } from '../../core/view/schema.js';
import { writeYaml } from '../../core/yaml-text.js';
import { oneLine, visible } from '../format.js';
import { Ago, Code, Facts } from '../parts.js';
import { useService } from '../session.js';
import { type Attempt, isLost, isOwnVerdict, verdictOf } from './attempt.js';
import { chosenBy } from './choices.js';

interface Props {
  gate: GateView;
  /** This person's own, if they made one here. */
  attempt?: Attempt;
}

/** Such as `ana chose “Apply”`. */
function outcomeText({ gate, attempt }: Props, name: string): string {
  if (gate.status === 'expired') return 'It expired before anyone decided it';
  const verdict = verdictOf(gate);
  if (!verdict) return 'It was closed with no decision, since the run ended or moved on';
  const who = isOwnVerdict(gate, attempt, name) ? 'You' : oneLine(verdict.by ?? 'Somebody');
  return `${who} chose “${chosenBy(gate, verdict)?.label ?? (verdict.approves ? 'Approve' : 'Reject')}”`;
}

function Notice({ gate, attempt, tone, children }: Props & { tone: string; children: ReactNode }): ReactNode {
  const { name } = useService().caller;
  const hasLost = attempt && isLost(gate, attempt, name);
  return (
    <div className={`outcome notice ${hasLost ? 'failed' : tone}`} role={hasLost ? 'alert' : 'status'}>
      {hasLost && <p className="caption">Your “{attempt.label}” did not count</p>}
      {children}
    </div>
  );
}

export function Outcome(props: Props): ReactNode {
  const { name } = useService().caller;
  const { gate } = props;
  const { status, decidedAt, comment, remember, remembers } = gate;
  return (
    <Notice {...props} tone={status === 'approved' ? 'completed' : 'cancelled'}>
      <p>
        <strong>{outcomeText(props, name)}</strong>{' '}
        {decidedAt && (
          <small>
            <Ago at={decidedAt} />
          </small>
        )}
      </p>
      {comment && <p className="message">“{visible(comment)}”</p>}
      {remember && <p>Remembered for this run: {visible(remembers ?? '')}.</p>}
      <Edit gate={gate} edit={gate.edit} />
    </Notice>
  );
}

export function Pending(props: Props): ReactNode {
  const { name } = useService().caller;
  const { gate, attempt } = props;
  if (!gate.pending) return null;
  const { comment, edit } = gate.pending;
  const isBehind = attempt?.gate?.pending && awaitsOnlyWorker(gate) && !isOwnVerdict(gate, attempt, name);
  return (
    <Notice {...props} tone="waiting">
      <p>
        <strong>{outcomeText(props, name)}.</strong> That is recorded, and takes effect as soon as a worker is
        running.
      </p>
      {comment && <p className="message">“{visible(comment)}”</p>}
      <Edit gate={gate} edit={edit} />
      {isBehind && <p>Your “{attempt.label}” is recorded too, and the worker judges them in order.</p>}
    </Notice>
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
