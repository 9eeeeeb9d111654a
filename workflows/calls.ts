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
import {
  type Batch,
  BATCH_ACTIVITY,
  factsOf,
  isOneBatch,
  isQuick,
  playRounds,
  type Round,
  STARTS_PER_TASK,
} from '../src/core/run/batch.js';
import type { Broken, Outcome, Sent } from '../src/core/run/call.js';
import type { Commands, Start } from '../src/core/run/decide.js';
import type { Fact, RunState } from '../src/core/run/state.js';
import { clip, errorMessage } from '../src/core/text.js';

const SUMMARY_CHARS = 100;
const LABEL_CHARS = 35;
const TIMEOUT_MARGIN_MS = 60_000;
const DEFAULT_TIMEOUT_MS = 600_000;
/** For the snapshots around a call, and the copy that it may have to wait for. */
const FILES_TIMEOUT_MS = 1_800_000;
/** A streak of local batches keeps its workflow task open, and with it the run's events and signals. */
const STREAK = { batches: 50, ms: 500 };
/** Temporal fails an open workflow task once 100 events wait for it, such as the ends of other calls. */
const MOST_BESIDE_LOCAL = 32;
/** To send the state of this many steps costs about as much as one local activity. */
const STEPS_PER_ROUND = 200;
/** A worker reads the state in one go. */
const MOST_STATE_CHARS = 4_000_000;
/**
 * Workers hand back the activities of one that is lost, so the timeout of a call that may wait is only a last resort.
 * A heartbeat costs Temporal more the more activities its workflow has, so each call in flight lengthens the next one's.
 */
const HEARTBEAT_TIMEOUT_MS = { least: 100_000, forEachCall: 2000 };
/** For a command's wait at a worker that is at its limit. */
const QUEUE_MS = 86_400_000;
/**
 * A cancelled call is sent again with `stop`, which is sure to reach the journal. That doubles its cost,
 * so only this many go at once, and the other calls' activities have meanwhile a chance to answer for themselves.
 */
const STOPS_AT_ONCE = 8;

/**
 * The attempts here are for crashes. An activity that fails counts its own failures
 * and gives up after a few, so crashes never use up the retries meant for failures.
 */
export const ACTIVITY_OPTIONS = {
  heartbeatTimeout: '10s',
  startToCloseTimeout: DEFAULT_TIMEOUT_MS,
  retry: { initialInterval: '200ms', backoffCoefficient: 1.5, maximumInterval: '2s', maximumAttempts: 1000 },
  cancellationType: ActivityCancellationType.TRY_CANCEL,
} satisfies ActivityOptions;

/** One short attempt. Retries, heartbeats and errors are left to the regular activity that follows a failure. */
export const LOCAL_OPTIONS = {
  scheduleToCloseTimeout: '2s',
  retry: { maximumAttempts: 1 },
  cancellationType: ActivityCancellationType.TRY_CANCEL,
} satisfies LocalActivityOptions;

/** Runs each call as an activity named after its kind, or in a batch if it is quick, and reports its end as a fact. */
export class Calls {
  ended = 0;
  /** Those of them that have no events of their own in the history. */
  batched = 0;
  /** One for each call in flight. */
  private readonly cancellers = new Map<string, () => void>();
  /** Those of them that have been cancelled. */
  private readonly cancelled = new Set<string>();
  private task = { historyLength: 0, sinceMs: 0, started: 0, local: 0 };
  /** Rounds of only quick calls in a row, since the state last went with a batch. */
  private quickRounds = 0;
  private isStateSmall = true;

  constructor(
    private readonly state: RunState,
    private readonly report: (fact: Fact) => void,
  ) {}

  /** How many more calls the present workflow task can take. */
  room(): number {
    const { historyLength } = workflowInfo();
    if (historyLength !== this.task.historyLength)
      this.task = { historyLength, sinceMs: Date.now(), started: 0, local: 0 };
    return STARTS_PER_TASK - this.task.started - this.task.local;
  }

  /** No command of a workflow task reaches Temporal while a local activity runs, so there must be none to hold back. */
  areLocal(commands: Commands): boolean {
    const { started, local, sinceMs } = this.task;
    const mayGoOn = local < STREAK.batches && Date.now() - sinceMs < STREAK.ms;
    return mayGoOn && started === 0 && this.cancellers.size <= MOST_BESIDE_LOCAL && isOneBatch(commands);
  }

  /** Makes the calls in one local activity, and perhaps those that follow. Nothing else may change the state meanwhile. */
  async locally(calls: Start[]): Promise<void> {
    const batch: Batch = { calls, state: this.stateToSend() };
    const options = { ...LOCAL_OPTIONS, summary: summaryOfBatch(batch) };
    this.task.local++;
    const rounds = await scheduleLocalActivity<Round[]>(BATCH_ACTIVITY, [{ batch }], options).catch(() =>
      unanswered(calls),
    );
    this.quickRounds += rounds.length;
    this.count(rounds);
    playRounds(this.state, rounds);
  }

