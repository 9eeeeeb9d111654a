// Which secrets a request, a run or a schedule may ask its worker for.
import { type BelayClient, BelayError } from '../../client/client.js';
import type { StartRequest } from '../../core/api/requests.js';
import { isObject } from '../../core/json.js';
import { allDraftSteps, type DraftStep } from '../../core/plan/tree.js';
import type { RunView } from '../../core/view/schema.js';
import type { Context } from '../context.js';

/** None for a goal or a model's plan: a model's command gets a secret only through a gate, where it is looked at again. */
export async function secretsOfRequest(
  { place }: Context,
  { plan, flow, origin }: StartRequest,
): Promise<string[]> {
  if (flow === undefined) return origin === 'model' ? [] : secretsOf(stepsOf(plan));
  const [{ loadConfig }, { loadRegistered }] = await Promise.all([
    import('../../service/config/config.js'),
    import('../../api/runs/flows.js'),
  ]);
  const { flows } = await loadConfig({ ...place, file: place.configFile });
  const { checked } = await loadRegistered(flows, flow, { tools: new Map(), openTools: () => true });
  return secretsOf(stepsOf(checked?.plan));
}

interface RunSecrets {
  all: string[];
  /** Of the steps that are still to run. */
  ahead: string[];
  /** Of the steps that have an undo, and those of `finally`, which a cancel runs too. */
  undoing: string[];
}

export async function secretsOfRun(client: BelayClient, run: RunView): Promise<RunSecrets> {
  const steps = (await client.revisions(run.id)).items.flatMap(({ plan }) => stepsOf(plan));
  const over = new Set<unknown>(
    run.steps.filter(({ status }) => status === 'completed' || status === 'skipped').map(({ id }) => id),
  );
  return {
    all: secretsOf(steps),
    ahead: secretsOf(steps.filter((each) => isLast(each) || !over.has((each.within[0] ?? each.step).id))),
    undoing: secretsOf(steps.filter((each) => isLast(each) || each.step.undo !== undefined)),
  };
}

export function findRun(client: BelayClient, id: string): Promise<RunView | undefined> {
  return client.get(id).catch((error: unknown) => {
    if (error instanceof BelayError && error.status === 404) return undefined;
    throw error;
  });
}

function stepsOf(plan: unknown): DraftStep[] {
  return isObject(plan) ? [...allDraftSteps(plan)] : [];
}

function isLast({ at }: DraftStep): boolean {
  return at.includes('finally');
}

function secretsOf(steps: DraftStep[]): string[] {
  return [
    ...new Set(steps.flatMap(({ step: { secrets } }) => (Array.isArray(secrets) ? secrets.map(String) : []))),
  ];
}
