import { newRunId } from '../../api/runs/id.js';
import { type BelayClient, BelayError } from '../../client/client.js';
import type { DecideRequest, StartRequest } from '../../core/api/requests.js';
import { parseDuration } from '../../core/duration.js';
import { LONGEST_TIMER_MS } from '../../core/limits.js';
import type { EventOf, RunEvent } from '../../core/view/events.js';
import { changesOf } from '../../core/view/gate-form.js';
import type { RunView } from '../../core/view/schema.js';
import { withTimeout } from '../../platform/waiting.js';
import type { Case } from './suite.js';

const DEFAULT_TIMEOUT_MS = 600_000;

export interface UnattendedRun {
  run: RunView;
  events: RunEvent[];
  /** The run was cancelled, because its time was up or `signal` was aborted. */
  cutShort: boolean;
}

/** Takes a run to its end with nobody there: every gate is decided at once, as the case says. */
export async function runUnattended(
  client: BelayClient,
  request: StartRequest,
  { timeout, approve = [], answers = [] }: Pick<Case, 'timeout' | 'approve' | 'answers'>,
  signal: AbortSignal,
): Promise<UnattendedRun> {
  const { id } = await client.start({ ...request, id: `eval-${newRunId()}` });
  const unused = [...answers];
  function decisionOn({ kind, subject }: EventOf<'gate.opened'>): DecideRequest {
    const changes = changesOf({ kind, subject });
    // A rejection with a comment would send the model back to work.
    if (changes) return { decision: changes.conflicts.length === 0 ? 'approve' : 'reject' };
    const comment = kind === 'question' ? unused.shift() : undefined;
    if (comment !== undefined || approve.some((approved) => approved === kind))
      return { decision: 'approve', comment };
    return { decision: 'reject', comment: 'Nobody attends an evaluation.' };
  }

  const events: RunEvent[] = [];
  const timeoutMs = parseDuration(timeout ?? '') ?? DEFAULT_TIMEOUT_MS;
  await withTimeout(Math.min(timeoutMs, LONGEST_TIMER_MS), [signal], async (stop) => {
    for await (const event of stop.aborted ? [] : client.events(id, { signal: stop })) {
      events.push(event);
      if (event.type !== 'gate.opened') continue;
      await client.decide(id, event.gate, decisionOn(event)).catch((error: unknown) => {
        if (!(error instanceof BelayError)) throw error;
        // 409: the gate closed first. Otherwise this token may not decide it, and the run cannot go on.
        return error.status === 409 ? undefined : client.cancel(id);
      });
    }
  });
  const run = await client.get(id);
  const cutShort = run.endedAt === null;
  return { run: cutShort ? await client.cancel(id) : run, events, cutShort };
}
