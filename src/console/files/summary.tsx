import type { ReactNode } from 'react';
import type { FilesView } from '../../core/view/files.js';
import { isPartlyApplied } from '../../core/view/fold-files.js';
import type { RunView } from '../../core/view/schema.js';
import { ChangesLink, useAddress, useClosing } from '../address.js';
import { useAsk } from '../data/queries.js';
import { count, oneLine, visible } from '../format.js';
import { Await, Badge } from '../parts.js';
import { useRole } from '../session.js';
import { ApplyForm } from './apply-form.js';
import { ESCAPED, FileLines, Paths, Total } from './parts.js';
import { RestoreForm } from './restore-form.js';

const LISTED = 8;

interface Props {
  run: RunView;
  files: FilesView;
}

/** What a run means for the user's files: its warnings from the start, and at its end what it changed. */
export function FilesSummary(props: Props): ReactNode {
  const { run, files } = props;
  const atGate = run.gates.some(({ kind, status }) => kind === 'changes' && status === 'open');
  return (
    <>
      {files.warnings.map((warning) => (
        <p key={warning} className="banner waiting" role="status">
          {visible(warning)}
        </p>
      ))}
      {run.endedAt !== null && <Ending {...props} />}
      {run.endedAt === null && files.isolated && !atGate && (
        <p className="muted">
          The run works in a private copy of the workspace.{' '}
          <ChangesLink run={run.id}>See its changes</ChangesLink>
        </p>
      )}
    </>
  );
}

function Ending({ run, files }: Props): ReactNode {
  const [mayRestore, mayApply] = [useRole('runner'), useRole('approver')];
  const address = useAddress();
  const allowed = [mayRestore && 'restore', mayRestore && 'undo', mayApply && 'apply'];
  const form = allowed.find((name) => name === address.query.get('form'));
  const open = (name: string): void => address.replace({ form: name });
  const loaded = useAsk(['first changes', run.id], (client) => client.changes(run.id, { limit: LISTED }), {
    version: run.seq,
  });
  const shared = { run, onClose: useClosing() };
  return (
    <Await of={loaded}>
      {({ items, total, escaped, git }) => {
        const changed = total.files > 0;
        // A warning may say that nothing was recorded, and then nobody knows that nothing changed.
        if (!changed && !git && escaped.length === 0 && files.warnings.length > 0) return null;
        return (
          <section className="card stack tight" aria-label="Files">
            <div className="heading">
              {changed ? <Total of={total} /> : <strong>No file was changed</strong>}
              {(changed || git) && <ChangesLink run={run.id}>See the changes</ChangesLink>}
              {form === undefined && (
                <div className="controls end">
                  {mayRestore && files.restored && (
                    <button onClick={() => open('undo')}>Undo the restore</button>
                  )}
                  {mayRestore && changed && (!files.unapplied || isPartlyApplied(files)) && (
                    <button onClick={() => open('restore')}>Restore</button>
                  )}
                  {mayApply && files.unapplied && (
                    <button className="primary" onClick={() => open('apply')}>
                      Apply
                    </button>
                  )}
                </div>
              )}
            </div>
            {(changed || files.unapplied || files.branches.length > 0) && <Whereabouts files={files} />}
            {git?.command && <p>The run also moved HEAD.</p>}
            <Paths title={ESCAPED} of={escaped} tone="failed" />
            {form === undefined && changed && <FileLines of={items} />}
            {form === undefined && total.files > items.length && (
              <p className="muted">and {count(total.files - items.length, 'more file')}</p>
            )}
            {form === 'apply' && <ApplyForm {...shared} />}
            {(form === 'restore' || form === 'undo') && (
              <RestoreForm key={form} {...shared} undo={form === 'undo'} onUndo={() => open('undo')} />
            )}
          </section>
        );
      }}
    </Await>
  );
}

function Whereabouts({ files }: { files: FilesView }): ReactNode {
  const { isolated, unapplied, restored, branches } = files;
  if (!isolated && !restored) return null;
  const waiting: [string, string, string] = isPartlyApplied(files)
    ? ['waiting', 'partly applied', "The changes since the last apply wait in the run's private copy."]
    : ['waiting', 'not applied', "The changes wait in the run's private copy."];
  const [tone, label, meaning] = unapplied
    ? waiting
    : restored
      ? [
          'cancelled',
          'restored',
          'A restore has taken changes back. The diff still shows all that the run did.',
        ]
      : ['completed', 'applied', 'The changes were merged into the workspace.'];
  return (
    <p>
      <Badge status={tone}>{label}</Badge> {meaning}
      {branches.length > 0 && (
        <>
          {' '}
          Its commits are on <code>{oneLine(branches.join(', '))}</code>.
        </>
      )}
    </p>
  );
}
