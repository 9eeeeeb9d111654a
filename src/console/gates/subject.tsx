import type { ReactNode } from 'react';
import { isObject, type Json, type JsonObject } from '../../core/json.js';
import { changesOf, leadsWithCommand, moreStaleSteps } from '../../core/view/gate-form.js';
import type { GateView } from '../../core/view/schema.js';
import { writeYaml } from '../../core/yaml-text.js';
import { textOf, visible } from '../format.js';
import { Code, Facts } from '../parts.js';
import { Changes, Diff } from '../review/diff.js';
import { ChangesToApply } from './changes.js';

/** Every field of the subject, never shortened: it is what an approval releases. */
export function Subject({
  run,
  gate: { kind, subject, message },
}: {
  run: string;
  gate: GateView;
}): ReactNode {
  const changes = changesOf({ kind, subject });
  if (changes) return <ChangesToApply run={run} of={changes} />;
  if (kind === 'plan') return <PlanSubject subject={subject} />;
  // Its message says which limit is reached, and its form has them all.
  if (kind === 'budget') return null;
  if (kind === 'stale') {
    const lines = moreStaleSteps({ subject, message }).map(({ id, why }) => `${id}: ${why}.`);
    return lines.length > 0 && <p className="message">{visible(lines.join('\n'))}</p>;
  }
  const { command, diff, args, about, values, cwd, network, sandbox, idempotencyKey, ...facts } = subject;
  const readsNothing = isObject(values) && Object.keys(values).length === 0;
  return (
    <>
      {command !== undefined && !leadsWithCommand({ kind, subject, message }) && <Code value={command} />}
      {typeof diff === 'string' && (
        <Diff
          patch={diff.replace(/^--- .*\n\+\+\+ .*\n/, '')}
          path={isObject(args) ? textOf(args.path ?? '') : ''}
        />
      )}
      {args !== undefined && (
        <details open={diff === undefined}>
          <summary>Arguments</summary>
          <Code value={args} />
        </details>
      )}
      <Facts
        prose
        facts={{
          In: cwd,
          Network: reachText(network),
          Sandbox: sandbox === false ? 'none' : sandbox && 'on',
          'Idempotency key': idempotencyKey,
        }}
      />
      <Facts facts={{ ...facts, values: readsNothing ? undefined : values }} />
    </>
  );
}

function reachText(network: Json | undefined): Json | undefined {
  if (Array.isArray(network)) return network.map(textOf).join(', ');
  return typeof network === 'boolean' ? (network ? 'any host' : 'none') : network;
}

function PlanSubject({
  subject: { plan, previous, diff, sinceAdopted },
}: {
  subject: GateView['subject'];
}): ReactNode {
  const whole = <Code value={writeYaml(plan)} />;
  if (previous === undefined || !isObject(plan) || !isObject(diff)) return whole;
  const fields = Object.entries(fieldsOf(diff));
  const side = (name: 'before' | 'after'): JsonObject =>
    Object.fromEntries(
      fields.flatMap(([key, change]) => {
        const value = isObject(change) ? (change[name] ?? null) : null;
        return value === null ? [] : [[key, value]];
      }),
    );
  return (
    <>
      {isObject(sinceAdopted) && <p className="muted">Compared with the plan that was sent back:</p>}
      <Facts prose facts={{ rationale: plan.rationale, ...summaryOf(diff) }} />
      {fields.length > 0 ? (
        <Changes
          before={{ ...side('before'), steps: previous }}
          after={{ ...side('after'), steps: plan.steps }}
        />
      ) : (
        <Changes before={previous} after={plan.steps} />
      )}
      {isObject(sinceAdopted) && (
        <>
          <p className="muted">Compared with the plan in force:</p>
          <Facts facts={summaryOf(sinceAdopted)} />
        </>
      )}
      <details>
        <summary>The whole plan</summary>
        {whole}
      </details>
    </>
  );
}

function fieldsOf({ fields }: JsonObject): JsonObject {
  return isObject(fields) ? fields : {};
}

/** The names of the steps and fields in each part of a diff. */
function summaryOf(diff: JsonObject): Record<string, string> {
  const parts = Object.entries({ ...diff, 'changed settings': Object.keys(fieldsOf(diff)) });
  return Object.fromEntries(
    parts.flatMap(([name, ids]) =>
      Array.isArray(ids) && ids.length > 0 ? [[name, ids.map(textOf).join(', ')]] : [],
    ),
  );
}
