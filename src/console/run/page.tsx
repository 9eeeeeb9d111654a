import type { ReactNode } from 'react';
import { splitError } from '../../core/view/rework.js';
import type { RunView } from '../../core/view/schema.js';
import { describeSleeping } from '../../core/view/sleep.js';
import { ChangesTab } from '../files/changes.js';
import { FilesSummary } from '../files/summary.js';
import { plain, visible, words } from '../format.js';
import { GateCard } from '../gates/card.js';
import { Ago, Alert, Await, Empty, Some, Tabs } from '../parts.js';
import { useLoad } from '../requests.js';
import { runLink } from '../route.js';
import { RunHeader } from './actions.js';
import { Figures } from './figures.js';
import { FollowUpForm } from './follow-up-form.js';
import { PlanGraph } from './graph.js';
import { Now } from './now.js';
import { Origin } from './origin.js';
import { Checks, Decisions, OutputView, Revisions, Transcript } from './records.js';
import { byUrgency } from './shapes.js';
import { StepList } from './step-list.js';
import { StepPanel } from './step-panel.js';
import { Timeline } from './timeline.js';

export function RunPage({ id, step, tab }: { id: string; step?: string; tab?: string }): ReactNode {
  const loaded = useLoad(id, (client) => client.get(id), {
    everyMs: ({ endedAt, steps }) => (endedAt ? 10_000 : 1000 + steps.length),
  });
  return (
    <Await of={loaded}>
      {(run) => (
        <>
          <RunHeader run={run} onChanged={loaded.reload} />
          <Standstill run={run} />
          <Some of={run.gates.filter(({ status }) => status === 'open')}>
            {(gate) => (
              <GateCard
                key={gate.id}
                run={id}
                gate={gate}

                onDecided={loaded.reload}
              />
            )}
          </Some>
          <Now run={run} />
          {run.files && <FilesSummary run={run} files={run.files} onChanged={loaded.reload} />}
          <Figures run={run} />
          <Origin run={run} />
          {run.status === 'completed' && (run.unknown ?? (run.output !== null && run.output !== '')) && (
            <section className="card stack tight" aria-label="Result">
              <h2>Result</h2>
              <OutputView run={id} of={run} />
            </section>
          )}
          {run.endedAt !== null && <FollowUpForm key={id} run={run} />}
          <Work run={run} chosen={step} tab={tab} />
        </>
      )}
    </Await>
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
              <a href={runLink(holder)}>{visible(holder)}</a>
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
              Send the event from <a href={runLink(run.id, sleeping.step)}>the step</a>, or with{' '}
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
        <Alert>{`Stopped (${words(stopReason ?? error.type)})${error.step ? ` at ${error.step}` : ''}: ${plain(cause)}`}</Alert>
      )}
      <Alert>{plain(undoReport.join('\n'))}</Alert>
    </>
  );
}

function Work({ run, chosen, tab }: { run: RunView; chosen?: string; tab?: string }): ReactNode {
  const current = run.steps.filter(({ superseded, parent }) => !superseded && parent === undefined);
  const step =
    run.steps.find(({ id }) => id === chosen) ??
    run.steps.find(({ id }) => id === run.sleeping?.step) ??
    (run.status === 'completed' ? current.findLast((each) => !each.finally) : byUrgency(current)[0]);
  const planned = run.steps.length > 0;
  return (
    <div className={step && 'work'}>
      <div className="card">
        <Tabs
          label="Views of the run"
          linked={chosen === undefined ? tab : undefined}
          onChosen={() => tab !== undefined && location.replace(runLink(run.id, chosen))}
          panels={{
            Graph: planned ? (
              <PlanGraph run={run} selected={step?.id} />
            ) : (
              <Empty title={run.endedAt ? 'No plan was run' : 'No plan is running yet'} />
            ),
            Timeline: planned && <Timeline run={run} selected={step?.id} />,
            Steps: planned && <StepList run={run.id} steps={run.steps} selected={step?.id} />,
            Changes: run.files !== undefined && <ChangesTab run={run} />,
            Revisions: run.plan !== null && <Revisions run={run} />,
            Planner: (run.plan?.author === 'model' || (run.goal !== null && run.usage.modelCalls > 0)) && (
              <Transcript run={run} conversation="@planner" />
            ),
            Checks: run.checks.length > 0 && <Checks checks={run.checks} />,
            Decisions: run.gates.some(({ status }) => status !== 'open') && <Decisions run={run} />,
          }}
        />
      </div>
      {step && <StepPanel key={step.id} run={run} step={step} tab={chosen === undefined ? undefined : tab} />}
    </div>
  );
}
