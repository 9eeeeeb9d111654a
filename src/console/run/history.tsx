import type { ReactNode } from 'react';
import type { BelayClient } from '../../client/client.js';
import type { RunEvent } from '../../core/view/events.js';
import { withoutEchoes } from '../../core/view/nesting.js';
import { reworkText } from '../../core/view/rework.js';
import type { RunView } from '../../core/view/schema.js';
import { useAsk } from '../data/queries.js';
import { eventsUpTo } from '../events.js';
import { count, plain, visible } from '../format.js';
import { TITLES } from '../gates/choices.js';
import { STOP_REASONS } from '../messages.js';
import { Await, Some } from '../parts.js';

const AUTHORS = {
  person: 'a person',
  model: 'the planner',
  offline_planner: 'the offline planner',
  outside_model: 'a model outside Belay',
};
const ALARMING = /failed$|ignored$|\.stale$/;

/** The lines of a run's events up to number `seq`. */
interface Log {
  seq: number;
  lines: { event: RunEvent; text: string }[];
}

/** All that has turned a run's course, in order. The other tabs show only how things stand now. */
export function History({ run }: { run: RunView }): ReactNode {
  const log = useAsk<Log>(['history', run.id], (client, known) => readOn(client, run, known), {
    version: run.seq,
  });
  return (
    <Await of={log}>
      {({ lines }) => (
        <div className="list history" tabIndex={0}>
          <Some of={withoutEchoes(lines)}>
            {({ event: { seq, at, type }, text }) => (
              <p key={seq} className={ALARMING.test(type) ? 'failed' : undefined}>
                <time dateTime={at} title={new Date(at).toLocaleString()} className="muted">
                  {new Date(at).toLocaleTimeString('en-GB')}
                </time>
                <span className="message">{visible(plain(text))}</span>
              </p>
            )}
          </Some>
        </div>
      )}
    </Await>
  );
}

/** A reset takes the view back. */
async function readOn(client: BelayClient, run: RunView, known: Log | undefined): Promise<Log> {
  const log: Log =
    known && known.seq <= run.seq ? { ...known, lines: [...known.lines] } : { seq: 0, lines: [] };
  for await (const event of eventsUpTo(client, run, log.seq)) {
    const text = textOf(event);
    if (text !== undefined) log.lines.push({ event, text });
    log.seq = event.seq;
  }
  return log;
}

function textOf(event: RunEvent): string | undefined {
  const who = 'by' in event ? event.by : event.type === 'run.started' && event.startedBy;
  const by = who ? ` by ${who}` : '';
  const said = 'comment' in event && event.comment ? `: “${event.comment}”` : '';
  switch (event.type) {
    case 'run.started':
      return `Started${by}`;
    case 'plan.adopted':
      return `Plan ${event.revision}, by ${AUTHORS[event.author]}${event.rationale ? `: ${event.rationale}` : ''}`;
    case 'plan.kept':
      return 'The planner kept the plan as it was';
    case 'plan.failed':
      return `The planner gave no plan that could run: ${event.error.message}`;
    case 'run.steered':
      return `Steered${by}: “${event.message}”`;
    case 'steering.ignored':
      return `Steering was ignored. ${event.message}`;
    case 'gate.opened':
      return `${TITLES[event.kind]} gate ${event.gate} opened`;
    case 'gate.approved':
    case 'gate.partly_approved':
      return `${event.gate}: approved${by}${said}`;
    case 'gate.rejected':
      return `${event.gate}: turned down${by}${said}`;
    case 'gate.expired':
      return `${event.gate}: expired`;
    case 'step.failed':
      return `${event.step}: failed: ${event.error.message}`;
    case 'step.retried':
      return `${event.step}: tries again after: ${event.error.message}`;
    case 'run.stopping':
      return `${STOP_REASONS[event.stopReason]}${by}, and began to stop`;
    case 'run.retried':
      return `Retried${by}${event.workspace ? `, in ${event.workspace}` : ''}`;
    case 'files.applied':
      return `Applied to ${count(event.count, 'file')}${by}`;
    case 'run.restored':
      return `${event.undo ? 'Brought back' : 'Restored'} ${count(event.count, 'file')}${by}`;
    case 'run.completed':
    case 'run.failed':
    case 'run.cancelled':
      return `Ended as ${event.type.slice('run.'.length)}`;
    default:
      return reworkText(event);
  }
}
