import { type ReactNode, useState } from 'react';
import { describeSent, type Sent } from '../../core/api/send.js';
import { idIn, useDraft } from '../data/drafts.js';
import { useAction } from '../data/queries.js';
import { parseJson } from '../format.js';
import { Alert } from '../parts.js';
import { useRole } from '../session.js';

/** Sends the event that a step waits for. */
export function SendForm({ run, name }: { run: string; name: string }): ReactNode {
  const maySend = useRole('runner');
  const action = useAction();
  const draft = useDraft(JSON.stringify(['send', run, name]));
  const [sent, setSent] = useState<Sent>();
  const submit = action.submit(async (client) => {
    const text = draft.read('data');
    const data = text.trim() === '' ? null : parseJson('The data', text);
    setSent(await client.send(run, { name, data, id: idIn(draft, 'id') }));
    draft.clear();
  });
  if (!maySend) return null;
  // A repeat may be that of an event which an earlier wait took, so this one can still be sent its own.
  if (sent && !sent.repeated) return <p role="status">{describeSent(sent, name)}</p>;
  return (
    <form className="stack tight" aria-label={`Send ${name}`} onSubmit={submit}>
      <div className="controls">
        <input
          aria-label="Data (JSON)"
          placeholder="Its data as JSON, if it has any"
          {...draft.field('data')}
        />
        <button className="primary" disabled={action.busy}>
          Send {name}
        </button>
      </div>
      {sent && <p role="status">An earlier press had already sent it, so this one changed nothing.</p>}
      <Alert>{action.error}</Alert>
    </form>
  );
}
