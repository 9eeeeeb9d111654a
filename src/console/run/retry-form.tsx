import type { ReactNode } from 'react';
import type { RetryRequest } from '../../core/api/requests.js';
import type { RetryPreview } from '../../core/view/retry-preview.js';
import type { RunView } from '../../core/view/schema.js';
import { writeYaml } from '../../core/yaml-text.js';
import { onEscape, useClosing } from '../address.js';
import { budgetOf, OnUnavailable } from '../budget.js';
import { useSettled } from '../data/clock.js';
import { type Draft, useDraft } from '../data/drafts.js';
import { useAction, useAsk } from '../data/queries.js';
import { visible } from '../format.js';
import { problemsOf } from '../messages.js';
import { Alert, Await, Badge, Some } from '../parts.js';
import { PlanEditor, planOf } from '../plan-editor.js';
import { useRole } from '../session.js';
import { useRevisions } from './definition.js';

const CHOICES = ['flow', 'plan', 'rerun', 'stale', 'workspace', 'usd', 'onUnavailable'];

/** Shows what a retry would do, as its choices change. Only a retry that has been shown can be sent. */
export function RetryForm({ run }: { run: RunView }): ReactNode {
  const [isAdmin, isApprover] = [useRole('admin'), useRole('approver')];
  const action = useAction();
  const close = useClosing();
  const plan = useRevisions(run).data?.items.at(-1)?.plan;
  const draft = useDraft(`retry ${run.id}`, { plan: plan ? writeYaml(plan) : '' });
  const { field, read } = draft;
  const idle = run.status === 'completed' && read('flow') === '' && read('rerun').trim() === '';
  const typed = JSON.stringify(
    CHOICES.map((name) => (name === 'plan' && read('flow') !== 'edit' ? '' : read(name))),
  );
  const preview = useAsk(
    ['retry', run.id, run.seq, typed],
    async (client) => (idle ? null : client.previewRetry(run.id, requestOf(draft))),
    { enabled: useSettled(typed) === typed, isPreview: true },
  );
  const submit = action.submit(async (client) => {
    await client.retry(run.id, requestOf(draft));
    draft.clear();
    close();
  });

  return (
    <form className="card stack" aria-label="Retry" onSubmit={submit} onKeyDown={onEscape(close)}>
      <div className="preview" aria-live="polite" tabIndex={0}>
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
            <select {...field('flow')}>
              <option value="">As it was</option>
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
      {read('flow') === 'edit' && <PlanEditor field={field('plan')} problems={problemsOf(preview.error)} />}
      <Alert>{action.error}</Alert>
      <div className="controls">
        <button className="primary end" disabled={action.busy || !preview.data}>
          Retry the run
        </button>
        <button type="button" onClick={close}>
          Back
        </button>
      </div>
    </form>
  );
}

function requestOf({ read }: Draft): RetryRequest {
  const [flow, stale] = [read('flow'), read('stale')];
  return {
    plan: flow === 'edit' ? planOf(read('plan')) : undefined,
    reload: flow === 'reload' || undefined,
    rerun: read('rerun')
      .split(/[\s,]+/)
      .filter(Boolean),
    stale: stale === 'rerun' || stale === 'keep' ? stale : undefined,
    workspace: read('workspace').trim() || undefined,
    budget: budgetOf(read('usd'), read('onUnavailable')),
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
    <div>
      {groups.map(
        ([label, tone, lines]) =>
          lines.length > 0 && (
            <div key={label} role="group" aria-label={label}>
              <div>
                <Badge status={tone}>{label}</Badge>
              </div>
              <div>
                <Some of={lines}>{(line) => <p key={line}>{visible(line)}</p>}</Some>
              </div>
            </div>
          ),
      )}
    </div>
  );
}
