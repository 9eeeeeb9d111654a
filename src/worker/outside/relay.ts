// An outside agent's request to a model. It is quoted, reserved and sent like one of Belay's own agent, to the step's
// model whichever one it names, and the reply goes back whole in the agent's own format.
import { randomUUID } from 'node:crypto';
import { writeJson } from '../../core/json-text.js';
import type { JsonObject } from '../../core/json.js';
import { routeOf } from '../../core/routing.js';
import { type ModelCall, NO_TURNS_LEFT, type Quote } from '../../core/run/agent/conversation.js';
import type { ListenCall } from '../../core/run/agent/listen-call.js';
import { CallFailure, type Sent } from '../../core/run/call.js';
import type { ModelInfo, ModelReply, ModelRequest } from '../../models/contract.js';
import { isEdit } from '../../models/edits.js';
import { GatewayError, upstreamError } from '../../models/gateway/errors.js';
import { isSideRequest } from '../../models/gateway/phase.js';
import { type Asked, countTokens, requestFor } from '../../models/gateway/wires.js';
import { routed } from '../../models/handoff.js';
import { callsOf } from '../../models/parts.js';
import { digest } from '../../platform/store/store.js';
import { replyFloors } from '../agent/reply-cap.js';
import { chooseModel, mostInputTokens } from '../agent/request.js';
import type { AgentDeps } from '../agent/roles/role.js';
import { append, load, type Memory } from '../agent/transcript.js';
import { type Exchange, reportedOf } from '../agent/turn.js';
import { bodyOf, wireOf } from './host-gateway.js';
import type { AgentRequest, Answer, Mailbox } from './mailbox.js';
import { mailboxOf } from './start.js';

interface ModelAsk {
  name: string;
  ask: AgentRequest & { for: 'model' };
  mailbox: Mailbox;
}

/** Undefined for a request that needs no model: it has been answered. */
export async function quoteAsk(
  deps: AgentDeps,
  call: Sent<ListenCall>,
  { name, ask, mailbox }: ModelAsk,
  memory: Memory,
): Promise<Omit<Quote, 'head'> | undefined> {
  const answer = async (reply: Answer): Promise<undefined> =>
    void (await mailbox.putAnswer(name, randomUUID(), reply));
  let asked: Asked;
  try {
    if (ask.route.endsWith('/count_tokens')) return await answer(json(200, countTokens(bodyOf(ask))));
    asked = wireOf(ask).read(bodyOf(ask));
  } catch (error) {
    if (!(error instanceof GatewayError)) throw error;
    return answer(json(error.status, wireOf(ask).errorBody(error)));
  }
  const task = isSideRequest(asked.request) ? 'side' : 'turn';
  if (task === 'turn' && call.turnsLeft === 0) throw new CallFailure('max_turns', NO_TURNS_LEFT);
  const tier = task === 'side' ? 'efficient' : call.tier;
  const { model, fallback, choices } = chooseModel(
    deps.models,
    { ...call, tier },
    asked.request.tools.length > 0,
  );
  const request = requestOf(deps, asked, model, task === 'turn' ? call.phase : undefined);
  // The provider's count of the last request stands for as much of this one as is the same.
  const { reported, outside } = memory;
  const counted =
    reported && outside?.counted === prefixOf(request, reported.messages) ? reported : undefined;
  const hasNewImage = request.messages
    .slice(counted?.messages)
    .some(
      (each) =>
        each.role === 'user' && Array.isArray(each.content) && each.content.some((part) => 'image' in part),
    );
  const inputTokens = mostInputTokens(request, model.name, hasNewImage ? undefined : counted);
  const { shared = Infinity, alone = Infinity } = replyFloors(model, 'agent') ?? {};
  const outputTokens = request.maxOutputTokens;
  return {
    kind: 'quote',
    model: model.name,
    named: call.model === undefined ? undefined : true,
    fallback,
    choices,
    task,
    inputTokens,
    outputTokens,
    floors: { shared: Math.min(shared, outputTokens), alone: Math.min(alone, outputTokens) },
    microUsdPerMtok: deps.models.worstPrice(model.name, inputTokens),
    relay: { conversation: call.conversation, ask: name },
  };
}

