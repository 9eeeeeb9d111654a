import { type ReactNode, useState } from 'react';
import { describeSent } from '../../core/api/send.js';
import { parseJson } from '../format.js';
import { Alert } from '../parts.js';
import { useAction } from '../requests.js';
import { useRole, useSession } from '../session.js';

/** Sends the event that a step waits for. */
export function SendForm({ run, name }: { run: string; name: string }): ReactNode {
  const { client } = useSession();
  const maySend = useRole('runner');
  const action = useAction();
  const [text, setText] = useState('');
  const [said, say] = useState('');
  const submit = action.submit(async () => {
    const data = text.trim() === '' ? null : parseJson('The data', text);
    say(describeSent(await client.send(run, { name, data }), name));
  });
  if (!maySend) return null;
  if (said) return <p role="status">{said}</p>;
  return (
    <form className="stack tight" aria-label={`Send ${name}`} onSubmit={submit}>
      <div className="controls">
        <input
          aria-label="Data (JSON)"
          placeholder="Its data as JSON, if it has any"
          value={text}
          onChange={(event) => setText(event.target.value)}
        />
        <button className="primary" disabled={action.busy}>
          Send {name}
        </button>
      </div>
      <Alert>{action.error}</Alert>
    </form>
  );
}
