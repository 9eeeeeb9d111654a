// Converts what Belay 0.1.0 wrote. docs/upgrades.md lists the few fields by which the core goes on from it.
import type { Conversation, PendingInput, QuoteCall, Task } from '../agent/conversation.js';
import {
  type Call,
  type CallKind,
  type CallRequest,
  type JudgeCall,
  type RunContext,
  type Sent,
  STATE_VERSION,
  type ToolCall,
} from '../call.js';
import { interrupt } from '../redo/interrupted.js';
import type { Gate } from '../gate-state.js';
import { nodeOf, type RunState, stepOf } from '../state.js';
import type { StepState, Undo } from '../step-state.js';
import { undoCall, workCall } from '../steps/calls.js';
import { listedSteps } from '../steps/graph.js';
import { setAside } from '../steps/items.js';
import { kindOf } from '../steps/kinds.js';

type InputV1 = Exclude<PendingInput, { of: 'task' }> | { of: 'brief'; brief: Task };
type ToolCallV1 = Omit<ToolCall, 'folder'>;

type RequestV1 =
  | CallRequest<Exclude<CallKind, 'tool' | 'quote' | 'judge'>>
  | ToolCallV1
  | (Omit<QuoteCall, 'pending'> & { news: InputV1[] })
  | (Omit<JudgeCall, 'call'> & { call?: ToolCallV1 });

type CallV1 = Omit<Call, 'owner' | 'request'> & {
  owner:
    | Exclude<Call['owner'], { of: 'conversation' | 'undo' }>
    | { of: 'undo'; step: string }
    | { of: 'talk'; talk: string; step: string | null; use?: string };
  request: RequestV1;
};

/** `unsettled` and `unsettledUndo` are the positions of interrupted calls. */
type StepV1 = StepState & { unsettled?: string; unsettledUndo?: string; undoable?: true };

export type SentV1 = RequestV1 & { run: RunContext; stop?: true };

export interface StateV1 extends Omit<
  RunState,
  | 'version'
  | 'due'
  | 'writeLock'
  | 'calls'
  | 'conversations'
  | 'gates'
  | 'epoch'
  | 'undos'
  | 'counts'
  | 'steps'
> {
  version: 1;
  counts: Omit<RunState['counts'], 'undos'>;
  steps: Record<string, StepV1>;
  undoStack: string[];
  undoFailures: string[];
  due: { now: string[]; slot: string[]; turn: string[] };
  turn: string | null;
  calls: Record<string, CallV1>;
  talks: Record<string, Omit<Conversation, 'pending'> & { news: InputV1[] }>;
  gates: Record<string, Omit<Gate, 'target'> & { stake: Gate['target'] }>;
}

/** The same run, in today's state. Each call keeps its position and its values, and so finds its journal entries. */
export function migrate(state: RunState | StateV1): RunState {
  if (state.version === STATE_VERSION) return state;
  const {
    due: { turn: waiting, ...due },
    turn,
    calls,
    talks,
    gates,
    steps,
    undoStack,
    undoFailures,
    ...same
  } = state;
  const migrated: RunState = {
    ...same,
    // All that 0.1.0 finished counts as done in the first epoch, and all that it undid as undone since.
    epoch: 1,
    counts: { ...state.counts, undos: 0 },
    undos: [],
    steps: mapValues(steps, ({ unsettled, unsettledUndo, undoable, ...step }) => step),
    version: STATE_VERSION,
    due: { ...due, writeLock: waiting },
    writeLock: turn,
    // Also for calls yet to come: after a reset, these may be calls that 0.1.0 has already made.
    countedPositions: true,
    calls: {},
    conversations: mapValues(talks, ({ news, ...rest }) => ({ ...rest, pending: news.map(migrateInput) })),
    gates: mapValues(gates, ({ stake, ...rest }) => ({ ...rest, target: stake })),
  };
  migrateUndos(migrated, state);
  migrated.calls = mapValues(calls, (call) => migrateCall(call, migrated));
  migrateSteps(migrated, state);
  return migrated;
}

