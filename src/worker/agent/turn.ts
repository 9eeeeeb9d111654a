// One turn of a conversation on a worker: `prepareTurn` builds the request and says what it may cost,
// the run reserves that, and `takeTurn` sends it and stores the reply.
import { TIERS } from '../../core/routing.js';
import {
  type ModelCall,
  type Quote,
  type QuoteCall,
  type Replied,
  replyTimeoutMs,
  type Unanswered,
} from '../../core/run/agent/conversation.js';
import type { Sent } from '../../core/run/call.js';
import { modelResultSchema } from '../../core/run/stored-conversation.js';
import type { ModelFailure, ModelInfo, ModelReply, ModelRequest, TokenUsage } from '../../models/contract.js';
import { answerOf, reasoningOf } from '../../models/parts.js';
import { requestBytes } from '../../models/request-size.js';
import { refusalOf } from '../../models/send.js';
import { keepUntilStored } from '../../platform/journal/keep.js';
import { digest } from '../../platform/store/store.js';
import { Excerpts } from './excerpt.js';
import { messagesFor } from './pending-input.js';
import { replyFloors } from './reply-cap.js';
import { readReply } from './reply.js';
import {
  chooseModel,
  mostInputTokens,
  offersReadOutput,
  roomBytes,
  SHOWN_SHARE,
  turnRequest,
} from './request.js';
import { ROLES } from './roles/index.js';
import { turnsWarning } from './roles/limits.js';
import type { AgentDeps } from './roles/role.js';
import { canSummarise, restart, summaryRequest } from './summary.js';
import { append, load, type Memory, type Transcript } from './transcript.js';
import { trimmed } from './trim.js';

/** Adds the pending input to the transcript, chooses the model, and says the most that the request can cost. */
export async function prepareTurn(deps: AgentDeps, call: Sent<QuoteCall>): Promise<Quote> {
  const bucket = deps.store.run(call.run.id);
  const earlier = call.head === null ? undefined : await load(bucket, call.head);
  const task = call.pending.find((item) => item.of === 'task')?.task;
  const needsTools = earlier
    ? earlier.frame.for === 'agent' && earlier.frame.tools.length > 0
    : task?.for === 'agent' && task.step.tools?.length !== 0;
  const { model, fallback, choices, passedOver } = chooseModel(deps.models, call, needsTools);
  const room = roomBytes(model, earlier?.memory.reported);
  const canFetch = earlier ? offersReadOutput(earlier) : task?.for !== 'answer';
  const excerpts = new Excerpts(bucket, SHOWN_SHARE * room, canFetch);

  let transcript: Transcript;
  if (earlier) transcript = earlier;
  else if (task) {
    const tools = await deps.toolsOf(call.run);
    const { run, opening, turnsLeft: turns } = call;
    const briefing = opening && (await deps.briefingFor(run, opening));
    const context = { bucket, tools, toolsAreChosen: Boolean(run.tools), model, excerpts, briefing, turns };
    const { frame, firstMessage } = await ROLES[task.for].open(task, context);
    const memory = { corrections: 0, repeats: {}, answered: [], downgrades: [] };
    transcript = { frame, messages: [{ role: 'user', content: firstMessage }], memory };
  } else throw new Error('A conversation begins with its task');
  const stored = earlier?.messages.length ?? 0;
  const { frame, messages, memory } = transcript;
  messages.push(...(await messagesFor(call.pending, transcript, excerpts)));
  await excerpts.store();
  if (excerpts.clipped) memory.clipped = true;
  if (call.phase === 'handoff' && deps.handoff.note !== undefined && !memory.noted) {
    messages.push({ role: 'user', content: deps.handoff.note });
    memory.noted = true;
  }

  messages.push(...turnsWarning(transcript, call.turnsLeft));

  // A cap that has risen may be what no longer fits.
  if (call.overflowed === 'refused') delete memory.cutAt;

  const route = { phase: call.phase, handoff: deps.handoff };
  const untrimmed = turnRequest(transcript, model, route);
  const isFull = requestBytes(untrimmed) > room;
  // After a provider's refusal there is one more try, which a summary is surer to pass.
  const shorter =
    isFull && !call.overflowed && !deps.forV1 ? await trimmed(bucket, transcript, room) : undefined;
  const turn = shorter ? turnRequest(shorter, model, route) : untrimmed;
  const tooLong = call.overflowed === 'refused' || (isFull && !shorter);
  const summarises = tooLong && canSummarise(transcript);
  const request = summarises ? summaryRequest(transcript, model) : turn;
  const inputTokens = mostInputTokens(
    request,
    model.name,
    summarises || shorter ? undefined : memory.reported,
  );

  const inText =
    frame.for === 'planner' && model.toolCalling === false
      ? [`${model.name} cannot call tools, so it plans in JSON text.`]
      : [];
  const downgrades = [...passedOver, ...inText, ...deps.models.downgrades(model.name, request)].filter(
    (line) => !memory.downgrades.includes(line),
  );
  memory.downgrades.push(...downgrades);
  const link = {
    previous: call.head,
    frame: earlier ? undefined : frame,
    messages: messages.slice(stored),
    memory,
  };
  let head = await append(bucket, link);
  if (shorter) {
    const repeated = messages.length - 1;
    head = await append(bucket, {
      previous: head,
      ...shorter,
      repeated,
      memory: { ...memory, reported: shorter.memory.reported },
    });
  }
  return {
    kind: 'quote',
    head,
    model: model.name,
    named: call.model === undefined ? undefined : true,
    fallback,
    choices,
    task: summarises ? 'summary' : 'turn',
    inputTokens,
    outputTokens: request.maxOutputTokens,
    floors: summarises
      ? replyFloors(model, 'summary', memory.summaryCutAt)
      : replyFloors(model, frame.for, memory.cutAt),
    microUsdPerMtok: deps.models.worstPrice(model.name, inputTokens),
    downgrades,
  };
}

