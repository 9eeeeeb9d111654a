import { type ReactNode, useState } from 'react';
import { writeJson } from '../../core/json-text.js';
import type { JsonObject } from '../../core/json.js';
import { interventionText } from '../../core/view/rework.js';
import type { Intervention, RunView } from '../../core/view/schema.js';
import { visible } from '../format.js';
import { Ago, Alert, Code, Some } from '../parts.js';
import { useAction } from '../requests.js';
import { runLink } from '../route.js';
import { useSession } from '../session.js';

/** Who started a run and from what, and what people have done to it since. */
export function Origin({ run }: { run: RunView }): ReactNode {
  return (
    <section className="card stack tight" aria-label="Record">
      <Act verb="Started" by={run.startedBy} at={run.startedAt} />
      <p>
        In <code>{visible(run.workspace)}</code>
      </p>
      {run.follows !== undefined && (
        <p>
          Follows up on <a href={runLink(run.follows)}>{visible(run.follows)}</a>
        </p>
      )}
      {run.forkedFrom && (
        <p>
          Forked from{' '}
          <a href={runLink(run.forkedFrom.run, run.forkedFrom.after)}>{visible(run.forkedFrom.run)}</a>, after{' '}
          <code>{run.forkedFrom.after}</code>
        </p>
      )}
      <Inputs run={run} />
      <Some of={run.interventions}>
        {(act, index) => <Act key={index} {...act} {...interventionText(act)} />}
      </Some>
    </section>
  );
}

function Act({
  verb,
  how,
  by,
  at,
  message,
}: { verb: string; how?: string } & Omit<Intervention, 'type'>): ReactNode {
  return (
    <p className="message">
      {verb}
      {by !== null && (
        <>
          {' by '}
          <strong>{visible(by)}</strong>
        </>
      )}{' '}
      <span className="muted">
        <Ago at={at} />
        {by === null && ' (no name was recorded)'}
      </span>
      {how}
      {message !== undefined && `: “${visible(message)}”`}
    </p>
  );
}

function Inputs({ run: { id, inputs, truncatedInputs } }: { run: RunView }): ReactNode {
  const { client } = useSession();
  const action = useAction();
  const [whole, setWhole] = useState<JsonObject | null>(null);
  if (whole) return <Code value={whole} />;
  if (!inputs || Object.keys(inputs).length === 0) return null;
  return (
    <>
      <dl className="facts" aria-label="Inputs">
        {Object.entries(inputs).map(([name, value]) => (
          <div key={name}>
            <dt>{visible(name)}</dt>
            <dd>{visible(typeof value === 'string' ? value : writeJson(value))}</dd>
          </div>
        ))}
      </dl>
      <Alert>{action.error}</Alert>
      {truncatedInputs && (
        <button
          className="more"
          disabled={action.busy}
          onClick={action.submit(() => client.inputs(id).then(setWhole))}
        >
          Show the inputs in full
        </button>
      )}
    </>
  );
}
