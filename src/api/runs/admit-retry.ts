import { z } from 'zod';
import { invalid, RequestError } from '../../core/api/request-error.js';
import { DEFAULT_QUEUE, type RetryRequest } from '../../core/api/requests.js';
import { isObject, type JsonObject } from '../../core/json.js';
import { resolveConcurrency } from '../../core/plan/concurrency.js';
import { resolveInputs } from '../../core/plan/inputs.js';
import { fileSettingsOf } from '../../core/plan/isolation.js';
import { suggest } from '../../core/plan/nearest.js';
import type { CheckedPlan } from '../../core/plan/checked.js';
import { applyModeSchema, type Budget, budgetSchema, type Problem } from '../../core/plan/schema.js';
import type { Retry } from '../../core/run/retry.js';
import type { RunSpec, RunState } from '../../core/run/state.js';
import { previewInputs } from '../../core/view/inputs.js';
import { definedAs } from '../../core/plan/step-id.js';
import { allDraftSteps, type DraftStep } from '../../core/plan/tree.js';
import type { RunView } from '../../core/view/schema.js';
import { readOutput } from '../../platform/store/outputs.js';
import type { Bucket } from '../../platform/store/store.js';
import { loadGrant } from '../../tools/permissions/grant.js';
import { resolveWorkspace } from '../../workspace/resolve.js';
import { checkPlanFile, planOf, toolsOutside } from './admit.js';
import { reloadBudget } from './budget.js';
import type { RunsDeps } from './deps.js';
import type { EventLog } from './event-log.js';
import { reloadFiles } from './files/spec.js';
import { readRequest } from './records.js';

/** What checking a retry has established. `inputs` is there only if the new plan adds some. */
type AdmittedRetry = Omit<Retry, 'inputs'> & { inputs?: JsonObject; budgetNotes?: string[] };

const NOT_GRANTED = 'is not among the tools with which the run started; only a new run can have it';

/** What a new plan is compared with. */
const settingsSchema = z.object({
  budget: budgetSchema.default({}),
  origin: z.literal('model').optional(),
  snapshots: z.boolean().optional(),
  isolate: z.boolean().optional(),
  apply: applyModeSchema.optional(),
});

/** Refuses what the run's view already rules out. */
export function checkRetriable(run: RunView, request: RetryRequest): void {
  const { id, status, endedAt } = run;
  const { rerun = [], reload, plan } = request;
  if (endedAt === null) {
    throw new RequestError(
      'conflict',
      `Run ${id} is still ${status}. Only a run that has ended can be retried.`,
    );
  }
  if (status === 'completed' && rerun.length === 0 && !reload && plan === undefined) {
    throw new RequestError(
      'conflict',
      `Run ${id} has completed. To run steps of it again, name them with "rerun" (--rerun STEP).` +
        (run.source === 'goal' ? '' : ' To run what has changed in its flow, reload that (--reload).'),
    );
  }
  const message = whyNoNewPlan(run, request);
  if (message !== undefined)
    throw refusal(id, [{ code: 'invalid_value', path: reload ? 'reload' : 'plan', message }]);
}

function whyNoNewPlan({ source }: RunView, { reload, plan }: RetryRequest): string | undefined {
  if (!reload && plan === undefined) return undefined;
  if (reload && plan !== undefined) return 'give "reload" or "plan", not both';
  if (source === 'goal')
    return 'it was started from a goal, so it has no flow; retry it as it is, and steer it';
  if (reload && source === 'plan')
    return 'it has no registered flow; send the flow again as "plan" (--reload FILE)';
  return undefined;
}

/** Checks a retry as a start is checked, and against what the run's start has fixed. It writes nothing. */
export async function admitRetry(
  deps: RunsDeps,
  log: EventLog,
  state: RunState,
  request: RetryRequest,
): Promise<AdmittedRetry> {
  const { config, rules, store } = deps;
  const { spec } = state;
  const run = log.view();
  const { budget, rerun, stale, reload, plan } = request;
  const flow = reload ? (run.flow ?? undefined) : undefined;
  const origin = spec.source === 'plan' ? spec.origin : undefined;
  const { checked, errors } =
    flow === undefined && plan === undefined
      ? { checked: undefined, errors: [] }
      : await planOf({ flow, plan, origin }, config, await rules());
  const fitted = checked && (await fitPlan(store.run(run.id), spec, checked));
  const guarded =
    checked &&
    reloadFiles(spec.files, fileSettingsOf(lastSettings(log, state)), fileSettingsOf(checked.plan));
  const workspace =
    request.workspace === undefined
      ? spec.workspace
      : resolveWorkspace(config, request.workspace, spec.queue !== DEFAULT_QUEUE);
  const problems = [
    ...errors,
    ...(fitted?.problems ?? []),
    ...(guarded?.problems ?? []),
    ...checkPlanFile(request),
    ...(errors.length > 0 ? [] : unknownSteps(run, checked, rerun)),
    ...(typeof workspace === 'string' ? [] : [workspace]),
  ];
  if (problems.length > 0 || typeof workspace !== 'string') throw refusal(run.id, problems);
  const moved = workspace === spec.workspace ? undefined : workspace;
  const inputs = fitted?.inputs;
  const shown: Retry['shown'] = checked && {
    plan: reload ? 'reloaded' : 'inline',
    planFile: request.planFile ?? null,
    ...(inputs && previewInputs(inputs)),
  };
  const limits = checked ? await fitBudget(deps, log, state, { flow: checked, asked: budget }) : { budget };
  return {
    ...limits,
    rerun,
    stale,
    plan: checked,
    inputs,
    concurrency: fitted?.concurrency,
    files: guarded?.files,
    shown,
    workspace: moved,
  };
}