interface Exchanged {
  request: ModelRequest;
  reply: ModelReply;
  model: ModelInfo;
}

/** Where a request comes from, and what becomes of its reply. */
export interface Exchange {
  request(model: ModelInfo): ModelRequest;
  /** Safe to repeat. */
  keep(exchanged: Exchanged): Promise<Pick<Replied, 'head' | 'next'>>;
  onProgress?: () => void;
  /** True if the failure has gone to whoever asked, so that the run need not act on it. */
  passOn?(failure: ModelFailure): Promise<boolean>;
}

/** One paid request, at most once: an attempt that finds it begun and unanswered reports it lost. */
export async function takeTurn(
  deps: AgentDeps,
  call: Sent<ModelCall>,
  stop: AbortSignal,
  open: () => Promise<Exchange | undefined> = () => ownExchange(deps, call),
): Promise<Replied | Unanswered> {
  const { run, position: by, quote } = call;
  const exchange = await open();
  const failed = (failure: Omit<ModelFailure, 'ok'>): Unanswered => ({
    kind: 'unanswered',
    model: quote.model,
    charge: failure.mayBeBilled ? chargeOf(deps, quote.model, failure.refusal?.usage) : 'none',
    treatment: failure.treatment,
    message: failure.message,
    waitMs: deps.models.backoffMs(call.attempt, { ok: false, ...failure }),
    limit: failure.limited && { resetsInMs: failure.retryAfterMs ?? null },
    refused: failure.refusal && true,
  });

  async function act(stopped: AbortSignal): Promise<Replied | Unanswered | 'unstarted'> {
    if (stopped.aborted) return 'unstarted';
    const model = quote.named
      ? deps.models.named(quote.model)
      : TIERS.flatMap((tier) => deps.models.tier(tier)).find(({ name }) => name === quote.model);
    if (!model) {
      const message = "it is not in this worker's config";
      return { ...failed({ treatment: 'failover', mayBeBilled: false, message }), unlisted: true };
    }
    if (!exchange) {
      const message = 'the agent no longer waits for it';
      return { ...failed({ treatment: 'retry', mayBeBilled: false, message }), withdrawn: true };
    }
    const request = { ...exchange.request(model), maxOutputTokens: quote.outputTokens };
    const reply = await deps.models.send(model.name, request, {
      signal: AbortSignal.any([stopped, AbortSignal.timeout(replyTimeoutMs(quote))]),
      onDelta: exchange.onProgress,
    });
    if (!reply.ok) return { ...failed(reply), withdrawn: (await exchange.passOn?.(reply)) || undefined };
    if (reply.finish === 'filtered' && quote.fallback !== null) return failed(refusalOf(reply));
    const kept = await keepUntilStored(() => exchange.keep({ request, reply, model }));
    return { kind: 'replied', model: model.name, charge: chargeOf(deps, model.name, reply.usage), ...kept };
  }

  const entry = modelCallKey(call);
  const { result } = await deps.journal.runOrJoin(run.id, entry, {
    by,
    schema: modelResultSchema,
    timeoutMs: replyTimeoutMs(quote),
    stop,
    detached: false,
    act,
  });
  if (typeof result !== 'string') return result;
  const message = result === 'lost' ? 'the reply was lost when a worker stopped' : 'the call was cancelled';
  return failed({ treatment: 'retry', mayBeBilled: result === 'lost', message, retryAfterMs: 0 });
}

