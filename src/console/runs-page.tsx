import { type ReactNode, useState } from 'react';
import { describeQueued } from '../core/run/concurrency.js';
import type { RunStatus, RunSummary } from '../core/view/schema.js';
import { describeSleeping } from '../core/view/sleep.js';
import { Filters } from './filters.js';
import { dollars, took, visible, words } from './format.js';
import { Ago, Await, Badge, Empty } from './parts.js';
import { useLoad } from './requests.js';
import { runLink } from './route.js';

const STATUSES: RunStatus[] = ['running', 'waiting', 'completed', 'failed', 'cancelled'];
const FIELDS = { q: 'Search', flow: 'Flow', workItem: 'Work item' };
const FILTERS = [...Object.keys(FIELDS), 'since', 'until'];

export function RunsPage({ query }: { query: URLSearchParams }): ReactNode {
  const status = STATUSES.find((name) => name === query.get('status'));
  const filter = Object.fromEntries([...query].filter(([name, value]) => value && FILTERS.includes(name)));
  const [cursors, setCursors] = useState<string[]>([]);
  const cursor = cursors.at(-1);
  const runs = useLoad(cursor ?? '', (client) => client.list({ ...filter, status, cursor, limit: 25 }), {
    everyMs: () => 3000,
  });

  return (
    <>
      <h1>Runs</h1>
      <Filters
        page="runs"
        query={query}
        fields={FIELDS}
        tabs={{ label: 'Status', name: 'status', values: ['', ...STATUSES], chosen: status ?? '' }}
      />
      <Await of={runs}>
        {({ items, next }) => (
          <>
            <div className="card rows">
              {items.length === 0 && (
                <Empty title="No runs here">
                  <a href="#/new">Start one</a>
                </Empty>
              )}
              {items.map((run) => (
                <RunRow key={run.id} run={run} />
              ))}
            </div>
            {(next !== null || cursor !== undefined) && (
              <div className="controls">
                <button disabled={cursor === undefined} onClick={() => setCursors(cursors.slice(0, -1))}>
                  Previous
                </button>
                <span className="muted">Page {cursors.length + 1}</span>
                <button disabled={next === null} onClick={() => next && setCursors([...cursors, next])}>
                  Next
                </button>
              </div>
            )}
          </>
        )}
      </Await>
    </>
  );
}

function RunRow({ run }: { run: RunSummary }): ReactNode {
  const stopped = (run.status === 'failed' || run.stopReason === 'skipped') && words(run.stopReason ?? '');
  const asleep = run.sleeping && describeSleeping(run.sleeping, new Date().toISOString());
  const why = run.queued ? `waits for ${describeQueued(run.queued)}` : (asleep ?? stopped);
  return (
    <a className="run-row" href={runLink(run.id)} data-row>
      <Badge status={run.status} />
      <span className="clip">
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
      <span className="muted number">{took(run)}</span>
      <span className="muted number cost">{run.usage.modelCalls > 0 && dollars(run.usage.usd)}</span>
      <span className="muted number">
        <Ago at={run.startedAt} />
      </span>
    </a>
  );
}
