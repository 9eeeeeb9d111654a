import { type ReactNode, useEffect, useState } from 'react';
import { Link } from 'react-router';
import { hadInlinePlan } from '../../core/view/rework.js';
import type { RunView } from '../../core/view/schema.js';
import { onEscape, useAddress, useClosing } from '../address.js';
import { useDraft } from '../data/drafts.js';
import { useAction } from '../data/queries.js';
import { visible } from '../format.js';
import { Alert, Badge, RunBadge, Title } from '../parts.js';
import { useRole, useService } from '../session.js';
import { RetryForm } from './retry-form.js';

const FORMS = { live: ['cancel', 'steer'], ended: ['retry', 'restore', 'undo', 'apply'] };

/** The run's title, and what can be done to it. The form that is open is in the address. */
export function RunHeader({ run }: { run: RunView }): ReactNode {
  const { uiUrl, namespace } = useService().temporal;
  const address = useAddress();
  const mayAct = useRole('runner');
  const mayRetry = useRole(hadInlinePlan(run) ? 'admin' : 'runner');
  const mayRepeat = useRole(run.source === 'plan' ? 'admin' : 'runner');
  const live = run.endedAt === null;
  const path = `/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(run.id)}`;
  const form = address.query.get('form');
  // Its own request takes a form away, before that is answered. It must not come back with the next retry.
  useEffect(() => {
    if (FORMS[live ? 'ended' : 'live'].includes(form ?? '')) address.replace({ form: '' });
  }, [form, live]);
  const open = (name: string) => (): void => address.replace({ form: name });

  return (
    <>
      <div className="heading run-title">
        <div>
          <Title>{visible(run.goal ?? run.flow ?? run.id)}</Title>
          <div className="heading">
            <RunBadge of={run} />
            {run.steps.some(({ undoFailed }) => undoFailed) && <Badge status="failed">undo failed</Badge>}
            <small className="muted">
              {visible([(run.goal ?? run.flow) && run.id, run.workItem].filter(Boolean).join(' · '))}
            </small>
          </div>
        </div>
        <div className="controls end">
          {uiUrl && (
            <a href={uiUrl.replace(/\/+$/, '') + path} target="_blank" rel="noreferrer">
              Open in Temporal
            </a>
          )}
          {mayAct && live && <button onClick={open('steer')}>Steer</button>}
          {mayAct && live && (
            <button className="danger" onClick={open('cancel')}>
              Cancel
            </button>
          )}
          {mayRetry && !live && <button onClick={open('retry')}>Retry</button>}
          {mayRepeat && !live && (
            <Link className="button" to={`/new?from=${encodeURIComponent(run.id)}`}>
              Run again
            </Link>
          )}
        </div>
      </div>
      {form === 'retry' && mayRetry && !live && <RetryForm run={run} />}
      {form === 'cancel' && mayAct && live && <CancelForm run={run} />}
      {form === 'steer' && mayAct && live && <SteerForm run={run} />}
    </>
  );
}

function CancelForm({ run }: { run: RunView }): ReactNode {
  const action = useAction();
  const close = useClosing();
  const submit = action.submit((client) => client.cancel(run.id).then(close));
  return (
    <form className="card stack" aria-label="Cancel" onSubmit={submit} onKeyDown={onEscape(close)}>
      <div className="controls">
        <span>
          {run.notices.some(({ type }) => type === 'workflow_failing')
            ? 'While its workflow task keeps failing, the run cannot run its undo commands.'
            : 'Running steps are stopped, and undo commands run.'}
        </span>
        <button className="primary end" autoFocus aria-disabled={action.busy}>
          Cancel the run
        </button>
        <button type="button" onClick={close}>
          Back
        </button>
      </div>
      <Alert>{action.error}</Alert>
    </form>
  );
}

function SteerForm({ run }: { run: RunView }): ReactNode {
  const action = useAction();
  const [waits, setWaits] = useState(false);
  const draft = useDraft(`steer ${run.id}`);
  const close = useClosing();
  const submit = action.submit(async (client) => {
    const { applied } = await client.steer(run.id, { message: draft.read('message') });
    draft.clear();
    if (applied) close();
    else setWaits(true);
  });
  return (
    <form className="card stack tight" aria-label="Steer" onSubmit={submit} onKeyDown={onEscape(close)}>
      <div className="controls">
        <input
          {...draft.field('message')}
          autoFocus
          required
          aria-label="Message"
          placeholder="What should change in the rest of the run?"
        />
        <button className="primary" aria-disabled={action.busy}>
          Send
        </button>
        <button type="button" onClick={close}>
          Back
        </button>
      </div>
      <small className="muted">
        {run.plan?.author === 'person' || run.plan?.author === 'outside_model'
          ? 'The agents that are at work get it with their next turn.'
          : 'The planner revises the rest of the plan. If it cannot, the present plan goes on. To be sure that something does not happen, cancel the run.'}
      </small>
      {waits && <p role="status">Your message is recorded, and the run gets it once a worker is running.</p>}
      <Alert>{action.error}</Alert>
    </form>
  );
}
