import { type ReactNode, useState } from 'react';
import type { FlowEntry } from '../core/api/listings.js';
import { describeProblem } from '../core/api/request-error.js';
import type { StartRequest } from '../core/api/requests.js';
import { budgetOf, OnUnavailable } from './budget.js';
import { FileOptions, fileOptionsOf } from './files/options.js';
import { textOf, visible } from './format.js';
import { InputField, valuesOf } from './input-fields.js';
import { Alert, Await, Empty, Tabs } from './parts.js';
import { useAction, useLoad } from './requests.js';
import { runLink } from './route.js';
import { useRole, useSession } from './session.js';

type Read = (name: string) => string;

export function NewPage(): ReactNode {
  if (!useRole('runner')) return <Empty title="Starting a run needs the role runner" />;
  const goal = (
    <StartForm request={(read) => ({ goal: read('goal') })}>
      <label>
        What should be done?
        <textarea name="goal" rows={4} required placeholder="Compute average of [1,2,3,4]" />
      </label>
    </StartForm>
  );
  return (
    <>
      <h1>New run</h1>
      <div className="card">
        <Tabs label="Kind of run" panels={{ Goal: goal, Flow: <FlowForm /> }} />
      </div>
    </>
  );
}

function FlowForm(): ReactNode {
  const flows = useLoad('flows', (client) => client.flows());
  const [chosen, choose] = useState('');
  return (
    <Await of={flows}>
      {({ items }) => {
        const flow = items.find(({ name }) => name === chosen) ?? items[0];
        if (!flow)
          return (
            <Empty title="No flow is registered">
              Put flow files in the folder that belay.yaml names under flows.
            </Empty>
          );
        return (
          <StartForm request={(read) => ({ flow: flow.name, inputs: valuesOf(flow.inputs, read) })}>
            <label>
              Registered flow
              <select value={flow.name} onChange={(event) => choose(event.target.value)}>
                {items.map(({ name }) => (
                  <option key={name}>{name}</option>
                ))}
              </select>
              <small>{flow.description}</small>
            </label>
            <Alert>{flow.errors.map(describeProblem).join('\n')}</Alert>
            <Warnings of={flow} />
            {Object.entries(flow.inputs).map(([name, input]) => (
              <InputField key={`${flow.name} ${name}`} name={name} input={input} />
            ))}
          </StartForm>
        );
      }}
    </Await>
  );
}

function Warnings({ of: { warnings } }: { of: FlowEntry }): ReactNode {
  if (warnings.length === 0) return null;
  const lines = warnings.map(({ path, line, message }) => `${line ? `Line ${line}` : path}: ${message}`);
  return (
    <p className="banner waiting" role="status">
      {visible(['This flow can run, but it looks wrong.', ...lines].join('\n'))}
    </p>
  );
}

function StartForm({
  request,
  children,
}: {
  request: (read: Read) => StartRequest;
  children: ReactNode;
}): ReactNode {
  const { client } = useSession();
  const action = useAction();
  async function start(form: FormData): Promise<void> {
    const read: Read = (name) => textOf(form.get(name) ?? '');
    const run = await client.start({
      ...request(read),
      ...fileOptionsOf(read),
      workItem: read('workItem') || undefined,
      budget: budgetOf(read('usd'), read('onUnavailable')),
      review: form.has('review') || undefined,
    });
    location.hash = runLink(run.id);
  }
  return (
    <form
      className="stack"
      onSubmit={(event) => action.submit(() => start(new FormData(event.currentTarget)))(event)}
    >
      {children}
      <div className="pair">
        <label>
          Budget in dollars
          <input name="usd" type="number" min={0} step="any" placeholder="As configured" />
        </label>
        <OnUnavailable name="onUnavailable" unchosen="As configured" />
        <label>
          Work item
          <input name="workItem" placeholder="Optional ticket id" />
        </label>
      </div>
      <label className="check">
        <input type="checkbox" name="review" /> Review the plan before it runs
      </label>
      <FileOptions />
      <Alert>{action.error}</Alert>
      <div className="controls">
        <button className="primary" disabled={action.busy}>
          Start run
        </button>
      </div>
    </form>
  );
}
