// What an approval step adds to its gate: who has approved so far, and the answers.
import { type ReactNode, useRef, useState } from 'react';
import type { JsonObject } from '../../core/json.js';
import { describeQuorum } from '../../core/view/quorum.js';
import type { GateView } from '../../core/view/schema.js';
import { oneLine, textOf, visible } from '../format.js';
import { InputField, valuesOf } from '../input-fields.js';
import { Facts } from './subject.js';

export function Approvals({ gate }: { gate: GateView }): ReactNode {
  const { approvals = [], answers, startedBy, status } = gate;
  const progress = describeQuorum(gate);
  return (
    <>
      {progress && <p role="status">Approved by {oneLine(progress)}</p>}
      {status === 'open' && startedBy && (
        <p className="muted">{oneLine(startedBy)} started the run, and cannot approve.</p>
      )}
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

interface Answering {
  form: ReactNode;
  ready: boolean;
  /** Throws if the form is not filled in. */
  read: () => JsonObject | undefined;
}

/** The form for a gate's `fields`. Once an approval has fixed the answers, it gives those. */
export function useAnswers({ fields, answers }: GateView): Answering {
  const element = useRef<HTMLFormElement>(null);
  // Answers that arrive while this person is typing their own must not be approved by the click meant for those.
  const [cameLate] = useState(answers === undefined);
  const [haveRead, setRead] = useState(false);
  if (!fields || answers) {
    const mustRead = answers !== undefined && cameLate;
    const form = mustRead && (
      <label className="check">
        <input type="checkbox" checked={haveRead} onChange={(event) => setRead(event.target.checked)} />
        Someone has just fixed these answers, and I have read them
      </label>
    );
    return { form, ready: !mustRead || haveRead, read: () => answers };
  }
  const form = (
    <form ref={element} className="stack" onSubmit={(event) => event.preventDefault()}>
      {Object.entries(fields).map(([name, input]) => (
        <InputField key={name} name={name} input={input} />
      ))}
    </form>
  );
  const read = (): JsonObject => {
    if (!element.current?.reportValidity()) throw new Error('Nothing was approved: check the answers.');
    const data = new FormData(element.current);
    return valuesOf(fields, (name) => textOf(data.get(name) ?? ''));
  };
  return { form, ready: true, read };
}
