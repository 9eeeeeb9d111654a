// Quick calls travel in batches. Given the run's state, a worker goes on with the rounds of quick calls that follow,
// by running the scheduler on its copy. The workflow then makes the same moves with the answers, and no activity.
import { apply } from './apply.js';
import { type CallRequest, type Outcome, STATE_VERSION } from './call.js';
import { type Commands, decide, type Start } from './decide.js';
import type { Fact, RunState } from './state.js';

export const BATCH_ACTIVITY = `batch.v${STATE_VERSION}` as const;

/** With payloads of at most 24 kB each, this keeps a workflow task under Temporal's 4 MiB. It bounds a round too. */
export const STARTS_PER_TASK = 128;

const PURE_TOOLS = ['calc', 'numbers'];

export interface Batch {
  calls: Start[];
  /** The run's state with `calls` in flight. It must stay as it is until the batch's rounds are played. */
  state?: RunState;
}

/** The answers to calls that began together. */
export interface Round {
  /** Since the batch began. */
  afterMs: number;
  /** One has no outcome if its call broke or took too long. The label is for whoever reads the history. */
  answers: { call: string; label: string; outcome?: Outcome }[];
}

/** Such a call has no effect and no journal entry, so a crash may repeat it. */
export function isQuick({ input, alone, outcome }: Start): boolean {
  return !alone && !outcome && !input.stop && isPure(input);
}

function isPure(request: CallRequest): boolean {
  if (request.kind === 'tool')
    return request.action.type !== 'bash' && PURE_TOOLS.includes(request.action.tool);
  // An opening quote looks at the workspace, which may be large.
  if (request.kind === 'quote') return request.opening === undefined;
  return request.kind === 'prepare' || request.kind === 'compose';
}

/** Whether one batch does all that is to be done, so that nothing else waits for it. */
export function isOneBatch({ start, cancel }: Commands): boolean {
  return start.length > 0 && cancel.length === 0 && start.every(isQuick);
}

export function factsOf({ answers }: Round): Fact[] {
  return answers.map(({ call, outcome }) =>
    outcome ? { kind: 'call_ended', call, outcome } : { kind: 'call_unanswered', call },
  );
}

/** A worker's move on its copy of the state: takes in a round, and gives the calls of the next if there is one. */
export function roundAfter(state: RunState, round: Round, beganMs: number): Start[] | undefined {
  takeIn(state, round, beganMs);
  const commands = decide(state, state.nowMs, STARTS_PER_TASK);
  return isOneBatch(commands) && !state.result ? commands.start : undefined;
}

/** The workflow's moves, which are the worker's but for the last `decide`. */
export function playRounds(state: RunState, rounds: Round[]): void {
  const beganMs = state.nowMs;
  for (const [index, round] of rounds.entries()) {
    const { start } = index > 0 ? decide(state, state.nowMs, STARTS_PER_TASK) : {};
    if (start && start.map(({ id }) => id).join() !== round.answers.map(({ call }) => call).join())
      throw new Error("A batch has answered other calls than the run's");
    takeIn(state, round, beganMs);
  }
}

function takeIn(state: RunState, round: Round, beganMs: number): void {
  for (const fact of factsOf(round)) apply(state, fact, beganMs + round.afterMs);
}
