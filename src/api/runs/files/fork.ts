import type { ForkRequest } from '../../../core/api/files.js';
import { RequestError } from '../../../core/api/request-error.js';
import { canonical } from '../../../core/json.js';
import { fork } from '../../../core/run/fork.js';
import { momentOf } from '../../../core/run/moment.js';
import type { RunSpec, RunState } from '../../../core/run/state.js';
import { migrate } from '../../../core/run/v1/migrate.js';
import { hadInlinePlan } from '../../../core/view/rework.js';
import type { RunView } from '../../../core/view/schema.js';
import { blobKey } from '../../../platform/store/outputs.js';
import { type Bucket, digest, StorageFailure } from '../../../platform/store/store.js';
import { noteStart } from '../../../platform/telemetry/runs.js';
import { inheritScratchDir } from '../../../worker/files/scratch-dir.js';
import { subscriptionOf } from '../../../worker/webhooks/schema.js';
import type { RunsDeps } from '../deps.js';
import { newRunId } from '../id.js';
import { getRun, stepIn } from '../read.js';
import { readRequest, recordRequest, recordStart } from '../records.js';
import { whereItEnded } from '../retry.js';
import { repeated, taken } from '../start.js';
import { filesAt, takeOver } from './take-over.js';

/** Starts an isolated run at a moment of another, which may still be running. A repeat finishes what a crash left undone. */
export async function forkRun(
  deps: RunsDeps,
  parentId: string,
  request: ForkRequest,
  by: string,
): Promise<{ run: RunView; created: boolean }> {
  const { temporal, timelines, store, config, rollAfterCalls } = deps;
  const { after, message, id = newRunId() } = request;
  const hash = digest(canonical({ ...request, id, fork: parentId }));
  const earlier = request.id === undefined ? undefined : await repeated(deps, id, hash);
  if (earlier) return { run: earlier, created: false };

  const reading = await timelines.of(parentId).read();
  const { log, execution } = reading;
  const view = log.view();
  const { status } = stepIn(view, after);
  const moment = momentOf(log.events, after);
  if (status !== 'completed' || moment === undefined)
    throw new RequestError(
      'conflict',
      `Step ${after} of run ${parentId} is ${status}. A fork begins after a step that has completed.`,
    );
  const [from, to] = [store.run(parentId), store.run(id)];
  const files = await filesAt(store, log, moment);
  if (!files) {
    const advice = 'A flow takes them with "snapshots: true".';
    throw new RequestError(
      'conflict',
      `Run ${parentId} took no snapshots, so its files of that moment are not known. ${advice}`,
    );
  }
  const parent = log.ended
    ? (await whereItEnded(deps, parentId, reading)).state
    : migrate(await temporal.lastState(parentId, execution));

  if (message !== undefined && view.goal !== null && view.plan?.author === 'person') {
    const advice = `To go on from its work, follow it up: \`belay run --continue\`.`;
    throw new RequestError(
      'conflict',
      `Run ${parentId} is one agent's, and a fork repeats no finished step, so nobody would hear the message. ${advice}`,
    );
  }

  const { budgets, settings } = (await readRequest(from)) ?? {};
  const record = {
    id,
    hash,
    settings,
    budgets: budgets && { ...budgets, request: { ...budgets.request, ...request.budget } },
  };
  if (!(await recordRequest(to, record)) && (await readRequest(to))?.hash !== hash) throw taken(id);
  const { apply, protect } = parent.spec.files?.isolate ?? {};
  const spec: RunSpec = {
    ...parent.spec,
    id,
    source: hadInlinePlan(view) ? 'plan' : view.source,
    startedBy: by,
    forkedFrom: { run: parentId, after },
    context:
      message === undefined ? parent.spec.context : [parent.spec.context ?? [], message].flat().join('\n\n'),
    budget: { ...parent.spec.budget, ...request.budget },
    usdIsSet: parent.spec.usdIsSet || request.budget?.usd !== undefined,
    files: {
      isolate: { apply: apply === 'never' ? apply : 'ask', protect },
      from: files.from,
    },
    webhooks: config.webhooks.length > 0 ? config.webhooks.map(subscriptionOf) : undefined,
  };
  const shown = { inputs: view.inputs ?? {}, truncatedInputs: view.truncatedInputs };
  const state = fork(parent, { spec, events: log.events, moment, message, shown }, Date.now());
  await takeOver(store, files, to);
  await inheritScratchDir(from, to);
  for (const key of keysOf(state)) await copyKey(from, to, key);
  const created = await temporal.start({ state, inbox: [], segment: null, rollAfterCalls }, 'first');
  if (created) noteStart(id);
  await recordStart(to);
  return { run: await getRun(deps, id), created };
}

/** What the first state refers to in the store. */
function keysOf({ spec, steps }: RunState): Set<string> {
  const outputs = [
    spec.inputs,
    ...Object.values(steps).flatMap(({ work, item, loop }) => [work?.output, item, loop?.previous]),
  ];
  return new Set([
    spec.grant,
    ...outputs.flatMap((output) => (output?.blob ? [blobKey(output.blob.id)] : [])),
  ]);
}

async function copyKey(from: Bucket, to: Bucket, key: string): Promise<void> {
  const data = await from.stream(key);
  if (!data) throw new StorageFailure(`${key} is missing from Belay's store.`);
  await to.write(key, data);
}