/** 0.1.0 kept no values for an undo, so each gets those that stand now, with which 0.1.0 would have run it. */
function migrateUndos(state: RunState, { steps, calls, undoStack, undoFailures, result }: StateV1): void {
  if (result?.stopReason === 'completed') return;
  const begun = new Map(
    Object.values(calls).flatMap(({ request }) =>
      request.kind === 'tool' && request.role === 'undo' && request.step !== null
        ? [[request.step, request.resumes ?? request.position] as const]
        : [],
    ),
  );
  for (const id of new Set([...undoStack, ...begun.keys(), ...undoFailures.toReversed()])) {
    const part = stepOf(state, id);
    const { def } = nodeOf(state, part.node);
    const resumes = begun.get(id) ?? steps[id]?.unsettledUndo;
    const hasFailed = undoFailures.includes(id);
    const undo: Undo = {
      id: ++state.counts.undos,
      step: id,
      node: def.id,
      call: asV1(undoCall(state, part, def.undo ?? '')),
      triedIn: state.closing && (hasFailed || begun.has(id)) ? state.epoch : undefined,
      resumes,
      failed: (hasFailed && resumes === undefined) || undefined,
    };
    state.undos.push(undo);
    if (part.work) part.work.undo = undo.id;
    if (resumes !== undefined && stepOf(state, def.id).status === 'running') part.settling = true;
  }
}

function migrateSteps(state: RunState, { steps }: StateV1): void {
  const unlisted = new Map<string, StepState[]>();
  const listed = new Set(listedSteps(state));
  for (const part of Object.values(state.steps)) {
    const { def } = nodeOf(state, part.node);
    const { work } = kindOf(def);
    const resumes = steps[part.id]?.unsettled;
    if (resumes !== undefined && work.by === 'call')
      interrupt(state, part, asV1({ ...workCall(state, part, work.action), resumes }));
    if (part.undone) stepOf(state, def.id).undoneIn = state.epoch;
    if (part.id.includes('@')) part.aside = true;
    if (part.item && part.node === def.id && !listed.has(part))
      unlisted.set(def.id, [...(unlisted.get(def.id) ?? []), part]);
  }
  for (const [id, parts] of unlisted) stepOf(state, id).former = setAside(state, parts);
}

/** An activity's input. One that an execution of 0.1.0 scheduled may reach a worker until that hands over. */
export function migrateSent<K extends CallKind>(
  kind: K,
  sent: Sent<CallRequest<K>> | SentV1,
): Sent<CallRequest<K>> {
  if ('version' in sent) return sent;
  const { run, stop } = sent;
  const migrated: Sent = { ...migrateRequest(sent, run.workspace), version: STATE_VERSION, run, stop };
  if (isOfKind(migrated, kind)) return migrated;
  throw new Error(`The activity ${kind} was sent a call of kind ${migrated.kind}`);
}

function isOfKind<K extends CallKind>(sent: Sent, kind: K): sent is Sent & Sent<CallRequest<K>> {
  return sent.kind === kind;
}

function migrateCall({ owner, request, ...same }: CallV1, state: RunState): Call {
  const undo =
    request.kind === 'tool' &&
    request.role === 'undo' &&
    state.undos.findLast(({ step }) => step === request.step);
  return {
    ...same,
    owner: undo ? { of: 'undo', step: undo.step, undo: undo.id } : migrateOwner(owner),
    request: migrateRequest(request, state.spec.workspace),
  };
}

function migrateOwner(owner: CallV1['owner']): Call['owner'] {
  if (owner.of === 'undo') throw new Error(`The undo of ${owner.step} has no record`);
  return owner.of === 'talk'
    ? { of: 'conversation', conversation: owner.talk, step: owner.step, use: owner.use }
    : owner;
}

function migrateRequest(request: RequestV1, folder: string): CallRequest {
  switch (request.kind) {
    case 'tool':
      return migrateToolCall(request, folder);
    case 'judge':
      return { ...request, call: request.call && migrateToolCall(request.call, folder) };
    case 'quote': {
      const { news, ...same } = request;
      return { ...same, pending: news.map(migrateInput) };
    }
    default:
      return request;
  }
}

function migrateToolCall(call: ToolCallV1, folder: string): ToolCall {
  return asV1({ ...call, folder });
}

/** Its key and its approvals are made from its values, so it goes on reading them as 0.1.0 did. */
function asV1<C extends Pick<ToolCall, 'scope'>>(call: C): C {
  return { ...call, scope: { ...call.scope, lossy: true } };
}

function migrateInput(input: InputV1): PendingInput {
  return input.of === 'brief' ? { of: 'task', task: input.brief } : input;
}

function mapValues<A, B>(record: Record<string, A>, convert: (value: A) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, convert(value)]));
}