async function ownExchange(deps: AgentDeps, call: Sent<ModelCall>): Promise<Exchange> {
  const transcript = await load(deps.store.run(call.run.id), call.quote.head);
  return {
    request: (model) =>
      call.quote.task === 'summary'
        ? summaryRequest(transcript, model)
        : turnRequest(transcript, model, { phase: call.phase, handoff: deps.handoff }),
    keep: (exchanged) => storeReply(deps, call, exchanged),
  };
}

/** Safe to repeat: each go works on a fresh copy of the transcript, and stores under the hash of the content. */
async function storeReply(
  deps: AgentDeps,
  call: Sent<ModelCall>,
  { request, reply, model }: Exchanged,
): Promise<Pick<Replied, 'head' | 'next'>> {
  const { run, quote } = call;
  const bucket = deps.store.run(run.id);
  const transcript = await load(bucket, quote.head);
  const isCut = reply.finish === 'length';
  const mark = quote.task === 'summary' ? 'summaryCutAt' : 'cutAt';
  if (isCut) transcript.memory[mark] = Math.max(transcript.memory[mark] ?? 0, quote.outputTokens);
  if (quote.task === 'summary') {
    const text = answerOf(reply.message).trim();
    const summary = isCut && text !== '' ? `${text}\n[The summary was cut off here.]` : text;
    const head = await restart(bucket, quote.head, transcript, { summary, model, forV1: deps.forV1 });
    return { head, next: { to: 'go_on' } };
  }
  transcript.memory.reported = reportedOf({ request, reply, model });
  return readReply(deps, call, { transcript, reply, model });
}

/** The provider's count of a request, for sizing the next. */
export function reportedOf({ request, reply: { usage, message }, model }: Exchanged): Memory['reported'] {
  if (!usage) return undefined;
  // Reasoning that is sent back counts as input, though its text may be hidden.
  const tokens = usage.input + (reasoningOf(message).length > 0 ? usage.output : 0);
  const { messages, tools } = request;
  return {
    model: model.name,
    tokens,
    messages: messages.length,
    bytes: requestBytes(request),
    tools: tools.length,
  };
}

function chargeOf({ models }: AgentDeps, model: string, usage?: TokenUsage | null): Replied['charge'] {
  return usage ? { tokens: usage.input + usage.output, microUsd: models.microUsd(model, usage) } : 'unknown';
}

/** Names a model call in the journal. Stored runs find their replies by this, so it can never change. */
export function modelCallKey({ run, position }: Sent<ModelCall>): string {
  return digest(JSON.stringify([run.id, position]));
}
