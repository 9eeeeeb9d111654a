import type { Json, JsonObject } from '../../json.js';
import type { CheckedPlan } from '../../plan/checked.js';
import type { Step } from '../../plan/schema.js';
import type { HandoffPhase, Tier, Treatment } from '../../routing.js';
import type { Output, RunError } from '../../view/schema.js';
import type { StepCopy } from '../files/contract.js';
import type { CallScope, StepResult } from '../scope.js';

/** The ids of the conversations that belong to no step. No step id has an `@`. */
export const PLANNER = '@planner';
export const WATCHER = '@watcher';
export const ANSWER = '@answer';

export const NO_TURNS_LEFT =
  'The model used all its turns without finishing. Raise maxTurns, or split the work.';

/** A conversation with a model. What was said is in the store, as its transcript; this is where it stands. */
export interface Conversation {
  /** A step's id, or one of the above. */
  id: string;
  for: Task['for'];
  /** Its calls' positions are this, a count and the head of its transcript. */
  position: string;
  calls: number;
  /** Calls that have not ended. */
  open: number;
  /** The newest link of its transcript. */
  head: string | null;
  pending: PendingInput[];
  tier: Tier;
  /** The model that its step names, in place of the tier. */
  model?: string;
  phase?: HandoffPhase;
  turnsLeft: number;
  failedChecks: number;
  overflowed?: QuoteCall['overflowed'];
  /** Models that declined this conversation. Other conversations still use them. */
  refusedBy?: string[];
  /** The tool calls of the last reply, until each has its result. */
  uses: (ToolUse & { result?: UseResult })[];
  /** What it finished with, while its step's checks run. */
  answer?: Output;
  /** Where its agent works, if not in the run's files. */
  copy?: StepCopy;
  /** How often that copy could not be merged. */
  conflicts?: number;
  /** One of its calls may have changed something other than files. */
  outside?: true;
  /** It has started a process that outlasts its call. */
  background?: true;
  /** The outside agent that leads it. See outside.ts. */
  agent?: string;
  /** What a person has approved of that agent's start, so that it is started again unasked. */
  startApproved?: string[];
  /** The planner's question, until it is answered. */
  question?: string;
}

/** A step as a model is told of it. */
export interface Observation extends ObservedResult {
  def: Step;
  /** Of a group: its steps that failed, and unless it has completed, the others that began. */
  inside?: ObservedResult[];
}

export interface ObservedResult extends Omit<StepResult, 'status'> {
  status: StepResult['status'] | 'pending' | 'running';
  /** Of a loop: its latest round. */
  round?: number;
}

/** Why the planner is asked again. */
export type Trigger =
  | { why: 'step_failed' | 'check_failed'; error: RunError }
  | { why: 'steered' | 'changed'; message: string }
  | { why: 'step_ended'; step: string };

/** What a conversation is for. It opens the transcript, and decides the prompt and the tools on offer. */
export type Task = { goal: string | null; context: string | null } & (
  | {
      for: 'agent';
      step: Step & { type: 'agent' };
      scope: CallScope;
      /** The steps whose outputs it is shown. */
      deps: StepResult[];
      outline: { id: string; type: Step['type']; description?: string }[];
      /** It may flag an observation that contradicts the plan. */
      mayFlag: boolean;
      /** The globs of the run's protected files. */
      protect?: string[];
      /** Why the step's last try failed. */
      earlier?: RunError;
    }
  | {
      for: 'planner';
      /** The limits, and what is left of them. */
      budget: JsonObject;
      maxSteps?: number;
      accept: string[];
      /** Empty for the first plan. Completed and running steps are frozen, and stay referable. */
      steps: Observation[];
      triggers: Trigger[];
      /** What people have said so far: answers, comments on plans, steering. */
      guidance: string[];
      /** Of the plan in force. */
      rationale?: string | null;
    }
  | { for: 'watcher'; steps: Observation[]; fresh: string[] }
  | { for: 'answer'; steps: Observation[]; rationale?: string | null; changed?: string[] }
);

/** A tool call that a model asked for. */
export interface ToolUse {
  /** The call's id in the transcript. */
  id: string;
  tool: string;
  /** An object, by reference if it is large. */
  args: Output;
  /** Equal for the same tool with the same arguments. */
  fingerprint: string;
  /** It provably only reads, so it may run beside its neighbours. */
  reads: boolean;
  /** It is a known edit, which ends a handoff's planning. */
  edits: boolean;
  /** It is no call of a tool, but this question to the user. Their answer is its result. */
  question?: string;
  /** Its command, file or URL, on one short line. */
  about?: string;
}

