import type { ReactNode } from 'react';
import { Link, useNavigate } from 'react-router';
import type { FlowEntry } from '../../core/api/listings.js';
import { describeProblem } from '../../core/api/request-error.js';
import type { StartRequest } from '../../core/api/requests.js';
import { isObject } from '../../core/json.js';
import { readYaml } from '../../core/yaml-text.js';
import { runPath, useAddress } from '../address.js';
import { type Draft, useDraft } from '../data/drafts.js';
import { useAction, useAsk } from '../data/queries.js';
import { visible } from '../format.js';
import { InputFields, valuesOf } from '../input-fields.js';
import { Alert, Await, Empty, Tabs, Title } from '../parts.js';
import { PlanEditor, planOf, useProblems } from '../plan-editor.js';
import { useRole } from '../session.js';
import { type Again, startOf } from './again.js';
import { useStartOnce } from './once.js';
import { Options, optionsOf } from './options.js';
import { ScheduleFields, scheduleOf } from './schedule-fields.js';
import { FIRST_GOAL } from './welcome.js';

const KINDS = { goal: 'Goal', flow: 'Flow', plan: 'Plan' };
const FIRST_PLAN = 'steps:\n  - id: hello\n    type: bash\n    command: echo hello\n';

/** What the form of each kind of run needs. */
interface Form {
  draft: Draft;
  scheduled: boolean;
  again?: Again;
}

/** With `?from=RUN`, it is filled in as that run was started. */
export function NewPage({ scheduled = false }: { scheduled?: boolean }): ReactNode {
  const from = useAddress().query.get('from');
  const [mayStart, isAdmin] = [useRole('runner'), useRole('admin')];
  const again = useAsk(['again', from], (client) => startOf(client, from ?? '', isAdmin), {
    enabled: from !== null,
  });
  return (
    <div className="stack narrow">
      <Title>{scheduled ? 'New schedule' : 'New run'}</Title>
      {!mayStart ? (
        <Empty title="Your token may not start runs">Ask an admin for one with the role runner.</Empty>
      ) : from === null ? (
        <Forms scheduled={scheduled} />
      ) : (
        <Await of={again}>{(data) => <Forms scheduled={scheduled} again={data} />}</Await>
      )}
    </div>
  );
}

function Forms({ scheduled, again }: Omit<Form, 'draft'>): ReactNode {
  const goal = useAddress().query.get('goal') ?? '';
  const draft = useDraft(JSON.stringify(['new', scheduled, again?.run.id, goal]), again?.values ?? { goal });
  const form = { draft, scheduled, again };
  return (
    <>
      {again && <Differences from={again} />}
      <div className="card">
        <Tabs
          label="Kind of run"
          name="kind"
          usual={again && KINDS[again.run.source]}
          panels={{
            Goal: <GoalForm {...form} />,
            Flow: <FlowForm {...form} />,
            Plan: useRole('admin') && <PlanForm {...form} />,
          }}
        />
      </div>
    </>
  );
}

/** Says what the form does not show: settings that have no field, and those that are lost. */
function Differences({ from: { run, planOnly, carried } }: { from: Again }): ReactNode {
  const kept = [
    carried?.tools && 'its list of tools',
    carried?.budget && 'the rest of its budget',
    carried?.context && 'its context',
    carried?.replan && 'its rule for replanning',
  ].filter((words) => typeof words === 'string' && words !== '');
  const losesChecks = !useRole('admin') && run.accept !== undefined;
  return (
    <p className="banner running">
      Filled in from <Link to={runPath(run.id)}>{visible(run.id)}</Link>.{' '}
      {planOnly && <strong>Like that run, it only makes a plan, which is not carried out. </strong>}
      {losesChecks && <strong>Its checks are left out, since only an admin may give them. </strong>}
      {kept.length > 0 && `Also carried over: ${kept.join(', ')}.`}
      {!carried &&
        'Its settings were not recorded. If it had its own budget or strategy, set them again. A limit on its tools is not carried over.'}
    </p>
  );
}

