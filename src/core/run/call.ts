import type { Json, JsonObject } from '../json.js';
import type { CheckedPlan } from '../plan/checked.js';
import type { BashStep, Budget, Effect, Plan, Problem } from '../plan/schema.js';
import type { Check, ErrorType, GateKind, Output, PlanView, RunError } from '../view/schema.js';
import type {
  ModelCall,
  NamedResult,
  Quote,
  QuoteCall,
  Replied,
  Spend,
  Unanswered,
} from './agent/conversation.js';
import type { Heard, ListenCall } from './agent/listen-call.js';
import type { FilesCall, FilesOutcome, RunFiles, StepCopy, Traces } from './files/contract.js';
import type { ComposeCall, PrepareCall, Prepared } from './pure-calls.js';
import type { CallScope } from './scope.js';

/** Of the run's state and of the calls that it sends. `v1/migrate.ts` converts the version before. */
export const STATE_VERSION = 2;

/** What every call knows of its run. */
export interface RunContext {
  id: string;
  /** The folder that the run was started on, which a worker's config must list. A call works in its own `folder`. */
  workspace: string;
  /** Where that folder was at first, if it has moved. Keys are made from this. */
  movedFrom?: string;
  /** The tools that the run may use; null for all. */
  tools: string[] | null;
  /** The store's record of the permissions and tools with which the run started. */
  grant: string;
  files?: RunFiles;
  remembered?: Remembered;
  /** Its plan may name `{{run.dir}}`. */
  scratchDir?: true;
}

/** What needs no second approval in a run. */
export interface Remembered {
  /** Each names a call with its rights. */
  calls: string[];
  hosts: string[];
}

export type CommandAction = Pick<
  BashStep,
  'type' | 'command' | 'stdin' | 'env' | 'secrets' | 'cwd' | 'network' | 'sandbox'
> & {
  /** The `bash` tool's own arguments. `timeout` is in seconds. */
  timeout?: number;
  background?: boolean;
};
export type Action =
  | CommandAction
  | { type: 'tool'; tool: string; args: JsonObject; secrets?: string[] }
  /** Arguments from a model's turn or a person's edit. Nothing in them is a reference. */
  | { type: 'use'; tool: string; args: Output };

/** Runs a command or a tool. */
export interface ToolCall {
  kind: 'tool';
  /** Where the call stands in its run: step, try and role. The call's key is made from it. */
  position: string;
  /** The position of an earlier try that was interrupted. This call takes over its key, and its doubt. */
  resumes?: string;
  /** It begins no new attempt, and only finds out what became of those under `resumes`. */
  resolveOnly?: true;
  /** The step whose logs show the call. */
  step: string | null;
  role: 'work' | 'check' | 'undo' | 'agent';
  /** Where it works, or seems to if it is in a copy: its paths start here, and the sandbox lets it write here. */
  folder: string;
  copy?: StepCopy;
  /** The position of its conversation. Commands of one session share a /tmp, and reach its background processes. */
  session?: string;
  /** The outside agent that it starts, or whose call it only judges. */
  agent?: string;
  /** It provably only reads, so it need not wait for a copy to be made. */
  reads?: true;
  action: Action;
  scope: CallScope;
  author: 'person' | 'model';
  timeoutMs: number;
  effect?: Effect;
  probe?: string;
  probeOutput?: boolean;
  /** The position of its conversation, if that has `read_file`: it may then overwrite only what it has seen. */
  reader?: string;
  /** The journal entry that this call reverses. */
  undoes?: string;
  /** The interrupted journal entry that a person has allowed to be repeated. */
  cleared?: string;
  /** Every mutation is refused. */
  readonly?: true;
  /** A sandboxed command may run unasked, and its writes are thrown away. Any other call is `readonly`. */
  scratch?: true;
  /** The tokens of the questions that a person has answered with yes: for the call, and for its probe. */
  approved?: string[];
  /** The checks of a command's step, as written. A gate shows them with the command, and its approval covers them. */
  checks?: string[];
}

/** Plans by rules, or answers `ready` if a model is configured to do it. Pure. */
export interface PlanCall {
  kind: 'plan';
  goal: string;
  maxSteps: number | undefined;
}

/** Validates the edit that came with a decision. */
export interface JudgeCall {
  kind: 'judge';
  gate: GateKind;
  edit: Json;
  /** The call that waits behind a tool gate. */
  call?: ToolCall;
  /** What an approval asks for, which the edit answers. */
  fields?: Plan['inputs'];
  /** What a doubt is about, if not a call; or else the call's entry, on which the answer is noted. */
  about?: 'undo' | 'output' | 'repeat';
  entry?: string;
  /** What binds the edit of a plan. It may refer to the `frozen` steps without listing them. */
  bounds?: { frozen: string[]; maxSteps?: number } & Pick<Plan, FixedAtStart>;
}

type FixedAtStart = 'budget' | 'inputs' | 'snapshots' | 'isolate' | 'apply' | 'concurrency';

/** Each kind of call, with what it is asked and what it can answer besides `Failed`. Its activity is named after it. */
interface CallKinds {
  prepare: { request: PrepareCall; outcome: Prepared };
  compose: { request: ComposeCall; outcome: Done };
  tool: { request: ToolCall; outcome: (Done | Doubt | Asks) & { traces?: Traces } };
  files: { request: FilesCall; outcome: FilesOutcome };
  plan: { request: PlanCall; outcome: Planned | { kind: 'ready' } };
  quote: { request: QuoteCall; outcome: Quote };
  listen: { request: ListenCall; outcome: Heard };
  model: { request: ModelCall; outcome: Replied | Unanswered };
  judge: { request: JudgeCall; outcome: Judged };
}