type UseResult = ({ output: Output } | { error: RunError }) & {
  /** What really ran, where a person edited the call. */
  edited?: Json;
};

export type NamedResult = { id: string } & UseResult;

/** What the model has not been told yet. */
export type PendingInput =
  | { of: 'task'; task: Task }
  | { of: 'results'; results: NamedResult[] }
  | { of: 'failed_check'; error: RunError }
  | { of: 'answer' | 'plan_comment' | 'steering'; text: string };

/** Adds the pending input to the transcript, chooses the model and sizes the next request. Costs nothing. */
export interface QuoteCall {
  kind: 'quote';
  /** The transcript's newest entry in the store. */
  head: string | null;
  pending: PendingInput[];
  /** For the first request of the planner or an agent, which is told where it is. */
  opening?: Opening;
  /** With the one that is being prepared. Only the planner and agents are told. */
  turnsLeft?: number;
  tier: Tier;
  model?: string;
  phase?: HandoffPhase;
  /** Models that the run has failed over from. A tier's last model is used even so. */
  passed: string[];
  /** The user set a limit in dollars, so a model without a price is refused. */
  needsPrice: boolean;
  /** `refused`: the provider found the last request too long, so the next must be a summary. */
  overflowed?: 'refused' | 'summarised';
}

export interface Opening {
  /** The conversation's, under which what it was told is kept. */
  position: string;
}

export interface Quote {
  kind: 'quote';
  head: string;
  model: string;
  /** The step named the model, so it need not be in a tier. */
  named?: true;
  /** The model to fail over to. */
  fallback: string | null;
  /** All the tier's models that could serve the request, whether the run has failed over from them or not. */
  choices?: string[];
  /** `summary` shortens the conversation, and `side` is an outside agent's request for a title or the like. */
  task: 'turn' | 'summary' | 'side';
  /** Upper bounds. The run may lower `outputTokens` to fit its budget. */
  inputTokens: number;
  outputTokens: number;
  /** How far: so that other calls can be made beside this one, and so that it can be made at all. */
  floors?: { shared: number; alone: number };
  /** The most that a million tokens of this request can cost; null if nobody knows. */
  microUsdPerMtok: { input: number; output: number } | null;
  /** What this model cannot do and how Belay gets by, said once in a conversation. */
  downgrades?: string[];
  /** The request is an outside agent's, and waits under this name. */
  relay?: { conversation: string; ask: string };
}

/** One request to a model. Each attempt is a call of its own, with its own reservation. */
export interface ModelCall {
  kind: 'model';
  position: string;
  quote: Quote;
  phase?: HandoffPhase;
  /** From 0, on this model. */
  attempt: number;
}

/** Ten minutes, or as long as the whole reply takes at ten tokens a second. A server that falls silent is left sooner. */
export function replyTimeoutMs({ outputTokens }: Quote): number {
  return Math.max(600_000, outputTokens * 100);
}

/** Integers, so that sums are exact. */
export interface Spend {
  microUsd: number;
  tokens: number;
  modelCalls: number;
}

export interface Charge {
  tokens: number;
  microUsd: number | null;
}

/** What a reply asks for. */
export type Next =
  | { to: 'use_tools'; uses: ToolUse[] }
  /** It was summarised, has been told to correct itself, or went to an outside agent, which may make its `edits`. */
  | { to: 'go_on'; edits?: true }
  /** For an agent or a watcher, `flag` says what contradicts the plan. For the planner: the goal is reached. */
  | { to: 'finish'; output: Output; flag?: string }
  | { to: 'propose'; plan: CheckedPlan }
  | { to: 'keep_plan' }
  | { to: 'ask'; question: string }
  | { to: 'fail'; error: RunError };

export interface Replied {
  kind: 'replied';
  model: string;
  /** An `unknown` charge is the whole reservation, unconfirmed. */
  charge: Charge | 'unknown';
  head: string;
  next: Next;
}

export interface Unanswered {
  kind: 'unanswered';
  model: string;
  charge: Charge | 'none' | 'unknown';
  treatment: Treatment;
  message: string;
  /** Before a retry. */
  waitMs: number;
  /** It met a rate limit or a used-up quota, which lasts this long if the provider said so. */
  limit?: { resetsInMs: number | null };
  /** The model declined this conversation. */
  refused?: true;
  /** The config, or a default, has changed since the quote, and no longer has the model. */
  unlisted?: true;
  /** The outside agent no longer waits for a reply, or has been given the failure. */
  withdrawn?: true;
}
