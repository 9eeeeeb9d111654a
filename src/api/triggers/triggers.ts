import { RequestError } from '../../core/api/request-error.js';
import type { TriggerView } from '../../core/api/trigger.js';
import { own } from '../../core/json.js';
import { recordText } from '../../platform/store/records.js';
import { digest, type Store } from '../../platform/store/store.js';
import { authoriseStart } from '../access/runner.js';
import type { Runs } from '../runs/contract.js';
import type { Registry } from './check.js';
import { callerOf, filledInputs, isWanted, requestOf } from './request.js';
import type { TriggerConfig } from './schema.js';
import { type Delivery, type Post, secretOf, VERIFIERS } from './signature.js';

const ID_DIGITS = 20;

export interface TriggersDeps extends Registry {
  triggers: Record<string, TriggerConfig>;
  env: NodeJS.ProcessEnv;
  runs: Runs;
  store: Store;
}

/** `base` is the address at which the caller reached the service. */
export function listTriggers({ triggers, env }: TriggersDeps, base: string): TriggerView[] {
  const root = (env.BELAY_PUBLIC_URL || base).replace(/\/+$/, '');
  return Object.entries(triggers).map(([name, trigger]) => {
    const { verify, when = null, flow = null, goal = null } = trigger;
    const ready = 'secret' in secretOf(trigger, env);
    return { name, url: `${root}/v1/triggers/${name}`, verify, when, flow, goal, ready };
  });
}

/** Verifies a delivery and starts its run, once. Undefined if the trigger does not want it. */
export async function deliver(
  deps: TriggersDeps,
  name: string,
  post: Post,
): Promise<{ id: string; created: boolean } | undefined> {
  const trigger = own(deps.triggers, name);
  if (!trigger)
    throw new RequestError('not_found', `There is no trigger "${name}". \`belay triggers\` lists them.`);
  const key = secretOf(trigger, deps.env);
  if ('problem' in key)
    throw new RequestError(
      'unavailable',
      `The service lacks this trigger's secret. \`belay doctor\` says more.`,
    );
  const delivery = VERIFIERS[trigger.verify](post, key.secret);
  if (trigger.verify === 'github' && delivery.event === 'ping') return undefined;

  const id = `${name}-${digest(delivery.identity, ID_DIGITS)}`;
  // Kept apart from the run, since a request with no timestamp can be sent again long after a prune.
  const receipts = deps.store.bucket('triggers', name);
  if (await receipts.read(id)) return { id, created: false };
  if (!(await isWanted(trigger, delivery))) return undefined;
  const created = await start(deps, { name, trigger, id }, delivery);
  await receipts.write(id, recordText({}));
  return { id, created };
}

/** Of two deliveries at once, and after a crash before the receipt, the run's id lets only one start it. */
async function start(
  { runs, flowOf, standingOf }: TriggersDeps,
  { name, trigger, id }: { name: string; trigger: TriggerConfig; id: string },
  delivery: Delivery,
): Promise<boolean> {
  const flow = trigger.flow === undefined ? undefined : await flowOf(trigger.flow);
  const request = { ...requestOf(trigger, delivery, flow?.checked?.plan.inputs ?? {}), id };
  const caller = callerOf(name);
  await authoriseStart(standingOf, caller, request);
  return (await runs.start(request, caller.name, filledInputs(trigger))).created;
}