/** Undefined if the agent no longer waits for this reply, as after a long time at a gate. */
export async function relayExchange(
  deps: AgentDeps,
  call: Sent<ModelCall>,
  { conversation, ask: name }: NonNullable<Quote['relay']>,
): Promise<Exchange | undefined> {
  const { run, quote, position } = call;
  const mailbox = await mailboxOf(deps, run, conversation);
  const ask = mailbox.openAsks().includes(name) && mailbox.hostLives() ? await mailbox.ask(name) : undefined;
  if (ask?.for !== 'model') return undefined;
  const asked = wireOf(ask).read(bodyOf(ask));
  const answer = (reply: Answer): Promise<void> => mailbox.putAnswer(name, digest(position), reply);
  return {
    request: (model) => requestOf(deps, asked, model, quote.task === 'turn' ? call.phase : undefined),
    onProgress: () => mailbox.sign('attended'),
    async passOn(failure) {
      // Only the agent can shorten its conversation.
      if (failure.treatment !== 'compact') return false;
      await answer(json(400, wireOf(ask).errorBody(upstreamError(quote.model, failure))));
      return true;
    },
    async keep({ request, reply, model }) {
      const bucket = deps.store.run(run.id);
      const { memory } = await load(bucket, quote.head);
      const { outside } = memory;
      if (!outside) throw new Error(`The transcript ${quote.head} is not an outside agent's`);
      const task = quote.task === 'turn' ? 'turn' : 'side';
      const usage = reply.usage ?? {
        input: quote.inputTokens,
        output: quote.outputTokens,
        cacheRead: 0,
        cacheWrite: 0,
      };
      const charge = {
        tokens: usage.input + usage.output,
        microUsd: deps.models.microUsd(model.name, usage),
      };
      mailbox.tell({ type: 'paid', number: ++outside.paid, model: model.name, task, charge });
      await answer(asked.stream ? streamOf(asked, reply) : json(200, asked.whole(asked.model, reply)));
      if (task === 'turn') {
        memory.reported = reportedOf({ request, reply, model });
        Object.assign(outside, { counted: prefixOf(request, request.messages.length), starts: 0 });
      }
      const edits = callsOf(reply.message).some(({ name, args }) =>
        isEdit(name, args, deps.handoff.mutatingTools),
      );
      return {
        head: await append(bucket, { previous: quote.head, messages: [], memory }),
        next: { to: 'go_on', edits: edits || undefined },
      };
    },
  };
}

function requestOf(deps: AgentDeps, asked: Asked, model: ModelInfo, phase: ModelCall['phase']): ModelRequest {
  const wanted = requestFor(asked, model);
  const maxOutputTokens = Math.min(
    wanted.maxOutputTokens,
    model.replyTokens ?? model.maxOutputTokens ?? Infinity,
  );
  const request = { ...wanted, reasoning: model.reasoning ?? wanted.reasoning, maxOutputTokens };
  return phase ? routed(request, model.name, routeOf(phase), deps.handoff) : request;
}

function prefixOf({ messages, tools }: ModelRequest, count: number): string {
  return digest(JSON.stringify([tools, messages.slice(0, count)]));
}

function json(status: number, body: JsonObject): Answer {
  return { status, type: 'application/json', body: writeJson(body) };
}

/** Under the name that was asked for, since an agent may take up the name that it finds in a reply. */
function streamOf(asked: Asked, reply: ModelReply): Answer {
  const events: string[] = [];
  asked.events(asked.model, (text) => events.push(text)).finish(reply);
  return { status: 200, type: 'text/event-stream', body: events.join('') };
}
