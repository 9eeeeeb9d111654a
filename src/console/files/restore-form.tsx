import { type ReactNode, useState } from 'react';
import type { Restored } from '../../core/api/files.js';
import type { RunView } from '../../core/view/schema.js';
import { onEscape } from '../address.js';
import { type Draft, useDraft } from '../data/drafts.js';
import { useAction, useAsk } from '../data/queries.js';
import { count, oneLine, visible } from '../format.js';
import { Alert, Await, Badge, Some } from '../parts.js';
import { useRole } from '../session.js';
import { GitNotice, Paths } from './parts.js';

interface Props {
  run: RunView;
  /** It takes the latest restore back. */
  undo: boolean;
  onClose: () => void;
  onUndo: () => void;
}

/** Shows what a restore would do, and then what it did. Only one that has been shown can be sent. */
export function RestoreForm(props: Props): ReactNode {
  const { run, undo, onClose } = props;
  const isAdmin = useRole('admin');
  const action = useAction();
  const draft = useDraft(JSON.stringify(['restore', run.id, undo]));
  const completed = run.steps
    .filter(({ status, parent, superseded }) => status === 'completed' && !parent && !superseded)
    .sort((a, b) => (a.endedAt ?? '').localeCompare(b.endedAt ?? ''));
  const to = completed.find(({ id }) => id === draft.read('to'))?.id;
  const force = isAdmin && draft.check('force').checked;
  const choiceOf = (path: string): ReturnType<Draft['check']> => draft.check(`file ${path}`, true);
  const [done, setDone] = useState<Restored>();
  const scope = undo ? { undo } : { to };
  const preview = useAsk(
    ['restore', run.id, scope],
    (client) => client.restore(run.id, { ...scope, dryRun: true }),
    { isPreview: true, enabled: done === undefined },
  );
  if (done) return <Outcome {...props} of={done} />;

  const { restored = [], conflicts = [] } = preview.data ?? {};
  const possible = force ? [...conflicts, ...restored] : restored;
  const chosen = possible.filter((path) => choiceOf(path).checked);
  const submit = action.submit(async (client) => {
    const paths = chosen.length < possible.length ? chosen : undefined;
    const forced = (force && conflicts.length > 0) || undefined;
    setDone(await client.restore(run.id, { ...scope, paths, force: forced }));
    draft.clear();
  });
  const chooseAll = (value: string): void =>
    draft.set(Object.fromEntries(possible.map((path) => [`file ${path}`, value])));

  function choice(path: string, collides: boolean): ReactNode {
    const barred = collides && !force;
    const { checked, onChange } = choiceOf(path);
    return (
      <label key={path} className="check">
        {!undo && (
          <input type="checkbox" disabled={barred} checked={!barred && checked} onChange={onChange} />
        )}
        <code>{oneLine(path)}</code>
        {collides && (
          <Badge status={force ? 'failed' : 'waiting'}>
            {force ? 'edited since' : 'edited since, left alone'}
          </Badge>
        )}
      </label>
    );
  }

  return (
    <form
      className="stack inset"
      aria-label={undo ? 'Undo the restore' : 'Restore'}
      onSubmit={submit}
      onKeyDown={onEscape(onClose)}
    >
      <p>
        {undo
          ? 'This brings back what the latest restore took away. Edits made since then stay.'
          : "This takes the run's changes back. Edits made since then stay, and the restore can be undone."}
      </p>
      {!undo && completed.length > 0 && (
        <label className="short">
          Go back to
          <select autoFocus {...draft.field('to')} value={to ?? ''}>
            <option value="">Before the run</option>
            {completed.map(({ id }) => (
              <option key={id} value={id}>
                The end of {id}
              </option>
            ))}
          </select>
        </label>
      )}
      <div className="stack" aria-live="polite">
        <Await of={preview}>
          {(data) => (
            <>
              {restored.length + conflicts.length === 0 && <p className="muted">No file would change.</p>}
              <div className="paths">
                <Some of={[...conflicts, ...restored]}>
                  {(path, index) => choice(path, index < conflicts.length)}
                </Some>
              </div>
              {!undo && possible.length > 3 && (
                <button
                  type="button"
                  className="short"
                  onClick={() => chooseAll(chosen.length > 0 ? '' : 'on')}
                >
                  {chosen.length > 0 ? 'Choose none' : 'Choose all'}
                </button>
              )}
              {isAdmin && conflicts.length > 0 && (
                <label className="check">
                  <input type="checkbox" {...draft.check('force')} />
                  Also overwrite the files that were edited since
                </label>
              )}
              <Notes run={run} of={data} />
            </>
          )}
        </Await>
      </div>
      <Alert>{action.error}</Alert>
      <div className="controls">
        <button className="primary end" disabled={action.busy || chosen.length === 0}>
          {undo ? 'Bring back' : 'Restore'} {count(chosen.length, 'file')}
        </button>
        <button type="button" onClick={onClose}>
          Back
        </button>
      </div>
    </form>
  );
}

function Outcome({ run, undo, onUndo, onClose, of }: Props & { of: Restored }): ReactNode {
  const title = `${undo ? 'Brought back' : 'Restored'} ${count(of.restored.length, 'file')}`;
  return (
    <div className="stack inset" role="status">
      {of.restored.length === 0 && <p className="caption">No file was changed</p>}
      <Paths title={title} of={of.restored} tone="completed" />
      <Paths title="Left alone, because later edits collide" of={of.conflicts} tone="waiting" />
      <Notes run={run} of={of} />
      <div className="controls">
        <span className="end" />
        {!undo && of.restored.length > 0 && <button onClick={onUndo}>Undo</button>}
        <button autoFocus onClick={onClose}>
          Close
        </button>
      </div>
    </div>
  );
}

function Notes({ run, of: { git, notes } }: { run: RunView; of: Restored }): ReactNode {
  return (
    <>
      <GitNotice run={run.id} of={git} />
      {notes.length > 0 && <p className="message muted">{visible(notes.join('\n'))}</p>}
    </>
  );
}
