import type { StartedRun } from '../../core/api/listings.js';
import { RequestError } from '../../core/api/request-error.js';
import { DEFAULT_QUEUE, type StartRequest } from '../../core/api/requests.js';
import { canonical } from '../../core/json.js';
import type { CheckedPlan } from '../../core/plan/checked.js';
import { begin } from '../../core/run/begin.js';
import type { RunInput } from '../../core/run/history.js';
import type { RunSpec } from '../../core/run/state.js';
import { previewInputs } from '../../core/view/inputs.js';
import { putOutput } from '../../platform/store/outputs.js';
import { type Bucket, digest } from '../../platform/store/store.js';
import { noteStart } from '../../platform/telemetry/runs.js';
import { storeGrant } from '../../tools/permissions/grant.js';
import { subscriptionOf } from '../../worker/webhooks/schema.js';
import { admit, type Admitted } from './admit.js';
import { standingBudget } from './budget.js';
import type { RunsDeps } from './deps.js';
import { checkSnapshots, filesSpecOf } from './files/spec.js';
import { takeOver } from './files/take-over.js';
import { type FollowUp, followUp } from './follow-up.js';
import { newRunId } from './id.js';
import { getRun, viewOf } from './read.js';
import { readRequest, recordedSettings, recordRequest, recordStart, wasStarted } from './records.js';

export type PreparedRun = { earlier: StartedRun } | { input: RunInput; warnings: StartedRun['warnings'] };

/** Records the request, then starts the workflow. A repeat finishes whatever a crash left undone. */
export async function startRun(
  deps: RunsDeps,
  given: StartRequest,
  by: string,
  untrustedInputs?: string[],
): Promise<{ run: StartedRun; created: boolean }> {
  const prepared = await prepareRun(deps, given, by, untrustedInputs);
  if ('earlier' in prepared) return { run: prepared.earlier, created: false };
  const { input, warnings } = prepared;
  const { id } = input.state.spec;
  const created = await deps.temporal.start(input, 'first');
  if (created) noteStart(id);
  await recordStart(deps.store.run(id));
  return { run: { ...(await getRun(deps, id)), warnings }, created };
}

/** Checks and records the request, and makes the run's first state. */
export async function prepareRun(
  deps: RunsDeps,
  given: StartRequest,
  by: string,
  untrustedInputs?: string[],
): Promise<PreparedRun> {
  const { store, config, rollAfterCalls } = deps;
  const id = given.id ?? newRunId();
  // The same flow from another checkout is the same request.
  const { planFile, ...asked } = given;
  const hash = digest(canonical({ ...asked, id }));
  const earlier = given.id === undefined ? undefined : await repeated(deps, id, hash);
  if (earlier) return { earlier };

  const { request, files: inherited }: FollowUp =
    given.follows === undefined ? { request: given } : await followUp(deps, given, given.follows);
  const admitted = await admit(request, config, await deps.rules());
  const { warnings } = admitted;
  const files = filesSpecOf(request, admitted.plan?.plan, config);
  if (files && inherited) files.from = inherited.from;
  await checkSnapshots(request, files, admitted.workspace);
  const bucket = store.run(id);
  const budgets = { config: config.budget, request: request.budget ?? {} };
  const record = { id, hash, warnings, budgets, settings: recordedSettings.parse(given) };
  if (!(await recordRequest(bucket, record)) && (await readRequest(bucket))?.hash !== hash) throw taken(id);
  if (inherited) await takeOver(store, inherited, bucket);
  const spec = { ...(await specOf({ ...request, id, by, untrustedInputs }, admitted, deps, bucket)), files };
  const state = begin(spec, admitted.plan ?? onlyAgent(request), Date.now(), previewInputs(admitted.inputs));
  return { input: { state, inbox: [], segment: null, rollAfterCalls }, warnings };
}

/** The run that this request started before. It is not validated again: its flow may have changed since. */
export async function repeated(deps: RunsDeps, id: string, hash: string): Promise<StartedRun | undefined> {
  const bucket = deps.store.run(id);
  // In the reverse of the order of writing, so that a start which is under way is never misread.
  const started = await wasStarted(bucket);
  const known = (await deps.temporal.describe(id)) !== undefined;
  const record = await readRequest(bucket);
  if (!record) {
    if (!known) return undefined;
    const whose = 'a workflow that Belay did not start, or a run that is still being pruned';
    throw new RequestError('conflict', `In Temporal the id "${id}" belongs to ${whose}. Choose another id.`);
  }
  if (record.hash !== hash) throw taken(id);
  const reading = await deps.timelines.of(id).find();
  if (reading) return { ...(await viewOf(deps, reading)), warnings: record.warnings };
  if (!started) return undefined;
  const message = `Run ${id} was started before, but Temporal no longer has it and it left no archive.`;
  throw new RequestError('conflict', `${message} Choose another id to run it again.`);
}

export function taken(id: string): RequestError {
  return new RequestError('conflict', `Run ${id} was started with another request. Choose another id.`);
}

/** The strategies that need no planner give the whole goal to one agent, which also hears of failed checks. */
function onlyAgent(request: StartRequest): CheckedPlan | null {
  const { goal, agent, strategy = agent === undefined ? 'plan' : 'handoff', accept, origin } = request;
  if (goal === undefined || strategy === 'plan') return null;
  const model = strategy === 'direct' ? 'capable' : 'handoff';
  const prompt = goal.replaceAll('{{', '\\{{');
  return {
    plan: { steps: [{ id: 'agent', type: 'agent', agent, model, prompt, accept }], origin },
    links: [{ needs: [], after: [], reads: [] }],
    reads: [],
  };
}

/** What a run keeps of its request and of the config. Neither is looked at again. */
async function specOf(
  request: StartRequest & { id: string; by: string; untrustedInputs?: string[] },
  { plan, inputs, workspace, concurrency }: Admitted,
  { config, toolbox }: Pick<RunsDeps, 'config' | 'toolbox'>,
  bucket: Bucket,
): Promise<RunSpec> {
  const tools = (await toolbox.list()).filter(({ name }) => request.tools?.includes(name) ?? true);
  return {
    id: request.id,
    source: request.goal !== undefined ? 'goal' : request.flow !== undefined ? 'flow' : 'plan',
    goal: request.goal ?? null,
    flow: request.flow ?? plan?.plan.name ?? null,
    planFile: request.planFile,
    workItem: request.workItem ?? null,
    workspace,
    queue: request.queue ?? DEFAULT_QUEUE,
    budget: { ...standingBudget(config.budget, plan?.plan), ...request.budget },
    startedBy: request.by,
    origin: request.origin,
    follows: request.follows,
    inputs: await putOutput(bucket, inputs),
    context: request.context ?? null,
    accept: request.accept ?? [],
    tools: request.tools ?? null,
    grant: await storeGrant(bucket, {
      permissions: config.permissions,
      tools,
      untrustedInputs:
        request.origin === 'model' ? Object.keys(request.inputs ?? {}) : request.untrustedInputs,
    }),
    replan: request.replan ?? 'on_failure',
    planOnly: request.planOnly ?? false,
    concurrency: request.planOnly ? undefined : concurrency,
    usdIsSet: [config.budget, plan?.plan.budget, request.budget].some((budget) => budget?.usd !== undefined),
    review: request.review ?? false,
    ...(config.webhooks.length > 0 && { webhooks: config.webhooks.map(subscriptionOf) }),
  };
}
