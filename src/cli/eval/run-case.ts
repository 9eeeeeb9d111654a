import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type BelayClient, BelayError } from '../../client/client.js';
import type { StartRequest } from '../../core/api/requests.js';
import type { StopReason } from '../../core/view/schema.js';
import { checkingPlan, failedChecks, mismatches } from './expectations.js';
import { measure, type Measures, type Tiers, total } from './measure.js';
import type { Case, Strategy } from './suite.js';
import { runUnattended } from './unattended.js';

export interface Setting {
  client: BelayClient;
  /** Each case's folder is made in this one, which the service must accept as a workspace. */
  parent: string;
  keep: boolean;
  /** How a case's changes get into its folder, whatever the config says. */
  files: Pick<StartRequest, 'isolate' | 'apply'>;
  tiers: Tiers;
  signal: AbortSignal;
}

export interface Result extends Measures {
  case: string;
  strategy: Strategy;
  /** Null if the service refused to start it. */
  run: string | null;
  stopReason: StopReason | null;
  passed: boolean;
  failures: string[];
  folder?: string;
}

type Outcome = Omit<Result, 'case' | 'strategy' | 'passed' | 'folder'>;

/** Runs one case with one strategy, in a folder of its own. */
export async function runCase(one: Case, strategy: Strategy, setting: Setting): Promise<Result> {
  const folder = await mkdtemp(join(setting.parent, `eval-${one.id}-`));
  try {
    for (const [name, text] of Object.entries(one.files ?? {})) {
      await mkdir(dirname(join(folder, name)), { recursive: true });
      await writeFile(join(folder, name), text);
    }
    const outcome = await judge(one, strategy, folder, setting).catch(refused);
    const passed = outcome.failures.length === 0;
    return { case: one.id, strategy, passed, ...outcome, folder: setting.keep ? folder : undefined };
  } finally {
    if (!setting.keep) await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

async function judge(one: Case, strategy: Strategy, workspace: string, setting: Setting): Promise<Outcome> {
  const { client, signal, tiers } = setting;
  const { goal, context, replan, tools, accept, expect: { checks = [] } = {} } = one;
  const budget = { onExhausted: 'stop' as const, ...one.budget };
  const request = { goal, context, replan, tools, accept, budget, strategy, workspace, ...setting.files };
  const attended = await runUnattended(client, request, one, signal);
  const { run, cutShort } = attended;
  const outcome = { run: run.id, stopReason: run.stopReason, ...measure(attended, tiers) };
  if (cutShort)
    return {
      ...outcome,
      failures: [signal.aborted ? 'interrupted' : "did not end within the case's timeout"],
    };
  const failures = mismatches(one, run, run.truncated ? await client.output(run.id) : run.output);
  if (checks.length > 0) {
    const checked = await runUnattended(client, { plan: checkingPlan(checks), workspace }, one, signal);
    failures.push(...failedChecks(checks, checked.run));
  }
  return { ...outcome, failures };
}

/** One case that the service will not take does not lose the results of the others. */
function refused(error: unknown): Outcome {
  if (!(error instanceof BelayError && [400, 403, 422].includes(error.status))) throw error;
  const told = error.errors.map(({ message }) => message).filter((text) => !error.message.includes(text));
  return { run: null, stopReason: null, ...total([]), failures: [[error.message, ...told].join(' ')] };
}
