import { type ReactNode, useState } from 'react';
import { Link } from 'react-router';
import type { Firing, ScheduleView, Triggered } from '../core/api/schedule.js';
import { runPath, useAddress } from './address.js';
import { useAction, useAsk, useTopic } from './data/queries.js';
import { count, visible } from './format.js';
import { Ago, Alert, Await, Badge, Empty, Facts, Title } from './parts.js';
import { useRole } from './session.js';
import { OVERLAPS } from './start/schedule-fields.js';

const OUTCOMES: Record<Triggered['outcome'], string> = {
  fired: 'A run is starting.',
  skipped: 'Nothing was started, since the last run has not ended.',
  queued: 'It starts once the last run has ended.',
};

/** A firing is answered sooner than the second half of a double tap comes. */
const REST_MS = 2000;

export function SchedulesPage(): ReactNode {
  const address = useAddress();
  const cursor = address.query.get('after') ?? undefined;
  const schedules = useTopic('schedules', { limit: 50, cursor });
  return (
    <>
      <div className="heading page-title">
        <Title>Schedules</Title>
        {useRole('runner') && (
          <Link className="button end" to="/schedules/new">
            New schedule
          </Link>
        )}
      </div>
      <Await of={schedules}>
        {({ items, next }) => (
          <>
            {items.length === 0 && (
              <Empty title="Nothing is scheduled">A schedule starts a flow or a goal at set times.</Empty>
            )}
            {items
              .toSorted((a, b) => a.id.localeCompare(b.id))
              .map((schedule) => (
                <Schedule key={schedule.id} of={schedule} />
              ))}
            {next !== null && <Link to={address.withQuery({ after: next })}>More schedules</Link>}
          </>
        )}
      </Await>
    </>
  );
}

function Schedule({ of: schedule }: { of: ScheduleView }): ReactNode {
  const { id, cron, timeZone, overlap, paused, nextTimes, recent, skipped, missed, warnings, run } = schedule;
  const [showsAll, showAll] = useState(false);
  const whole = useAsk(['schedule', id], (client) => client.schedules.get(id), {
    enabled: showsAll,
    version: JSON.stringify(recent),
  });
  const firings = (showsAll && whole.data?.recent) || recent;
  return (
    <article className="card stack tight" aria-label={id} tabIndex={-1} data-row>
      <div className="heading">
        <h2>{id}</h2>
        <Badge status={paused ? 'pending' : 'completed'}>{paused ? 'paused' : 'active'}</Badge>
        <span className="muted end">
          {nextTimes[0] && (
            <>
              Next <Ago at={nextTimes[0]} />
            </>
          )}
        </span>
      </div>
      <p className="message">{visible(run.goal ?? (run.flow ? `The flow ${run.flow}` : 'An inline plan'))}</p>
      <Facts facts={{ When: `${cron} (${timeZone})`, ...(run.inputs && { Inputs: run.inputs }) }} />
      <Facts
        prose
        facts={{
          'If the last run has not ended': new Map(OVERLAPS).get(overlap),
          Skipped: skipped > 0 ? count(skipped, 'time') : undefined,
          'Missed while Temporal was down': missed > 0 ? count(missed, 'time') : undefined,
        }}
      />
      {warnings.map(({ message }) => (
        <p key={message} className="banner waiting">
          {message}
        </p>
      ))}
      {firings.length === 0 && <p className="muted">It has started no run yet.</p>}
      {firings.map((firing) => (
        <FiringLine key={firing.run} of={firing} />
      ))}
      <Actions of={schedule}>
        {recent.length > 0 && (
          <button onClick={() => showAll(!showsAll)}>
            {showsAll ? 'Only the last run' : 'Earlier runs'}
          </button>
        )}
      </Actions>
    </article>
  );
}

function FiringLine({ of: { at, run, status, error } }: { of: Firing }): ReactNode {
  const hasRun = !['starting', 'refused', 'repeated_hour'].includes(status);
  return (
    <p className="heading">
      <Badge status={status === 'refused' ? 'failed' : status}>
        {status === 'refused' ? 'not started' : undefined}
      </Badge>
      {hasRun && <Link to={runPath(run)}>{run}</Link>}
      {error && <span className="message">{visible(error)}</span>}
      <small className="muted">
        <Ago at={at} />
      </small>
    </p>
  );
}

function Actions({ of: { id, paused }, children }: { of: ScheduleView; children: ReactNode }): ReactNode {
  const action = useAction();
  const [isDeleting, askDelete] = useState(false);
  const [said, say] = useState('');
  const [isResting, rest] = useState(false);
  if (!useRole('runner')) return <div className="controls">{children}</div>;
  const fire = action.submit(async ({ schedules }) => {
    say('');
    rest(true);
    const { outcome } = await schedules.trigger(id).finally(() => setTimeout(() => rest(false), REST_MS));
    say(OUTCOMES[outcome]);
  });
  const toggle = action.submit(({ schedules }) => (paused ? schedules.resume(id) : schedules.pause(id)));
  return (
    <>
      <div className="controls">
        <button aria-disabled={isResting} onClick={isResting ? undefined : fire}>
          Run now
        </button>
        <button onClick={toggle}>{paused ? 'Resume' : 'Pause'}</button>
        {children}
        <button className="danger end" aria-expanded={isDeleting} onClick={() => askDelete(!isDeleting)}>
          Delete…
        </button>
      </div>
      {isDeleting && (
        <p className="heading notice failed">
          It will start no more runs. Those that it has started go on.
          <button className="danger end" onClick={action.submit(({ schedules }) => schedules.delete(id))}>
            Delete the schedule
          </button>
        </p>
      )}
      {said && <p role="status">{said}</p>}
      <Alert>{action.error}</Alert>
    </>
  );
}
