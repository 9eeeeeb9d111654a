import { ApplicationFailure, Context } from '@temporalio/activity';
import { BadCondition } from '../src/core/plan/condition.js';
import { BadReference } from '../src/core/plan/references.js';
import { CallFailure, type Failed } from '../src/core/run/call.js';
import { errorMessage } from '../src/core/text.js';
import { isOutOfSpace } from '../src/platform/error-code.js';
import { StorageFailure, storageFailure, StoreOutage } from '../src/platform/store/store.js';
import { pause } from '../src/platform/waiting.js';
import type { Activity } from '../src/worker/calls/context.js';
import { SecretLost } from '../src/worker/calls/lost-secrets.js';
import type { Attempts } from './attempts.js';

/** Of the heartbeat timeout that the workflow has set. */
const HEARTBEAT_SHARE = 3 / 8;
const ANSWER_MS = 5000;
/** Counted apart from Temporal's attempts, which crashes use up too. */
const MOST_FAILURES = 4;

/**
 * Runs an activity's work with heartbeats, and maps its errors. `stop` is aborted only when the run
 * wants the work ended. If the attempt merely lapses, the work goes on for the next attempt to join.
 * No failure of `patient` work is final.
 */
export async function withHeartbeat<T>(
  attempts: Attempts,
  isTerminated: (run: string) => Promise<boolean>,
  work: (activity: Activity) => Promise<T>,
  { patient = false } = {},
): Promise<T> {
  const context = Context.current();
  const { info } = context;
  const details: unknown = info.heartbeatDetails;
  const failures = typeof details === 'number' ? details : 0;
  const [stop, lapsed] = [new AbortController(), new AbortController()];
  const beat = (): void => context.heartbeat(failures);
  const beating = info.heartbeatTimeoutMs
    ? setInterval(beat, info.heartbeatTimeoutMs * HEARTBEAT_SHARE)
    : undefined;
  function obey(): void {
    stop.abort();
    lapsed.abort();
  }
  attempts.onNews(info, (news) => (news === 'cancelled' ? obey() : beat()));

  const lapse = context.cancelled.catch(async () => {
    const why = context.cancellationDetails;
    if (why?.cancelRequested) {
      obey();
      // The work reports how far it got.
      return new Promise<never>(() => undefined);
    }
    // Continue-as-new and a reset look like a termination from here, so Temporal is asked.
    const run = info.workflowExecution?.workflowId ?? '';
    if (why?.notFound && (await isTerminated(run).catch(() => false))) stop.abort();
    throw new Lapsed('Another attempt takes over.');
  });
  lapse.catch(() => lapsed.abort());
  async function catchUp(): Promise<void> {
    if (await attempts.catchUp(info)) await pause(ANSWER_MS, { signal: lapsed.signal });
  }
  try {
    return await Promise.race([work({ stop: stop.signal, lapsed: lapsed.signal, catchUp }), lapse]);
  } catch (error) {
    if (error instanceof Lapsed) throw ApplicationFailure.retryable(error.message, 'handed_over');
    // An outage is no fault of the call's, so it uses up only Temporal's attempts.
    const failure = isOutOfSpace(error) ? storageFailure('write', error) : error;
    if (failure instanceof StoreOutage) throw ApplicationFailure.retryable(failure.message, 'storage_failed');
    if (error instanceof SecretLost)
      throw ApplicationFailure.create({ message: error.message, type: 'secret_lost', nextRetryDelay: '10s' });
    context.heartbeat(failures + 1);
    throw ApplicationFailure.create({
      message: errorMessage(error),
      type: error instanceof StorageFailure ? 'storage_failed' : 'internal',
      nonRetryable: !patient && failures + 1 >= MOST_FAILURES,
    });
  } finally {
    clearInterval(beating);
  }
}

class Lapsed extends Error {}

/** A failure that another attempt would only repeat is an outcome, not an error. */
export function expected(error: unknown): Failed {
  if (error instanceof CallFailure)
    return { kind: 'failed', error: { type: error.type, message: error.message } };
  if (!(error instanceof BadReference || error instanceof BadCondition)) throw error;
  const type = error instanceof BadReference ? 'bad_reference' : 'bad_condition';
  return { kind: 'failed', error: { type, message: error.message } };
}
