import type { ReactNode } from 'react';
import type { RunView } from '../../core/view/schema.js';
import { useDraft } from '../data/drafts.js';
import { useRole } from '../session.js';
import { otherQueueOf } from '../start/again.js';
import { useStartOnce } from '../start/once.js';

export function FollowUpForm({ run }: { run: RunView }): ReactNode {
  const queue = otherQueueOf(run);
  const mayStart = useRole(queue === undefined ? 'runner' : 'admin');
  const draft = useDraft(`follow ${run.id}`);
  const starter = useStartOnce(draft);
  const start = starter.start((client, id) =>
    client.start({ id, goal: draft.read('goal'), follows: run.id, queue }),
  );
  if (!mayStart) return null;
  return (
    <form className="card stack tight" aria-label="Follow up" onSubmit={start}>
      <div className="controls">
        <input required aria-label="What next" placeholder="Ask, or say what next" {...draft.field('goal')} />
        <button aria-disabled={starter.busy}>Follow up</button>
      </div>
      <small className="muted">
        A new run, with a budget of its own. It knows what this one found, and works{' '}
        {run.files?.unapplied ? 'in a copy that has these unapplied changes' : 'in the same workspace'}.
      </small>
      {starter.notice}
    </form>
  );
}
