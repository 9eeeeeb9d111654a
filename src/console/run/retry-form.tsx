import { type ReactNode, useState } from 'react';
import type { RetryRequest } from '../../core/api/requests.js';
import { isObject } from '../../core/json.js';
import type { RetryPreview } from '../../core/view/retry-preview.js';
import type { RunView } from '../../core/view/schema.js';
import { readYaml, writeYaml } from '../../core/yaml-text.js';
import { budgetOf, OnUnavailable } from '../budget.js';
import { visible } from '../format.js';
import { Alert, Await, Badge, Some } from '../parts.js';
import { useAction, useLoad } from '../requests.js';
import { useRole, useSession } from '../session.js';

interface Choices {
  flow: 'same' | 'reload' | 'edit';
  plan: string;
  rerun: string;
  stale: string;
  workspace: string;
  usd: string;
  onUnavailable: string;
}

/** How long typing must pause before the service is asked again. */
const TYPING_MS = 300;

/** Shows what a retry would do, as its choices change. Only a retry that has been shown can be sent. */
export function RetryForm({
  run,
  onClose,
}: {
  run: RunView;
  onClose: (retried: boolean) => void;
}): ReactNode {
  const { client } = useSession();
  const [isAdmin, isApprover] = [useRole('admin'), useRole('approver')];
  const action = useAction();
  const [choices, setChoices] = useState<Choices>({
    flow: 'same',
    plan: '',
    rerun: '',
    stale: '',
    workspace: '',
    usd: '',
    onUnavailable: '',
  });
  const choose = (change: Partial<Choices>): void => setChoices((old) => ({ ...old, ...change }));
  const field = (
    name: Exclude<keyof Choices, 'flow'>,
  ): { value: string; onChange: (event: { target: { value: string } }) => void } => ({
    value: choices[name],
    onChange: ({ target }) => choose({ [name]: target.value }),
  });
  const idle = run.status === 'completed' && choices.flow === 'same' && choices.rerun.trim() === '';
  const preview = useLoad(
    JSON.stringify(choices),
    async () => (idle ? null : client.previewRetry(run.id, requestOf(choices))),
    { delayMs: TYPING_MS },
  );
  const edit = action.submit(async () => {
    const { items } = await client.revisions(run.id);
    choose({ flow: 'edit', plan: writeYaml(items.at(-1)?.plan ?? { steps: [] }) });
  });
  const submit = action.submit(async () => {
    await client.retry(run.id, requestOf(choices));
    onClose(true);
  });

  return (
    <form
      className="card stack"
      aria-label="Retry"
      onSubmit={submit}
      onKeyDown={({ key }) => key === 'Escape' && onClose(false)}
    >
      <div className="preview" aria-live="polite">
        <Await of={preview}>
          {(data) =>
            data ? (
              <Preview of={data} />
            ) : (
              <p className="muted">The run has completed. Say what is to run again.</p>
            )
          }
        </Await>
      </div>
      <div className="choices">
        <label>
          Run again
          <input {...field('rerun')} autoFocus placeholder="Ids of finished steps" />
        </label>
        {run.source !== 'goal' && (
          <label>
            Flow
            <select
              value={choices.flow}
              onChange={(event) =>
                event.target.value === 'edit'
                  ? edit(event)
                  : choose({ flow: event.target.value === 'reload' ? 'reload' : 'same' })
              }
            >
              <option value="same">As it was</option>
              {run.source === 'flow' && <option value="reload">As it is now</option>}
              {isAdmin && <option value="edit">Edit it here</option>}
            </select>
          </label>
        )}
        <label>
          Stale work
          <select {...field('stale')}>
            <option value="">Ask</option>
            {isApprover && <option value="rerun">Run it again</option>}
            <option value="keep">Keep it</option>
          </select>
        </label>
        {isAdmin && (
          <label>
            Workspace
            <input {...field('workspace')} placeholder="Only if it has moved" />
          </label>
        )}
        <label>
          New budget
          <input {...field('usd')} type="number" min={0} step="any" placeholder="In dollars" />
        </label>
        {run.stopReason === 'model_unavailable' && (
          <OnUnavailable {...field('onUnavailable')} unchosen="As it was" />
        )}
      </div>
      {choices.flow === 'edit' && (
        <label>
          Plan (YAML)
          <textarea
            {...field('plan')}
            className="mono"
            spellCheck={false}
            rows={Math.min(18, choices.plan.split('\n').length + 1)}
          />
        </label>
      )}
      <Alert>{action.error}</Alert>
      <div className="controls">
        <button className="primary end" disabled={action.busy || !preview.data}>
          Retry the run
        </button>
        <button type="button" onClick={() => onClose(false)}>
          Back
        </button>
      </div>
    </form>
  );
}

function requestOf({ flow, plan: text, rerun, stale, workspace, usd, onUnavailable }: Choices): RetryRequest {
  const plan = flow === 'edit' ? readYaml(text) : undefined;
  if (plan !== undefined && !isObject(plan)) throw new Error('A plan is a mapping with "steps".');
  return {
    plan,
    reload: flow === 'reload' || undefined,
    rerun: rerun.split(/[\s,]+/).filter(Boolean),
    stale: stale === 'rerun' || stale === 'keep' ? stale : undefined,
    workspace: workspace.trim() || undefined,
    budget: budgetOf(usd, onUnavailable),
  };
}

function Preview({ of: { keep, rerun, stale, ask, why, budget } }: { of: RetryPreview }): ReactNode {
  const asked = new Set(ask);
  const reasons = (ids: string[]): string[] => ids.map((id) => `${id}: ${why[id] ?? ''}`);
  const together = (ids: string[]): string[] => (ids.length > 0 ? [ids.join(', ')] : []);
  const groups: [string, string, string[]][] = [
    ['Will keep', 'completed', together(keep)],
    ['Will run', 'running', rerun.length + ask.length > 0 ? together(rerun) : ['No step']],
    ['Stale', 'waiting', reasons(stale.filter((id) => !asked.has(id)))],
    ['Will ask', 'waiting', reasons(ask)],
    ['Budget', 'pending', budget?.notes ?? []],
  ];
  return (
    <dl>
      {groups.map(
        ([label, tone, lines]) =>
          lines.length > 0 && (
            <div key={label} role="group" aria-label={label}>
              <dt>
                <Badge status={tone}>{label}</Badge>
              </dt>
              <dd>
                <Some of={lines}>{(line) => <p key={line}>{visible(line)}</p>}</Some>
              </dd>
            </div>
          ),
      )}
    </dl>
  );
}
