import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { useAsk } from '../data/queries.js';
import { count } from '../format.js';
import { Badge } from '../parts.js';
import { useRole } from '../session.js';

export const FIRST_GOAL = 'Compute average of [1,2,3,4]';

/** What a service with no run shows. */
export function Welcome(): ReactNode {
  const { data: models } = useAsk(['models'], (client) => client.models());
  const { data: flows } = useAsk(['flows'], (client) => client.flows());
  const mayStart = useRole('runner');
  return (
    <section className="card stack welcome" aria-label="Getting started">
      <h2>Nothing has run yet</h2>
      <p>
        Belay turns a goal into a plan and runs it step by step. When a run needs a person, to allow a command
        or to review a diff, it waits at a gate in the inbox.
      </p>
      <ol className="stack">
        <li>
          <h3>Try a run</h3>
          <p className="muted">This one changes no file, and works even with no model.</p>
          {mayStart ? (
            <Link className="button primary" to={`/new?goal=${encodeURIComponent(FIRST_GOAL)}`}>
              {FIRST_GOAL}
            </Link>
          ) : (
            <p>Your token may only look. Ask an admin for one with the role runner.</p>
          )}
        </li>
        <li>
          <h3>Connect a model {Boolean(models?.items.length) && <Badge status="completed">done</Badge>}</h3>
          <p className="muted">
            {models?.items.length ? (
              models.choice
            ) : (
              <>
                Start Belay with a key such as <code>ANTHROPIC_API_KEY</code> or <code>OPENAI_API_KEY</code>{' '}
                set. Then a goal can be anything, such as “Fix the failing test”.
              </>
            )}
          </p>
        </li>
        <li>
          <h3>
            Write a flow{' '}
            {flows && flows.items.length > 0 && (
              <Badge status="completed">{count(flows.items.length, 'flow')}</Badge>
            )}
          </h3>
          <p className="muted">
            A flow is a plan of your own in a YAML file. <code>belay init</code> writes a first one, which
            then shows under New run.
          </p>
        </li>
      </ol>
    </section>
  );
}
