import { STATE_VERSION } from '../../core/run/call.js';
import { UPGRADE_SIGNAL } from '../../core/run/history.js';
import { pause } from '../../platform/waiting.js';
import { among } from './keywords.js';
import type { ExecutionInfo, Temporal } from './temporal.js';
import { runsWhere, workflowIdOf } from './visibility.js';

const PAGE_SIZE = 500;
/** The pause doubles, since each signal adds to the history of a run that cannot move yet. */
const PAUSE_MS = { first: 5000, longest: 3_600_000 };

/**
 * Has the live runs of an earlier version on a queue continue as new in this one, until none is left.
 * A worker of that version may take a signal and ignore it, so they are signalled again.
 */
export async function upgradeRuns(temporal: Temporal, queue: string, signal: AbortSignal): Promise<void> {
  async function signalAll(): Promise<boolean> {
    const old = await oldExecutions(temporal, ['ExecutionStatus = "Running"', among('TaskQueue', [queue])]);
    for (const info of old)
      if (!signal.aborted) await temporal.signal(workflowIdOf(info), UPGRADE_SIGNAL, {});
    return old.length > 0;
  }
  // While Temporal is away, nobody can tell that none is left.
  for (let ms = PAUSE_MS.first; !signal.aborted && (await signalAll().catch(() => true)); ms *= 2) {
    await pause(Math.min(ms, PAUSE_MS.longest), { signal, ref: false });
  }
}

/** The runs that need an earlier version's workflow code: live ones, and terminated ones, whose retry replays them. */
export async function runsOnOldCode(temporal: Temporal): Promise<string[]> {
  const ids = [];
  for (const info of await oldExecutions(temporal, [
    among('ExecutionStatus', ['Running', 'Terminated', 'TimedOut']),
  ])) {
    const latest = (await temporal.describe(workflowIdOf(info)))?.workflowExecutionInfo;
    if (latest?.execution?.runId === info.execution?.runId) ids.push(workflowIdOf(info));
  }
  return ids.sort();
}

async function oldExecutions(temporal: Temporal, conditions: string[]): Promise<ExecutionInfo[]> {
  const old: ExecutionInfo[] = [];
  for await (const page of temporal.pages(runsWhere([...conditions, 'BelayStatus IS NOT NULL']), PAGE_SIZE)) {
    for (const info of page) {
      if (((await temporal.memo(info.memo, 'version')) ?? STATE_VERSION) < STATE_VERSION) old.push(info);
    }
  }
  return old;
}
