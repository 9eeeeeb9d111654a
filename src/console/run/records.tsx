import { type ReactNode, useState } from 'react';
import type { Check, Output, RunView } from '../../core/view/schema.js';
import { writeYaml } from '../../core/yaml-text.js';
import { useAction, useAsk } from '../data/queries.js';
import { plain, textOf, visible, words } from '../format.js';
import { Approvals, Outcome } from '../gates/outcome.js';
import { Ago, Alert, Await, Badge, Code, Some } from '../parts.js';
import { Changes } from '../review/diff.js';
import { useRevisions } from './definition.js';

const SHOWN_CHARS = 1_000_000;

export function OutputView({ run, step, of }: { run: string; step?: string; of: Output }): ReactNode {
  const [whole, setWhole] = useState<string>();
  const action = useAction();
  if (of.unknown)
    return <p className="muted">The output is unknown: the call was interrupted, or the disk was full.</p>;
  if (of.output === null || of.output === '') return <p className="muted">No output.</p>;
  return (
    <>
      <Code value={plain(whole?.slice(0, SHOWN_CHARS) ?? textOf(of.output))} />
      <Alert>{action.error}</Alert>
      {of.truncated && whole === undefined && (
        <button onClick={action.submit(async (client) => setWhole(textOf(await client.output(run, step))))}>
          This is a preview. Show all
        </button>
      )}
      {(whole?.length ?? 0) > SHOWN_CHARS && (
        <p className="muted">These are the first million characters. The rest can be read through the API.</p>
      )}
      {of.cut && <p className="muted">The output passed the size limit, and the rest was not kept.</p>}
    </>
  );
}

export function Checks({ checks }: { checks: Check[] }): ReactNode {
  return checks.map(({ command, passed, exitCode, output }, index) => (
    <div key={index} className="stack tight">
      <div className="heading">
        <Badge status={passed ? 'completed' : 'failed'}>{passed ? 'passed' : 'failed'}</Badge>
        <code>{visible(command)}</code>
        <small className="muted end">{exitCode === null ? 'did not finish' : `exit ${exitCode}`}</small>
      </div>
      {output && <Code value={plain(output)} />}
    </div>
  ));
}

export function Transcript({ run, conversation }: { run: RunView; conversation: string }): ReactNode {
  const version = `${run.usage.modelCalls} ${run.status}`;
  const messages = useAsk(
    ['transcript', run.id, conversation],
    (client) => client.transcript(run.id, conversation),
    { version },
  );
  return (
    <Await of={messages}>
      {({ items }) =>
        items.length === 0 ? (
          <p className="muted">No model has answered yet.</p>
        ) : (
          <Some of={items}>
            {({ role, text, model, name, reasoning, calls = [], isError }, index) => (
              <details key={index} className={`turn ${role}`} open={role !== 'system'}>
                <summary>
                  <strong className="capital">{role}</strong> <span className="muted">{model ?? name}</span>{' '}
                  {isError && <Badge status="failed" />}
                </summary>
                <div className="stack tight">
                  {reasoning && <p className="message muted">{visible(reasoning)}</p>}
                  {text && <Code value={plain(text)} />}
                  {calls.map((call) => (
                    <Code key={call.id} value={`${call.name} ${textOf(call.args)}`} />
                  ))}
                </div>
              </details>
            )}
          </Some>
        )
      }
    </Await>
  );
}

export function Revisions({ run }: { run: RunView }): ReactNode {
  return (
    <Await of={useRevisions(run)}>
      {({ items }) =>
        items
          .map(({ revision, author, at, rationale, kept, plan }, index) => {
            const before = items[index - 1]?.plan;
            return (
              <section key={revision} className="stack tight">
                <div className="heading">
                  <h2>Revision {revision}</h2>
                  <small className="muted">
                    by {words(author)}, <Ago at={at} />
                  </small>
                </div>
                {rationale && <p className="message">{visible(rationale)}</p>}
                {kept.length > 0 && <small className="muted">Kept as they were: {kept.join(', ')}</small>}
                {before ? <Changes before={before} after={plan} /> : <Code value={writeYaml(plan)} />}
              </section>
            );
          })
          .reverse()
      }
    </Await>
  );
}

export function Decisions({ run }: { run: RunView }): ReactNode {
  return (
    <Some of={run.gates.filter(({ status }) => status !== 'open')}>
      {(gate) => <Decided key={gate.id} gate={gate} />}
    </Some>
  );
}

function Decided({ gate }: { gate: RunView['gates'][number] }): ReactNode {
  return (
    <section className="stack tight">
      <p className="message">{visible(gate.message)}</p>
      <Approvals gate={gate} />
      <Outcome gate={gate} />
    </section>
  );
}
