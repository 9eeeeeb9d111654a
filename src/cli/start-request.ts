import { existsSync } from 'node:fs';
import { parse, resolve } from 'node:path';
import { newRunId } from '../api/runs/id.js';
import type { StartRequest } from '../core/api/requests.js';
import type { JsonObject } from '../core/json.js';
import type { Plan } from '../core/plan/schema.js';
import { latestGoalRun } from './choose-workspace.js';
import type { Context } from './context.js';
import { askForValues, missingFrom, readPairs } from './declared-values.js';
import { BadFile, usageError } from './failure.js';
import { checkFlowFile } from './flow-file.js';
import { budgetOf, type BudgetOptions } from './options.js';
import { findRun } from './secrets/needs.js';
import { shellQuote } from './text.js';
import { canAsk } from './watch/prompt.js';

export interface StartOptions
  extends BudgetOptions, Pick<StartRequest, 'isolate' | 'apply' | 'protect' | 'snapshots' | 'origin'> {
  flow?: string;
  goal?: string;
  continue?: string | true;
  input?: string[];
  id?: string;
  review?: boolean;
  accept?: string[];
  workspace?: string;
  workItem?: string;
  context?: string;
  queue?: string;
  strategy?: StartRequest['strategy'];
  agent?: string;
  replan?: StartRequest['replan'];
  tool?: string[];
}

/** The request that `belay run` means. It always has an id, which makes it safe to send twice. */
export async function startRequest(
  context: Context,
  target: string | undefined,
  options: StartOptions,
): Promise<StartRequest> {
  const { source, declared } = await (options.continue === undefined ? chooseSource : chooseFollowUp)(
    context,
    target,
    options,
  );
  const flags = await startFlags(context, options, declared);
  return { ...source, id: options.id ?? newRunId(), ...flags, queue: flags.queue ?? source.queue };
}

/** What the flags say, apart from what to run. One that was not typed is undefined. */
export async function startFlags(
  context: Context,
  options: StartOptions,
  declared: Plan['inputs'],
): Promise<StartRequest> {
  return {
    inputs: await readInputs(context, options.input, declared ?? {}),
    budget: budgetOf(options),
    workspace: options.workspace && resolve(options.workspace),
    review: options.review,
    accept: options.accept,
    workItem: options.workItem,
    context: options.context,
    queue: options.queue,
    strategy: options.strategy,
    agent: options.agent,
    replan: options.replan,
    tools: options.tool,
    isolate: options.isolate,
    apply: options.apply,
    protect: options.protect,
    snapshots: options.snapshots,
    origin: options.origin,
  };
}

async function chooseSource(
  context: Context,
  target: string | undefined,
  { flow, goal, input }: StartOptions,
): Promise<{ source: StartRequest; declared?: Plan['inputs'] }> {
  if ([target, flow, goal].filter((given) => given !== undefined).length !== 1) {
    throw usageError('Give one thing to run: a flow file, a goal in quotes, --flow NAME or --goal TEXT.');
  }
  if (flow !== undefined) {
    const flows = input || canAsk() ? await (await context.client()).flows() : undefined;
    return { source: { flow }, declared: flows?.items.find(({ name }) => name === flow)?.inputs };
  }
  if (target === undefined || !isFlowFile(target)) {
    const text = goal ?? target ?? '';
    if (text.trim() === '') throw usageError('The goal is empty. Say what to do, in quotes.');
    if (target !== undefined) await refuseFlowName(context, target);
    return { source: { goal: text } };
  }
  if (!existsSync(target)) throw usageError(`There is no file ${target}. If that is a goal, use --goal.`);
  const source = await readFlowFile(context, target);
  return { source, declared: source.plan.inputs };
}

async function chooseFollowUp(
  context: Context,
  target: string | undefined,
  { continue: value, flow, goal = target, workspace }: StartOptions,
): ReturnType<typeof chooseSource> {
  const client = await context.client();
  const word = value === true ? undefined : value;
  // In `--continue "the goal"`, the goal was taken for the flag's run.
  const [named, text = ''] = goal === undefined ? [undefined, word] : [word, goal];
  const isRun = goal === undefined && /^\S{1,200}$/.test(text) && (await findRun(client, text));
  const isFlow = flow !== undefined || (target !== undefined && isFlowFile(target));
  if (text.trim() === '' || isRun || isFlow || (target !== undefined && target !== goal))
    throw usageError('--continue takes one goal in quotes: belay run --continue [RUN] "what to do next"');
  const { id, queue } = await (named === undefined ? latestGoalRun(context, workspace) : client.get(named));
  const { DEFAULT_QUEUE } = await import('../core/api/requests.js');
  return { source: { goal: text, follows: id, queue: queue === DEFAULT_QUEUE ? undefined : queue } };
}

/** A flow file as a request carries it. Its warnings are printed, and its errors thrown. */
export async function readFlowFile(
  context: Context,
  file: string,
): Promise<{ plan: Plan; planFile: string }> {
  const { checked, errors, warnings } = await checkFlowFile(file, context.place, 'service');
  if (!checked) throw new BadFile(file, errors);
  context.warn(warnings, file);
  const { plan } = checked;
  return { plan: { ...plan, name: plan.name ?? parse(file).name.slice(0, 200) }, planFile: resolve(file) };
}

/** A flow's bare name would otherwise go to a model as a goal, and be paid for. */
async function refuseFlowName(context: Context, word: string): Promise<void> {
  if (/\s/.test(word)) return;
  const refusal = (meant: string): Error =>
    usageError(`"${word}" names a flow. To run it, write ${meant}. If it is a goal, use --goal.`);
  const file = ['yaml', 'yml', 'json', 'toml'].map((ending) => `${word}.${ending}`).find(existsSync);
  if (file !== undefined) throw refusal(shellQuote(file));
  const { items } = await (await context.client()).flows();
  if (items.some(({ name }) => name === word)) throw refusal(`--flow ${shellQuote(word)}`);
}

/** A goal can end in a file name too, so an argument with spaces is a file only if it exists. */
function isFlowFile(target: string): boolean {
  return /\.(ya?ml|json|toml)$/i.test(target) && (!/\s/.test(target) || existsSync(target));
}

/** A person at a terminal is asked for those that are missing. */
async function readInputs(
  context: Context,
  pairs: string[] | undefined,
  declared: NonNullable<Plan['inputs']>,
): Promise<JsonObject | undefined> {
  const given = pairs && (await readPairs('--input', pairs, declared));
  const missing = missingFrom(declared, given);
  if (context.json || !canAsk() || Object.keys(missing).length === 0) return given;
  return { ...given, ...(await askForValues(missing)) };
}