export type CallKind = keyof CallKinds;
export type CallRequest<K extends CallKind = CallKind> = CallKinds[K]['request'] & { kind: K };
export type Outcome<K extends CallKind = CallKind> = CallKinds[K]['outcome'] | Failed;

/** What an activity receives. With `stop` it starts nothing: it ends the call and reports how far it got. */
export type Sent<R extends CallRequest = CallRequest> = R & {
  /** That of the run's state. */
  version: typeof STATE_VERSION;
  run: RunContext;
  stop?: true;
  outlook?: Outlook;
};

/** What a conversation will ask next. `quote` lacks the reply and the results that are still to come. */
export type Outlook =
  | { after: 'reply'; quote: QuoteCall; read: ToolCall; position: string; calls: number }
  /** The call is the last that the conversation waits for. */
  | { after: 'result'; quote: QuoteCall; earlier: NamedResult[]; id: string; edited?: Json };

type StepOwner = { of: 'step'; step: string };
type ConversationOwner = { of: 'conversation'; conversation: string; step: string | null };

/** Who makes each kind of call, and is told of its end. */
export interface Owners {
  prepare: StepOwner;
  compose: StepOwner | { of: 'output' };
  tool:
    | StepOwner
    | { of: 'interrupted'; step: string }
    | { of: 'undo'; step: string; undo: number }
    | (ConversationOwner & { use: string })
    | { of: 'verification' };
  files:
    | StepOwner
    | { of: 'verification' }
    | { of: 'files' }
    /** `output` is the run's, once its changes are dealt with. `by` approved them. */
    | { of: 'delivery'; output: Output | null; by?: string | null };
  plan: { of: 'planner' };
  quote: ConversationOwner;
  listen: ConversationOwner;
  model: ConversationOwner;
  judge: { of: 'gate'; gate: string };
}

/** A call as the run keeps it, from when it is queued until it has ended. */
export interface Call<K extends CallKind = CallKind> {
  id: string;
  owner: Owners[K];
  /** Shown on the activity in Temporal's Web UI. */
  label: string;
  request: CallRequest<K>;
  status: 'queued' | 'flying' | 'gated' | 'sleeping';
  /** What the ledger holds for a model call. */
  reserved?: Spend;
  /** An activity has been given this call, so it may have begun. */
  sent?: true;
  /** A batch left it unanswered, so it needs an activity of its own. */
  alone?: true;
  /** The arguments that a person put in place of the call's own. */
  edited?: Json;
  /** The call is being ended, for this reason. `sent` once an activity has been told so. */
  stop?: { error: RunError; sent: boolean };
}

export interface Failed {
  kind: 'failed';
  error: RunError;
  /** A `once` call was cut short, so its effect may or may not have happened. */
  unsettled?: true;
  /** The answer to `resolveOnly`: no effect of the call stands. */
  absent?: true;
  check?: Check;
  traces?: Traces;
}

export const ABSENT: Failed = {
  kind: 'failed',
  absent: true,
  error: { type: 'cancelled', message: 'The interrupted call had no effect.' },
};

export interface Done {
  kind: 'done';
  output: Output;
  /** Set by calls that went through the journal. */
  journal?: { entry: string; effect: Effect };
  check?: Check;
}

export interface Doubt {
  kind: 'doubt';
  /** Empty if the call's values can no longer be filled in, so that its entries cannot be found. */
  entry: string;
  message: string;
  subject: JsonObject;
}

/** The permission policy wants a person's word. Nothing has run. */
export interface Asks {
  kind: 'asks';
  /** Names exactly what was shown, so that an approval releases nothing else. */
  token: string;
  message: string;
  subject: JsonObject;
  /** The tokens of the checks that the subject shows. */
  checks?: string[];
  /** What remembering the answer would add, if it may: this call and then its checks, or only hosts. */
  memory?: Remembered;
  /** `memory` in words, and the setting that would allow the call for good. */
  remembers?: string;
  rule?: string;
}

export interface Planned {
  kind: 'planned';
  plan: CheckedPlan;
  author: PlanView['author'];
}

export type Edit =
  | { of: 'plan'; plan: CheckedPlan }
  | { of: 'tool'; action: Action; token: string }
  | { of: 'budget'; budget: Budget }
  | { of: 'approval'; answers: JsonObject }
  | { of: 'stale'; outcome: 'rerun' | 'keep' }
  | { of: 'doubt'; outcome: 'happened' | 'retry' | 'keep'; output: Output };

export type Judged = { kind: 'valid'; edit: Edit } | { kind: 'invalid'; errors: Problem[] };

/** The activity itself was cancelled, or failed for good. */
export interface Broken {
  kind: 'broken';
  error: RunError;
}

export function isCall<K extends CallKind>(call: Call, kind: K): call is Call & Call<K> {
  return call.request.kind === kind;
}

export function ownerStep({ owner }: Call): string | null {
  return 'step' in owner ? owner.step : null;
}

/** An expected failure of a call: it fails the step with this type and message, and is not a fault of Belay. */
export class CallFailure extends Error {
  constructor(
    readonly type: ErrorType,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
    this.name = 'CallFailure';
  }
}
