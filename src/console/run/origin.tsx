import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import type { JsonObject } from '../../core/json.js';
import { interventionText } from '../../core/view/rework.js';
import type { Intervention, RunView } from '../../core/view/schema.js';
import { runPath } from '../address.js';
import { useAction } from '../data/queries.js';
import { visible } from '../format.js';
import { Ago, Alert, Badge, Code, Facts, Some } from '../parts.js';

/** Who started a run and from what, and what people have done to it since. */
export function Origin({ run }: { run: RunView }): ReactNode {
  return (
    <section className="card stack tight" aria-label="Record">
      <Act verb="Started" by={run.startedBy} at={run.startedAt} />
      <p>
        In <code>{visible(run.workspace)}</code>
      </p>
      {run.origin === 'model' && <p>A model outside Belay wrote the request.</p>}
      {run.follows !== undefined && (
        <p>
          Follows up on <Link to={runPath(run.follows)}>{visible(run.follows)}</Link>
        </p>
      )}
      {run.forkedFrom && (
        <p>
          Forked from{' '}
          <Link to={runPath(run.forkedFrom.run, { step: run.forkedFrom.after })}>
            {visible(run.forkedFrom.run)}
          </Link>
          , after <code>{run.forkedFrom.after}</code>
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
  ignored,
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
      {message !== undefined && `: “${visible(message)}”`}{' '}
      {ignored !== undefined && <Badge status="failed">not acted on</Badge>}
    </p>
  );
}

function Inputs({ run: { id, inputs, truncatedInputs } }: { run: RunView }): ReactNode {
  const action = useAction();
  const [whole, setWhole] = useState<JsonObject | null>(null);
  if (whole) return <Code value={whole} />;
  if (!inputs || Object.keys(inputs).length === 0) return null;
  return (
    <>
      <Facts facts={inputs} />
      <Alert>{action.error}</Alert>
      {truncatedInputs && (
        <button
          className="more"
          disabled={action.busy}
          onClick={action.submit((client) => client.inputs(id).then(setWhole))}
        >
          Show the inputs in full
        </button>
      )}
    </>
  );
}
