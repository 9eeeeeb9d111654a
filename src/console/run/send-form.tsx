import { type ReactNode, useState } from 'react';
import { describeSent } from '../../core/api/send.js';
import { useDraft } from '../data/drafts.js';
import { useAction } from '../data/queries.js';
import { parseJson } from '../format.js';
import { Alert } from '../parts.js';
import { useRole } from '../session.js';

/** Sends the event that a step waits for. */
export function SendForm({ run, name }: { run: string; name: string }): ReactNode {
  const maySend = useRole('runner');
  const action = useAction();
  const draft = useDraft(JSON.stringify(['send', run, name]));
  const [said, say] = useState('');
  const submit = action.submit(async (client) => {
    const text = draft.read('data');
    const data = text.trim() === '' ? null : parseJson('The data', text);
    say(describeSent(await client.send(run, { name, data }), name));
    draft.clear();
  });
  if (!maySend) return null;
  if (said) return <p role="status">{said}</p>;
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
      <Alert>{action.error}</Alert>
    </form>
  );
}
