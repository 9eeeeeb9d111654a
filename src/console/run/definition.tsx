// What a step was to do: its call with the values filled in, and its text in the plan.
import type { ReactNode } from 'react';
import type { Page } from '../../core/api/listings.js';
import { isObject, type JsonObject, own } from '../../core/json.js';
import { referencesIn } from '../../core/plan/references.js';
import { ancestorsOf, definedAs } from '../../core/plan/step-id.js';
import { definitionsOf } from '../../core/view/activity.js';
import type { PlanRevision } from '../../core/view/records.js';
import type { RunView, StepView } from '../../core/view/schema.js';
import { writeYaml } from '../../core/yaml-text.js';
import { type Loaded, useAsk } from '../data/queries.js';
import { textOf } from '../format.js';
import { Code, Facts } from '../parts.js';
import { useCommands } from './logs.js';

export function useRevisions({ id, plan }: RunView): Loaded<Page<PlanRevision>> {
  return useAsk(['revisions', id], (client) => client.revisions(id), { version: plan?.revision });
}

/** A step that a revision left out is in an earlier one. */
export function useDefinition(run: RunView, step: StepView): JsonObject | undefined {
  for (const { plan } of useRevisions(run).data?.items.toReversed() ?? []) {
    const found = definitionsOf({ definition: plan }).get(definedAs(step.id));
    if (found) return found;
  }
  return undefined;
}

export function Call({
  run,
  step,
  definition = {},
}: {
  run: RunView;
  step: StepView;
  definition?: JsonObject;
}): ReactNode {
  const { data } = useCommands(run.id, step.id, { enabled: step.type === 'bash' && step.startedAt !== null });
  const ran = step.startedAt === null ? undefined : data?.items.findLast(({ role }) => role === 'work');
  const { command, tool, args, prompt } = definition;
  const written = command ?? (typeof tool === 'string' ? `${tool} ${textOf(args ?? {})}` : prompt);
  const call = ran?.command ?? written;
  const label = ran ? 'Command' : `${prompt === undefined ? 'Call' : 'Prompt'}, as written`;
  return (
    <>
      {call !== undefined && (
        <div className="call" role="group" aria-label={label}>
          <small className="muted">{label}</small>
          <Code value={call} />
        </div>
      )}
      <Facts facts={{ item: step.item, ...inputsRead(run, step, definition) }} />
    </>
  );
}

/** Inside a called flow, `inputs` are that flow's and not the run's. */
function inputsRead({ inputs, steps }: RunView, step: StepView, definition: JsonObject): JsonObject {
  const around = [step.id, ...ancestorsOf(step.id)];
  if (!isObject(inputs) || steps.some(({ id, type }) => type === 'flow' && around.includes(id))) return {};
  return Object.fromEntries(
    referencesIn(definition).flatMap(({ root, path: [name] }) => {
      const value = root === 'inputs' ? own(inputs, String(name)) : undefined;
      return value === undefined ? [] : [[`inputs.${name}`, value]];
    }),
  );
}

export function Definition({ of: definition }: { of: JsonObject }): ReactNode {
  return <Code value={writeYaml(definition)} />;
}
