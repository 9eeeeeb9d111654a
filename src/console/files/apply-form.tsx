import { type ReactNode, useState } from 'react';
import type { Applied } from '../../core/api/files.js';
import type { RunView } from '../../core/view/schema.js';
import { onEscape } from '../address.js';
import { useDraft } from '../data/drafts.js';
import { useAction, useAsk } from '../data/queries.js';
import { count } from '../format.js';
import { Alert, Await } from '../parts.js';
import { useRole } from '../session.js';
import { Branches, COLLIDING, IGNORED, Paths } from './parts.js';

/** Shows what applying an ended run's copy would do, and then what it did. */
export function ApplyForm({ run, onClose }: { run: RunView; onClose: () => void }): ReactNode {
  const isAdmin = useRole('admin');
  const action = useAction();
  const draft = useDraft(`apply ${run.id}`);
  const force = isAdmin && draft.check('force').checked;
  const [round, setRound] = useState(0);
  const [answer, setAnswer] = useState<Applied>();
  const request = { force: force || undefined };
  const preview = useAsk(
    ['apply', run.id, force, round],
    (client) => client.apply(run.id, { ...request, dryRun: true }),
    { isPreview: true, enabled: answer === undefined },
  );
  const latest = answer ?? preview.data;
  const collides = latest !== undefined && latest.conflicts.length > 0;
  const submit = action.submit(async (client) => {
    const applied = await client.apply(run.id, request);
    setAnswer(applied);
    if (applied.conflicts.length === 0) draft.clear();
  });
  function checkAgain(): void {
    setAnswer(undefined);
    setRound(round + 1);
  }

  if (answer && !collides) {
    return (
      <div className="stack inset" role="status">
        <Result of={answer} done />
        <button className="end" autoFocus onClick={onClose}>
          Close
        </button>
      </div>
    );
  }
  return (
    <form className="stack inset" aria-label="Apply" onSubmit={submit} onKeyDown={onEscape(onClose)}>
      <p>This merges the changes into the workspace, all or nothing. Edits made there meanwhile stay.</p>
      {run.status !== 'completed' && (
        <p className="banner waiting">
          The run did not complete, so its work may be unfinished or unchecked.
        </p>
      )}
      <div className="stack" aria-live="polite">
        <Await of={{ ...preview, data: latest }}>{(data) => <Result of={data} />}</Await>
      </div>
      {isAdmin && (force || preview.error !== undefined) && (
        <label className="check">
          <input type="checkbox" {...draft.check('force')} />
          Apply even if protected files were changed
        </label>
      )}
      <Alert>{action.error}</Alert>
      <div className="controls">
        <span className="end" />
        {(collides || preview.error !== undefined) && (
          <button type="button" onClick={checkAgain}>
            Check again
          </button>
        )}
        <button className="primary" disabled={action.busy || !latest || collides}>
          Apply the changes
        </button>
        <button type="button" autoFocus onClick={onClose}>
          Back
        </button>
      </div>
    </form>
  );
}

function Result({
  of: { applied, conflicts, branches, ignored },
  done,
}: {
  of: Applied;
  done?: true;
}): ReactNode {
  if (conflicts.length > 0) return <Paths title={COLLIDING} of={conflicts} tone="failed" />;
  const files = count(applied.length, 'file');
  return (
    <>
      {applied.length === 0 && <p>The workspace's files already hold these changes.</p>}
      <Paths
        title={done ? `Applied to ${files}` : `Will change ${files}`}
        of={applied}
        tone={done && 'completed'}
      />
      <Branches of={branches} />
      <Paths title={IGNORED} of={ignored} tone="waiting" />
    </>
  );
}
