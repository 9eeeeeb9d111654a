import { type ReactNode, useState } from 'react';
import { Link, useNavigate } from 'react-router';
import type { BelayClient } from '../../client/client.js';
import { runPath } from '../address.js';
import { type Draft, idIn } from '../data/drafts.js';
import { type Action, hasStatus, useAction } from '../data/queries.js';
import { Alert } from '../parts.js';

interface Starter extends Pick<Action, 'busy' | 'failure'> {
  /** Makes a form's handler, which opens the run that `send` starts. */
  start: (send: (client: BelayClient, id: string) => Promise<{ id: string }>) => ReturnType<Action['submit']>;
  /** Why it did not. */
  notice: ReactNode;
}

/** The new run's id is part of the form's draft, so a request that is sent again finds the same run, even after a reload. */
export function useStartOnce(draft: Draft): Starter {
  const navigate = useNavigate();
  const { busy, failure, error, submit } = useAction();
  const [earlier, setEarlier] = useState<string>();
  const start: Starter['start'] = (send) =>
    submit(async (client) => {
      const id = idIn(draft, 'runId');
      setEarlier(undefined);
      try {
        const run = await send(client, id);
        draft.clear();
        await navigate(runPath(run.id));
      } catch (refusal) {
        if (!hasStatus(refusal, 409) || !(await client.get(id).catch(() => undefined))) throw refusal;
        draft.set({ runId: '' });
        setEarlier(id);
      }
    });
  const notice = earlier ? (
    <p className="banner waiting" role="alert">
      This form had already started <Link to={runPath(earlier)}>a run</Link> before you changed it, so nothing
      new was started. Press again to start a second one.
    </p>
  ) : (
    <Alert>{hasStatus(failure, 0, 502, 504) ? `${error} Press again: it cannot start twice.` : error}</Alert>
  );
  return { busy, failure, start, notice };
}
