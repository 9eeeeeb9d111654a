import { type ReactNode, useState } from 'react';
import type { RunView } from '../../core/view/schema.js';
import { Alert } from '../parts.js';
import { useAction } from '../requests.js';
import { runLink } from '../route.js';
import { useRole, useSession } from '../session.js';

/** The new run always has an id, so a request that is sent twice starts one run. */
export function FollowUpForm({ run }: { run: RunView }): ReactNode {
  const { client } = useSession();
  const queue = run.queue === 'belay' ? undefined : run.queue;
  const mayStart = useRole(queue === undefined ? 'runner' : 'admin');
  const action = useAction();
  const [goal, setGoal] = useState('');
  const [id] = useState(
    () => `${[...run.id.replace(/-next-\w+$/, '')].slice(0, 80).join('')}-next-${Date.now().toString(36)}`,
  );
  const start = action.submit(async () => {
    await client.start({ id, goal, follows: run.id, queue });
    location.hash = runLink(id);
  });
  if (!mayStart) return null;
  return (
    <form className="card stack tight" aria-label="Follow up" onSubmit={start}>
      <div className="controls">
        <input
          required
          aria-label="What next"
          placeholder="Ask a question about this run, or say what to do next"
          value={goal}
          onChange={(event) => setGoal(event.target.value)}
        />
        <button disabled={action.busy || goal.trim() === ''}>Follow up</button>
      </div>
      <small className="muted">
        A new run, with a budget of its own. It knows what this one found, and works{' '}
        {run.files?.unapplied ? 'in a copy that has these unapplied changes' : 'in the same workspace'}.
      </small>
      <Alert>{action.error}</Alert>
    </form>
  );
}
