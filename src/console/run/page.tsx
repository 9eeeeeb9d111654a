import type { ReactNode } from 'react';
import { Link } from 'react-router';
import { splitError } from '../../core/view/rework.js';
import type { RunView } from '../../core/view/schema.js';
import { describeSleeping } from '../../core/view/waits.js';
import { runPath, StepLink, useAddress, useRunId } from '../address.js';
import { hasStatus, useTopic } from '../data/queries.js';
import { ChangesTab } from '../files/changes.js';
import { FilesSummary } from '../files/summary.js';
import { plain, visible } from '../format.js';
import { GateCards, useCards } from '../gates/cards.js';
import { STOP_REASONS } from '../messages.js';
import { Ago, Alert, Await, Empty, Tabs, Title } from '../parts.js';
import { RunHeader } from './actions.js';
import { Figures } from './figures.js';
import { FollowUpForm } from './follow-up-form.js';
import { PlanGraph } from './graph.js';
import { History } from './history.js';
import { Now } from './now.js';
import { Origin } from './origin.js';
import { Checks, Decisions, OutputView, Revisions, Transcript } from './records.js';
import { byUrgency } from './shapes.js';
import { StepList } from './step-list.js';
import { StepPanel } from './step-panel.js';
import { Timeline } from './timeline.js';

export function RunPage(): ReactNode {
  const id = useRunId();
  const loaded = useTopic('run', { id });
  if (hasStatus(loaded.error, 404)) {
    return (
      <>
        <Title>There is no such run</Title>
        <p>
          No run has the id <code>{visible(id)}</code>. It may have been pruned.{' '}
          <Link to="/runs">See all runs</Link>
        </p>
      </>
    );
  }
  return (
    <Await of={loaded} key={id}>
      {(run) => (
        <>
          <RunHeader run={run} />
          <Gates run={run} />
          <Steering run={run} />
          <Standstill run={run} />
          <Now run={run} />
          {run.files && <FilesSummary run={run} files={run.files} />}
          <Figures run={run} />
          <Origin run={run} />
          {run.status === 'completed' && (run.unknown ?? (run.output !== null && run.output !== '')) && (
            <section className="card stack tight" aria-label="Result">
              <h2>Result</h2>
              <OutputView run={id} of={run} />
            </section>
          )}
          {run.endedAt !== null && <FollowUpForm run={run} />}
          <Work run={run} />
        </>
      )}
    </Await>
  );
}

/** They come first, so that nothing above them comes and goes. */
function Gates({ run }: { run: RunView }): ReactNode {
  const { id, goal, flow, workItem, startedBy, gates } = run;
  const summary = { goal, flow, workItem, startedBy };
  const open = gates.filter(({ status }) => status === 'open').map((gate) => ({ ...gate, run: id, summary }));
  return <GateCards of={useCards(open)} />;
}

/** What has become of the steering since the run's last start. */
function Steering({ run: { interventions, phase, endedAt } }: { run: RunView }): ReactNode {
  const steers = interventions
    .slice(interventions.findLastIndex(({ type }) => type === 'retry') + 1)
    .filter(({ message }) => message);
  const latest = steers.at(-1);
  return (
    <>
      {steers.map(
        ({ message, ignored }, index) =>
          ignored && (
            <Alert key={index}>{`The message “${message}” was not acted on. ${plain(ignored)}`}</Alert>
          ),
      )}
      {latest && !latest.ignored && endedAt === null && (
        <p className="banner running" role="status">
          {visible(
            `The run was told “${latest.message}”.${phase === 'planning' ? ' The planner is at work.' : ''}`,
          )}
        </p>
      )}
    </>
  );
}

/** Why nothing is happening, when nothing is. */
function Standstill({ run }: { run: RunView }): ReactNode {
  const { notices, parked, gates, error, stopReason, status, queued, sleeping, holds } = run;
  const { message: cause, undoReport } = splitError(run);
  const awaitsDecision = parked && !gates.some(({ pending }) => pending);
  return (
    <>
      {notices.map(({ message, until }, index) => (
        <p key={index} className="banner waiting" role="status">
          {visible(message)}{' '}
          {until && (
            <>
              Next try <Ago at={until} />.
            </>
          )}
        </p>
      ))}
      {queued && (
        <p className="banner waiting" role="status">
          Queued at place {queued.place} for the key <code>{visible(queued.key)}</code>
          {queued.holders.map((holder, index) => (
            <span key={holder}>
              {index === 0 ? ', held by ' : ', '}
              <Link to={runPath(holder)}>{visible(holder)}</Link>
            </span>
          ))}
          .
        </p>
      )}
      {sleeping && (
        <p className="banner waiting" role="status">
          {describeSleeping(sleeping)}.{' '}
          {sleeping.event !== undefined && (
            <>
              Send the event from <StepLink step={sleeping.step}>the step</StepLink>, or with{' '}
              <code>belay send</code>.
            </>
          )}
        </p>
      )}
      {holds !== undefined && (
        <p className="muted">
          It holds the key <code>{visible(holds)}</code>.
        </p>
      )}
      {stopReason === 'skipped' && <p className="banner waiting">{visible(cause)}</p>}
      {awaitsDecision && <p className="banner waiting">Nothing more can happen until a gate is decided.</p>}
      {error && (status === 'failed' || error.type === 'internal') && (
        <Alert>{`${STOP_REASONS[stopReason ?? 'step_failed']}${error.step ? ` (${error.step})` : ''}: ${plain(cause)}`}</Alert>
      )}
      <Alert>{plain(undoReport.join('\n'))}</Alert>
    </>
  );
}

function Work({ run }: { run: RunView }): ReactNode {
  const chosen = useAddress().query.get('step');
  const current = run.steps.filter(({ superseded, parent }) => !superseded && parent === undefined);
  const step =
    run.steps.find(({ id }) => id === chosen) ??
    run.steps.find(({ id }) => id === run.sleeping?.step) ??
    (run.status === 'completed' ? current.findLast((each) => !each.finally) : byUrgency(current)[0]);
  const planned = run.steps.length > 0;
  // Where a goal goes to one agent, every model call is that step's.
  const stepCalls = run.steps.reduce((sum, { usage }) => sum + (usage?.modelCalls ?? 0), 0);
  return (
    <div id="work" className={step && 'work'}>
      <div className="card">
        <Tabs
          label="Views of the run"
          name="tab"
          panels={{
            Graph: planned ? (
              <PlanGraph run={run} selected={step?.id} />
            ) : (
              <Empty title={run.endedAt ? 'No plan was run' : 'No plan is running yet'} />
            ),
            Timeline: planned && <Timeline run={run} selected={step?.id} />,
            Steps: planned && <StepList steps={run.steps} selected={step?.id} />,
            History: <History run={run} />,
            Changes: run.files !== undefined && <ChangesTab run={run} />,
            Revisions: run.plan !== null && <Revisions run={run} />,
            Planner: (run.plan?.author === 'model' ||
              (run.goal !== null && run.usage.modelCalls > stepCalls)) && (
              <Transcript run={run} conversation="@planner" />
            ),
            Checks: run.checks.length > 0 && <Checks checks={run.checks} />,
            Decisions: run.gates.some(({ status }) => status !== 'open') && <Decisions run={run} />,
          }}
        />
      </div>
      {step && <StepPanel key={step.id} run={run} step={step} />}
    </div>
  );
}
