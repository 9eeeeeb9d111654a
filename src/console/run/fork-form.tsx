import { type ReactNode, useState } from 'react';
import type { RunView } from '../../core/view/schema.js';
import { budgetOf } from '../budget.js';
import { textOf } from '../format.js';
import { Alert } from '../parts.js';
import { useAction } from '../requests.js';
import { runLink } from '../route.js';
import { useSession } from '../session.js';

/** The new run always has an id, so a request that is sent twice starts one run. */
export function ForkForm({
  run,
  step,
  onClose,
}: {
  run: RunView;
  step: string;
  onClose: () => void;
}): ReactNode {
  const { client } = useSession();
  const action = useAction();
  const [suggested] = useState(() => `${[...run.id].slice(0, 80).join('')}-fork-${Date.now().toString(36)}`);
  async function fork(form: FormData): Promise<void> {
    const read = (name: string): string => textOf(form.get(name) ?? '').trim();
    const { id } = await client.fork(run.id, {
      after: step,
      id: read('id') || suggested,
      message: read('message') || undefined,
      budget: budgetOf(read('usd'), ''),
    });
    location.hash = runLink(id);
  }
  return (
    <form
      className="stack inset"
      aria-label="Fork"
      onSubmit={(event) => action.submit(() => fork(new FormData(event.currentTarget)))(event)}
      onKeyDown={({ key }) => key === 'Escape' && onClose()}
    >
      <p>
        A new run goes on from the end of <code>{step}</code>, in a private copy of the files as they were
        then. It repeats no step that had finished.
      </p>
      <label>
        Message
        <textarea
          name="message"
          rows={2}
          autoFocus
          placeholder="Optional: what its planner and agents should do differently"
        />
      </label>
      <div className="pair">
        <label>
          Id of the new run
          <input name="id" placeholder={suggested} />
        </label>
        <label>
          Budget in dollars
          <input name="usd" type="number" min={0} step="any" placeholder="As this run's" />
        </label>
      </div>
      <Alert>{action.error}</Alert>
      <div className="controls">
        <button className="primary end" disabled={action.busy}>
          Start the fork
        </button>
        <button type="button" onClick={onClose}>
          Back
        </button>
      </div>
    </form>
  );
}