function lastSettings({ events }: EventLog, { proposal }: RunState): z.infer<typeof settingsSchema> {
  const last = proposal?.plan.plan ?? events.findLast((event) => event.type === 'plan.adopted')?.definition;
  return settingsSchema.parse(last ?? {});
}

async function fitBudget(
  deps: RunsDeps,
  log: EventLog,
  state: RunState,
  { flow, asked = {} }: { flow: CheckedPlan; asked: Budget | undefined },
): Promise<Pick<AdmittedRetry, 'budget' | 'budgetNotes' | 'usdIsDefault'>> {
  const { spec } = state;
  const record = await readRequest(deps.store.run(spec.id));
  const { config, request } = record?.budgets ?? { config: deps.config.budget, request: {} };
  const [before, after] = [lastSettings(log, state).budget, flow.plan.budget ?? {}];
  const { change, notes } = reloadBudget({ config, request, before, after, current: spec.budget, asked });
  const budget = { ...change, ...asked };
  return {
    budget: Object.keys(budget).length > 0 ? budget : undefined,
    budgetNotes: notes,
    usdIsDefault: change.usd !== undefined && (after.usd ?? config.usd) === undefined,
  };
}

/** A new plan must do with the run's tools and inputs. An input that it drops stays, since an undo may read it. */
async function fitPlan(
  bucket: Bucket,
  spec: RunSpec,
  checked: CheckedPlan,
): Promise<Pick<AdmittedRetry, 'inputs' | 'concurrency'> & { problems: Problem[] }> {
  const [stored, grant] = await Promise.all([readOutput(bucket, spec.inputs), loadGrant(bucket, spec.grant)]);
  const kept = isObject(stored) ? stored : {};
  const { inputs, errors } = resolveInputs(checked.plan, kept);
  const misfits = errors
    .filter(({ code }) => code !== 'unknown_input')
    .map((error) => {
      const way = error.code === 'missing_input' ? 'give it a default' : 'keep its type';
      return {
        ...error,
        message: `${error.message}, and a retry keeps the run's inputs; ${way}, or start a new run`,
      };
    });
  const granted = grant.tools.map(({ name }) => name);
  const adds = Object.keys(inputs).some((name) => !Object.hasOwn(kept, name));
  const keyed = misfits.length > 0 || spec.planOnly ? undefined : resolveConcurrency(checked.plan, inputs);
  return {
    concurrency: keyed?.concurrency,
    inputs: adds ? { ...kept, ...inputs } : undefined,
    problems: [...misfits, ...(keyed?.errors ?? []), ...toolsOutside(checked, granted, NOT_GRANTED)],
  };
}

function unknownSteps({ steps }: RunView, checked: CheckedPlan | undefined, rerun: string[] = []): Problem[] {
  const written = checked && [...allDraftSteps({ steps: checked.plan.steps })];
  const nameOf = ({ step, within }: DraftStep): string => [...within, step].map(({ id }) => id).join('/');
  const defined = written && new Set(written.map(nameOf));
  const known = new Set([
    // The steps of a group with `forEach` are there only in its items.
    ...(written ?? [])
      .filter(({ within }) => within.every(({ forEach }) => forEach === undefined))
      .map(nameOf),
    ...steps.map(({ id }) => id).filter((id) => defined?.has(definedAs(id)) ?? true),
  ]);
  return rerun
    .flatMap((step, index) => (known.has(step) ? [] : [{ step, path: `rerun[${index}]` }]))
    .slice(0, 50)
    .map(({ step, path }) => {
      const message = `the ${checked ? 'flow' : 'run'} has no step "${step}"${suggest(step, [...known])}`;
      return { code: 'invalid_value', path, message };
    });
}

function refusal(id: string, problems: Problem[]): RequestError {
  return invalid(`Run ${id} cannot be retried`, problems);
}