  obey(commands: Commands): void {
    for (const id of commands.cancel) this.cancellers.get(id)?.();
    for (const { id, outcome } of commands.start) if (outcome) this.end(id, outcome);
    const start = commands.start.filter(({ outcome }) => !outcome);
    const quick = start.filter(isQuick);
    if (quick.length > 1) this.together(quick);
    for (const { id, label, input } of quick.length > 1 ? start.filter((call) => !isQuick(call)) : start)
      this.regularly(id, summaryOf(label, input), input);
    this.task.started += start.length;
    if (quick.length < start.length) this.quickRounds = 0;
    const free = STOPS_AT_ONCE - (this.flying - this.cancelled.size);
    for (const id of [...this.cancelled].slice(0, Math.max(free, 0))) this.end(id, cancellation());
  }

  get flying(): number {
    return this.cancellers.size;
  }

  /** The state is sent once the rounds without it have cost about as much as sending it does. */
  private stateToSend(): RunState | undefined {
    if (!this.isStateSmall || this.quickRounds <= 1 + this.state.counts.steps / STEPS_PER_ROUND)
      return undefined;
    this.quickRounds = 0;
    const state = { ...this.state, outbox: [] };
    this.isStateSmall = JSON.stringify(state).length <= MOST_STATE_CHARS;
    return this.isStateSmall ? state : undefined;
  }

  /** A batch ends within about a second, so it is never cancelled. */
  private together(calls: Start[]): void {
    const batch: Batch = { calls };
    const options = { ...ACTIVITY_OPTIONS, summary: summaryOfBatch(batch) };
    void scheduleActivity<Round[]>(BATCH_ACTIVITY, [{ batch }], options)
      .catch(() => unanswered(calls))
      .then((rounds) => {
        this.count(rounds);
        for (const fact of rounds.flatMap(factsOf)) this.report(fact);
      });
  }

  private count(rounds: Round[]): void {
    const answered = rounds.flatMap(({ answers }) => answers).filter(({ outcome }) => outcome).length;
    this.ended += answered;
    this.batched += answered;
  }

  private regularly(id: string, summary: string, input: Sent): void {
    const scope = new CancellationScope();
    const cancel = (): void => {
      scope.cancel();
      this.cancelled.add(id);
    };
    this.cancellers.set(id, cancel);
    const end = (outcome: Outcome | Broken): void => {
      if (this.cancellers.get(id) === cancel) this.end(id, outcome);
    };
    const options = {
      ...ACTIVITY_OPTIONS,
      startToCloseTimeout: timeoutMsOf(input) + TIMEOUT_MARGIN_MS,
      heartbeatTimeout: HEARTBEAT_TIMEOUT_MS.least + HEARTBEAT_TIMEOUT_MS.forEachCall * (this.flying - 1),
      cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
      summary,
    };
    scope
      .run(() => scheduleActivity<Outcome>(activityOf(input), [input], options))
      .then(end, (failure) => end(broken(failure)));
  }

  private end(id: string, outcome: Outcome | Broken): void {
    this.cancellers.delete(id);
    this.cancelled.delete(id);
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
  if (input.kind === 'listen') return DEFAULT_TIMEOUT_MS + input.timeoutMs;
  const files = (input.run.files ?? input.kind === 'files') ? FILES_TIMEOUT_MS : 0;
  return files + (input.kind === 'tool' ? QUEUE_MS + input.timeoutMs : DEFAULT_TIMEOUT_MS);
}

/** One line within Temporal's 400 bytes. A command appears as written, with no reference filled in. */
function summaryOf(label: string, input: Sent): string {
  const command = input.kind === 'tool' && input.action.type === 'bash' ? ` · ${input.action.command}` : '';
  return oneLine(label + command);
}

/** Such as `8 calls: sum[0] (3): calc … sum[7] (5): calc, and what follows`. */
function summaryOfBatch({ calls, state }: Batch): string {
  const [first = '', last = ''] = [calls[0]?.label, calls.at(-1)?.label];
  const own =
    calls.length > 1
      ? `${calls.length} calls: ${clip(first, LABEL_CHARS)} … ${clip(last, LABEL_CHARS)}`
      : first;
  return oneLine(state ? `${own}, and what follows` : own);
}

function oneLine(text: string): string {
  return clip(text, SUMMARY_CHARS).replace(/[\s\p{Cc}]+/gu, ' ');
}

function unanswered(calls: Start[]): Round[] {
  return [{ afterMs: 0, answers: calls.map(({ id, label }) => ({ call: id, label })) }];
}

function cancellation(): Broken {
  return { kind: 'broken', error: { type: 'cancelled', message: 'The call was cancelled.' } };
}

function broken(failure: unknown): Broken {
  if (isCancellation(failure)) return cancellation();
  const cause = failure instanceof ActivityFailure ? failure.cause : failure;
  const type =
    cause instanceof ApplicationFailure && cause.type === 'storage_failed' ? cause.type : 'internal';
  return { kind: 'broken', error: { type, message: errorMessage(cause) } };
}
