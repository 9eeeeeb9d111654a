import {
  ActivityCancellationType,
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  CancellationScope,
  isCancellation,
  type LocalActivityOptions,
  scheduleActivity,
  scheduleLocalActivity,
  workflowInfo,
} from '@temporalio/workflow';
import { replyTimeoutMs } from '../src/core/run/agent/conversation.js';
import type { Broken, Outcome, Sent } from '../src/core/run/call.js';
import type { Commands } from '../src/core/run/decide.js';
import type { Fact } from '../src/core/run/state.js';
import { clip } from '../src/core/text.js';

/** With payloads of at most 24 kB each, this keeps a workflow task under Temporal's 4 MiB. */
const STARTS_PER_TASK = 128;
const SUMMARY_CHARS = 100;
const TIMEOUT_MARGIN_MS = 60_000;
const DEFAULT_TIMEOUT_MS = 600_000;
/** For the snapshots around a call, and the copy that it may have to wait for. */
const FILES_TIMEOUT_MS = 1_800_000;
/** A streak of local calls keeps its workflow task open, and with it the run's events and signals. */
const STREAK = { calls: 100, ms: 1000 };
const PURE_TOOLS = ['calc', 'numbers'];

/**
 * The attempts here are for crashes, which show as missed heartbeats. An activity that fails counts
 * its own failures and gives up after a few, so crashes never use up the retries meant for failures.
 */
export const ACTIVITY_OPTIONS = {
  heartbeatTimeout: '4s',
  startToCloseTimeout: DEFAULT_TIMEOUT_MS,
  retry: { initialInterval: '200ms', backoffCoefficient: 1.5, maximumInterval: '2s', maximumAttempts: 1000 },
  // The run does not wait for a cancelled activity: it sends the call again with `stop`, which is surer.
  cancellationType: ActivityCancellationType.TRY_CANCEL,
} satisfies ActivityOptions;

/** One short attempt. Retries, heartbeats and errors are left to the regular activity that follows a failure. */
const LOCAL_OPTIONS = {
  scheduleToCloseTimeout: '2s',
  retry: { maximumAttempts: 1 },
  cancellationType: ActivityCancellationType.TRY_CANCEL,
} satisfies LocalActivityOptions;

/** Runs each call as an activity named after its kind, and reports its end as a fact. */
export class Calls {
  ended = 0;
  /** A local activity is running, so no command of this workflow task reaches Temporal yet. */
  inLocalCall = false;
  private streak: { calls: number; sinceMs: number } | undefined;
  /** One for each call in flight. */
  private readonly cancellers = new Map<string, () => void>();
  private task = { historyLength: 0, started: 0 };

  constructor(private readonly report: (fact: Fact) => void) {}

  /** How many more calls the present workflow task can take. */
  room(): number {
    const { historyLength } = workflowInfo();
    if (historyLength !== this.task.historyLength) this.task = { historyLength, started: 0 };
    return STARTS_PER_TASK - this.task.started;
  }

  obey({ start, cancel }: Commands): void {
    for (const id of cancel) this.cancellers.get(id)?.();
    // Only a lone call is local. It holds no other back, and a replay cannot see its end in another order.
    const lone = start.length === 1 && this.cancellers.size === 0;
    for (const { id, label, input } of start) {
      const summary = summaryOf(label, input);
      if (lone && isQuick(input) && this.extendStreak()) this.locally(id, summary, input);
      else this.regularly(id, summary, input);
    }
    this.task.started += start.length;
  }

  /** A streak that has gone far enough ends with a regular activity, which ends the workflow task. */
  private extendStreak(): boolean {
    this.streak ??= { calls: 0, sinceMs: Date.now() };
    return ++this.streak.calls <= STREAK.calls && Date.now() - this.streak.sinceMs < STREAK.ms;
  }

  /** The SDK takes a stack trace for each promise, which is much of a local call's cost. So this makes few. */
  private locally(id: string, summary: string, input: Sent): void {
    let cancelled = false;
    this.cancellers.set(id, () => (cancelled = true));
    this.inLocalCall = true;
    scheduleLocalActivity<Outcome>(activityOf(input), [input], { ...LOCAL_OPTIONS, summary }).then(
      (outcome) => {
        this.inLocalCall = false;
        this.end(id, outcome);
      },
      () => {
        this.inLocalCall = false;
        if (cancelled) this.end(id, cancellation());
        else this.regularly(id, summary, input);
      },
    );
  }

  private regularly(id: string, summary: string, input: Sent): void {
    this.streak = undefined;
    const scope = new CancellationScope();
    this.cancellers.set(id, () => scope.cancel());
    const startToCloseTimeout = timeoutMsOf(input) + TIMEOUT_MARGIN_MS;
    const options = { ...ACTIVITY_OPTIONS, startToCloseTimeout, summary };
    scope
      .run(() => scheduleActivity<Outcome>(activityOf(input), [input], options))
      .then(
        (outcome) => this.end(id, outcome),
        (failure) => this.end(id, broken(failure)),
      );
  }

  private end(id: string, outcome: Outcome | Broken): void {
    this.cancellers.delete(id);
    this.ended++;
    this.report({ kind: 'call_ended', call: id, outcome });
  }
}

/** A worker of an older Belay would misread the call. It has no activity of this name, so Temporal offers it again. */
function activityOf({ kind, version }: Sent): string {
  return `${kind}.v${version}`;
}

function timeoutMsOf(input: Sent): number {
  if (input.kind === 'model') return replyTimeoutMs(input.quote);
  const files = (input.run.files ?? input.kind === 'files') ? FILES_TIMEOUT_MS : 0;
  return files + (input.kind === 'tool' ? input.timeoutMs : DEFAULT_TIMEOUT_MS);
}

/** A crash repeats every local activity of its workflow task, so nothing that goes through the journal is one. */
function isQuick(input: Sent): boolean {
  if (input.kind === 'tool') return input.action.type !== 'bash' && PURE_TOOLS.includes(input.action.tool);
  // An opening quote looks at the workspace, which may be large.
  if (input.kind === 'quote') return input.opening === undefined;
  return input.kind === 'prepare' || input.kind === 'compose';
}

/** One line within Temporal's 400 bytes. A command appears as written, with no reference filled in. */
function summaryOf(label: string, input: Sent): string {
  const command = input.kind === 'tool' && input.action.type === 'bash' ? ` · ${input.action.command}` : '';
  return clip(label + command, SUMMARY_CHARS).replace(/[\s\p{Cc}]+/gu, ' ');
}

function cancellation(): Broken {
  return { kind: 'broken', error: { type: 'cancelled', message: 'The call was cancelled.' } };
}

function broken(failure: unknown): Broken {
  if (isCancellation(failure)) return cancellation();
  const cause = failure instanceof ActivityFailure ? failure.cause : failure;
  const type =
    cause instanceof ApplicationFailure && cause.type === 'storage_failed' ? cause.type : 'internal';
  return { kind: 'broken', error: { type, message: cause instanceof Error ? cause.message : String(cause) } };
}
