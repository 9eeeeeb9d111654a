import type { ReactNode } from 'react';
import type { RunView } from '../../core/view/schema.js';
import { onEscape, useClosing } from '../address.js';
import { budgetOf } from '../budget.js';
import { useDraft } from '../data/drafts.js';
import { useStartOnce } from '../start/once.js';

export function ForkForm({ run, step }: { run: RunView; step: string }): ReactNode {
  const draft = useDraft(JSON.stringify(['fork', run.id, step]));
  const starter = useStartOnce(draft);
  const onClose = useClosing();
  const fork = starter.start((client, id) =>
    client.fork(run.id, {
      after: step,
      id: draft.read('id').trim() || id,
      message: draft.read('message').trim() || undefined,
      budget: budgetOf(draft.read('usd'), ''),
    }),
  );
  return (
    <form className="stack inset" aria-label="Fork" onSubmit={fork} onKeyDown={onEscape(onClose)}>
      <p>
        A new run goes on from the end of <code>{step}</code>, in a private copy of the files as they were
        then. It repeats no step that had finished.
      </p>
      <label>
        Message
        <textarea
          {...draft.field('message')}
          rows={2}
          autoFocus
          placeholder="Optional: what its planner and agents should do differently"
        />
      </label>
      <div className="pair">
        <label>
          Id of the new run
          <input {...draft.field('id')} placeholder="Optional" />
        </label>
        <label>
          Budget in dollars
          <input {...draft.field('usd')} type="number" min={0} step="any" placeholder="As this run's" />
        </label>
      </div>
      {starter.notice}
      <div className="controls">
        <button className="primary end" aria-disabled={starter.busy}>
          Start the fork
        </button>
        <button type="button" onClick={onClose}>
          Back
        </button>
      </div>
    </form>
  );
}
