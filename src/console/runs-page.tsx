import type { ReactNode } from 'react';
import { Link, useLocation } from 'react-router';
import type { RunStatus, RunSummary } from '../core/view/schema.js';
import { describeQueued, describeSleeping } from '../core/view/waits.js';
import { runPath, useAddress } from './address.js';
import { useTopic } from './data/queries.js';
import { Choices, FilterField, Period, periodOf } from './filters.js';
import { dollars, visible } from './format.js';
import { STOP_REASONS } from './messages.js';
import { Ago, Await, Badge, Empty, RunBadge, Title, Took } from './parts.js';
import { Welcome } from './start/welcome.js';

const STATUSES: RunStatus[] = ['running', 'waiting', 'completed', 'failed', 'cancelled'];
/** These match exactly, so they come from links. What is typed goes to the search. */
const EXACT = { flow: 'Flow', workItem: 'Work item' };
const PAGE = 25;

export function RunsPage(): ReactNode {
  const address = useAddress();
  const { query } = address;
  const state: unknown = useLocation().state;
  const given = (name: string): string | undefined => query.get(name)?.trim() || undefined;
  const status = STATUSES.find((name) => name === given('status'));
  // The cursor of every page so far, since a cursor leads only forward.
  const after = query.getAll('after');
  const filter = {
    q: given('q'),
    flow: given('flow'),
    workItem: given('workItem'),
    status,
    ...periodOf(query),
  };
  const runs = useTopic('runs', { ...filter, cursor: after.at(-1), limit: PAGE }, { keepsLast: true });
  const isNarrowed = after.length > 0 || Object.values(filter).some(Boolean);

  return (
    <>
      <div className="heading page-title">
        <Title>Runs</Title>
        <FilterField
          name="q"
          type="search"
          className="search end"
          aria-label="Search"
          placeholder="Search goals, flows, ids and work items"
          autoFocus={state === 'search'}
        />
      </div>
      <div className="heading">
        <Choices label="Status" name="status" values={['', ...STATUSES]} chosen={status ?? ''} />
        {Object.entries(EXACT).map(
          ([name, label]) =>
            given(name) && (
              <button
                key={name}
                title="Remove this filter"
                onClick={() => address.replace({ [name]: '', after: [] })}
              >
                {label}: {visible(given(name) ?? '')} ×
              </button>
            ),
        )}
        <div className="controls end">
          <Period />
        </div>
      </div>
      <Await of={runs}>
        {({ items, next }) => {
          if (items.length === 0 && !isNarrowed) return <Welcome />;
          return (
            <>
              <div className="card rows">
                {items.length === 0 && (
                  <Empty title="No run matches">
                    <Link to="/runs">Show all runs</Link>
                  </Empty>
                )}
                {items.map((run) => (
                  <RunRow key={run.id} run={run} />
                ))}
              </div>
              {(next !== null || after.length > 0) && (
                <nav className="controls" aria-label="Pages of runs">
                  {after.length > 0 && (
                    <Link to={address.withQuery({ after: after.slice(0, -1) })}>Previous</Link>
                  )}
                  <span className="muted">Page {after.length + 1}</span>
                  {next !== null && next !== after.at(-1) && (
                    <Link to={address.withQuery({ after: [...after, next] })}>Next</Link>
                  )}
                </nav>
              )}
            </>
          );
        }}
      </Await>
    </>
  );
}

function RunRow({ run }: { run: RunSummary }): ReactNode {
  const { stopReason } = run;
  const stopped =
    stopReason && (run.status === 'failed' || stopReason === 'skipped') && STOP_REASONS[stopReason];
  const asleep = run.sleeping && describeSleeping(run.sleeping, new Date().toISOString());
  const why = run.queued ? `waits for ${describeQueued(run.queued)}` : (asleep ?? stopped);
  return (
    <Link className="run-row" to={runPath(run.id)} data-row>
      <RunBadge of={run} />
      <span className="clip">
        {run.undoFailed && (
          <>
            <Badge status="failed">undo failed</Badge>{' '}
          </>
        )}
        <strong>{visible(run.goal ?? run.flow ?? run.id)}</strong>
        <br />
        <small className="muted">
          {visible(
            [(run.goal ?? run.flow) && run.id, run.workItem, run.startedBy && `by ${run.startedBy}`, why]
              .filter(Boolean)
              .join(' · '),
          )}
        </small>
      </span>
      <progress className={run.status} max={100} value={run.progress} aria-label="Progress" />
      <span className="muted number">
        <Took of={run} />
      </span>
      <span className="muted number cost">{run.usage.modelCalls > 0 && dollars(run.usage.usd)}</span>
      <span className="muted number">
        <Ago at={run.startedAt} />
      </span>
    </Link>
  );
}
