import type { BelayClient } from '../../client/client.js';
import type { RunSettings } from '../../core/api/requests.js';
import type { RunView } from '../../core/view/schema.js';
import { writeYaml } from '../../core/yaml-text.js';
import type { Values } from '../data/drafts.js';
import { draftOf } from '../input-fields.js';

/** The form of a new run, filled in as an earlier run was started. */
export interface Again {
  run: RunView;
  values: Values;
  queue?: string;
  planOnly?: true;
  /** Those that the form has no field for. Null if the run has no record of its settings. */
  carried: Pick<RunSettings, 'tools' | 'context' | 'replan' | 'budget'> | null;
}

export async function startOf(client: BelayClient, id: string, isAdmin: boolean): Promise<Again> {
  const [run, given, settings, flows] = await Promise.all([
    client.get(id),
    client.inputs(id),
    client.settings(id),
    client.flows(),
  ]);
  const { tools, context, replan, budget: { usd, onUnavailable, ...budget } = {} } = settings ?? {};
  const inputs = given ?? {};
  const flow = flows.items.find(({ name }) => run.source === 'flow' && name === run.flow);
  const plan = run.source === 'plan' ? (await client.revisions(id)).items.at(-1)?.plan : undefined;
  const values: Values = {
    goal: run.goal ?? '',
    ...(run.source === 'flow' && { flow: run.flow ?? '', ...draftOf(flow?.inputs ?? {}, inputs) }),
    ...(plan && { plan: writeYaml(plan), inputs: Object.keys(inputs).length > 0 ? writeYaml(inputs) : '' }),
    // A check of several lines would become several checks.
    accept: isAdmin ? (run.accept ?? []).map(oneLineCommand).join('\n') : '',
    isolate: String(settings?.isolate ?? (run.files?.isolated ? true : '')),
    protect: settings?.protect?.join('\n') ?? '',
    strategy: settings?.strategy ?? '',
    agent: settings?.agent ?? '',
    apply: settings?.apply ?? '',
    snapshots: String(settings?.snapshots ?? ''),
    review: settings?.review ? 'on' : '',
    usd: String(usd ?? ''),
    onUnavailable: onUnavailable ?? '',
    origin: run.origin ? 'on' : '',
    workItem: run.workItem ?? '',
    workspace: run.workspace,
  };
  const carried = settings && {
    tools,
    context,
    replan,
    budget: Object.keys(budget).length > 0 ? budget : undefined,
  };
  return { run, values, carried, queue: otherQueueOf(run), planOnly: onlyPlanned(run) || undefined };
}

/** A run of 0.1.0 does not say so, but no other completes without a plan of its own. */
function onlyPlanned({ planOnly, status, plan }: RunView): boolean {
  return planOnly ?? (status === 'completed' && plan === null);
}

/** Naming a queue needs admin, so the usual one is left out. */
export function otherQueueOf({ queue }: RunView): string | undefined {
  return queue === 'belay' ? undefined : queue;
}

function oneLineCommand(command: string): string {
  if (!command.includes('\n')) return command;
  return `eval $'${command.replace(/[\\']/g, '\\$&').replaceAll('\n', '\\n')}'`;
}
