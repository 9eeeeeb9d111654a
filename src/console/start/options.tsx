// The fields of a new run beside what it is to do.
import type { ReactNode } from 'react';
import type { StartRequest } from '../../core/api/requests.js';
import { budgetOf, OnUnavailable } from '../budget.js';
import type { Draft } from '../data/drafts.js';
import { useRole, useService } from '../session.js';

const WITHOUT_PLANNER = {
  handoff: 'A strong model hands over to a cheap one',
  direct: 'One agent, with no plan',
};
const STRATEGIES = { plan: 'Plan first, then run the steps', ...WITHOUT_PLANNER };
const APPLY = { ask: 'After a review', auto: 'Without asking', never: 'Leave them in the copy' };

/** An outside agent does the whole goal, with no planner. */
function strategiesFor(draft: Draft): Record<string, string> {
  return draft.read('agent') ? WITHOUT_PLANNER : STRATEGIES;
}

function Select({
  label,
  options,
  ...field
}: { label: string; options: Record<string, string> } & ReturnType<Draft['field']>): ReactNode {
  return (
    <label>
      {label}
      <select {...field}>
        {Object.entries({ '': 'As configured', ...options }).map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Options({ draft, isGoal }: { draft: Draft; isGoal: boolean }): ReactNode {
  const isAdmin = useRole('admin');
  const { workspaces = [], agents = [] } = useService();
  const { field } = draft;
  return (
    <>
      <div className="pair">
        {isAdmin && (
          <label>
            Checks
            <textarea
              {...field('accept')}
              className="mono"
              rows={2}
              spellCheck={false}
              placeholder="npm test"
            />
            <small>One command a line. The run passes only if they all do.</small>
          </label>
        )}
        <label>
          Protected files
          <textarea
            {...field('protect')}
            className="mono"
            rows={2}
            spellCheck={false}
            placeholder="test/**"
          />
          <small>One glob a line. The run works in a copy, and cannot pass while they are changed.</small>
        </label>
      </div>
      <div className="pair">
        {isGoal && <Select label="Strategy" options={strategiesFor(draft)} {...field('strategy')} />}
        {isGoal && (
          <Select
            label="Agent"
            options={{ '': "Belay's own", ...Object.fromEntries(agents.map((name) => [name, name])) }}
            {...field('agent')}
          />
        )}
        <Select
          label="Work in"
          options={{ true: 'A private copy', false: 'The workspace itself' }}
          {...field('isolate')}
        />
      </div>
      <div className="pair">
        <label>
          Budget in dollars
          <input {...field('usd')} type="number" min={0} step="any" placeholder="As configured" />
        </label>
        <label>
          Work item
          <input {...field('workItem')} placeholder="Optional ticket id" />
        </label>
      </div>
      <label className="check">
        <input type="checkbox" {...draft.check('review')} /> Review the plan before it runs
      </label>
      <details>
        <summary>More options</summary>
        <div className="stack options">
          <label>
            Folder
            <input {...field('workspace')} className="mono" list="workspaces" placeholder={workspaces[0]} />
            <datalist id="workspaces">
              {workspaces.map((folder) => (
                <option key={folder} value={folder} />
              ))}
            </datalist>
          </label>
          <div className="pair">
            <Select label="Apply a copy's changes" options={APPLY} {...field('apply')} />
            <Select
              label="Snapshots"
              options={{ true: 'On', ...(isAdmin && { false: 'Off' }) }}
              {...field('snapshots')}
            />
            <OnUnavailable {...field('onUnavailable')} unchosen="As configured" />
          </div>
          <label className="check">
            <input type="checkbox" {...draft.check('origin')} /> A model wrote this, so trust it as a model's
          </label>
        </div>
      </details>
    </>
  );
}

/** Only what was set, since a field that is present replaces the flow's and the config's. */
export function optionsOf(draft: Draft, isGoal: boolean, isAdmin: boolean): StartRequest {
  const text = (name: string): string | undefined => draft.read(name).trim() || undefined;
  const flag = (name: string): boolean | undefined => (text(name) ? text(name) === 'true' : undefined);
  const lines = (name: string): string[] | undefined => text(name)?.split(/\s*\n\s*/);
  return {
    accept: isAdmin ? lines('accept') : undefined,
    protect: lines('protect'),
    strategy: (['plan', 'handoff', 'direct'] as const).find(
      (name) => isGoal && name === text('strategy') && name in strategiesFor(draft),
    ),
    agent: isGoal ? text('agent') : undefined,
    isolate: flag('isolate'),
    apply: (['ask', 'auto', 'never'] as const).find((mode) => mode === text('apply')),
    snapshots: flag('snapshots'),
    budget: budgetOf(draft.read('usd'), draft.read('onUnavailable')),
    workItem: text('workItem'),
    workspace: text('workspace'),
    origin: text('origin') ? 'model' : undefined,
    review: text('review') ? true : undefined,
  };
}