function GoalForm(form: Form): ReactNode {
  const { draft, again } = form;
  return (
    <StartForm {...form} isGoal request={() => ({ goal: draft.read('goal'), follows: again?.run.follows })}>
      <label>
        What should be done?
        <textarea {...draft.field('goal')} rows={4} required placeholder={FIRST_GOAL} />
      </label>
    </StartForm>
  );
}

function FlowForm(form: Form): ReactNode {
  const { draft } = form;
  return (
    <Await of={useAsk(['flows'], (client) => client.flows())}>
      {({ items }) => {
        if (items.length === 0)
          return (
            <Empty title="No flow is registered">
              Put flow files in the folder that belay.yaml names under flows.
            </Empty>
          );
        const chosen = draft.field('flow', items[0]?.name);
        const flow = items.find(({ name }) => name === chosen.value);
        const request = (): StartRequest => ({
          flow: chosen.value,
          inputs: valuesOf(flow?.inputs ?? {}, draft),
        });
        return (
          <StartForm {...form} request={request}>
            <label>
              Registered flow
              <select {...chosen}>
                {!flow && <option value={chosen.value}>{chosen.value} (no longer registered)</option>}
                {items.map(({ name }) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
              <small>{flow?.description}</small>
            </label>
            {flow && <Faults of={flow} />}
            {flow && <InputFields key={flow.name} of={flow.inputs} draft={draft} />}
          </StartForm>
        );
      }}
    </Await>
  );
}

function Faults({ of: { errors, warnings } }: { of: FlowEntry }): ReactNode {
  const lines = warnings.map(({ path, line, message }) => `${line ? `Line ${line}` : path}: ${message}`);
  return (
    <>
      <Alert>{errors.map(describeProblem).join('\n')}</Alert>
      {lines.length > 0 && (
        <p className="banner waiting" role="status">
          {visible(['This flow can run, but it looks wrong.', ...lines].join('\n'))}
        </p>
      )}
    </>
  );
}

function PlanForm(form: Form): ReactNode {
  const { draft } = form;
  const plan = draft.field('plan', FIRST_PLAN);
  function request(): StartRequest {
    const inputs = readYaml(draft.read('inputs')) ?? undefined;
    if (inputs !== undefined && !isObject(inputs)) throw new Error('Write each input as "name: value".');
    return { plan: planOf(plan.value), inputs };
  }
  return (
    <StartForm {...form} request={request}>
      <PlanEditor field={plan} problems={useProblems(plan.value, true)} />
      <label>
        Inputs (YAML)
        <textarea
          {...draft.field('inputs')}
          className="mono"
          rows={2}
          spellCheck={false}
          placeholder="name: value"
        />
      </label>
    </StartForm>
  );
}

function StartForm({
  draft,
  scheduled,
  again,
  isGoal = false,
  request,
  children,
}: Form & { isGoal?: boolean; request: () => StartRequest; children: ReactNode }): ReactNode {
  const navigate = useNavigate();
  const starter = useStartOnce(draft);
  const action = useAction();
  const isAdmin = useRole('admin');
  const { queue, planOnly, carried } = again ?? {};
  function run(): StartRequest {
    const options = optionsOf(draft, isGoal, isAdmin);
    const budget = carried?.budget ? { ...carried.budget, ...options.budget } : options.budget;
    return { ...request(), ...carried, ...options, budget, queue, planOnly };
  }
  const schedule = action.submit(async (client) => {
    await client.schedules.create({ ...scheduleOf(draft), run: run() });
    draft.clear();
    await navigate('/schedules');
  });
  const start = starter.start((client, id) => client.start({ ...run(), id }));
  return (
    <form className="stack" onSubmit={scheduled ? schedule : start}>
      {children}
      {scheduled && <ScheduleFields draft={draft} />}
      <Options draft={draft} isGoal={isGoal} />
      {starter.notice}
      <Alert>{action.error}</Alert>
      <div className="controls">
        <button className="primary" aria-disabled={starter.busy || action.busy}>
          {scheduled ? 'Create the schedule' : planOnly ? 'Make the plan' : 'Start run'}
        </button>
      </div>
    </form>
  );
}
