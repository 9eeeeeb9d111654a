// Answers one request to a model, in whichever API it came.
import type { FastifyReply, FastifyRequest } from 'fastify';
import { routeOf, type Tier } from '../../core/routing.js';
import type { Delta, HandoffSettings, ModelInfo, Models } from '../../models/contract.js';
import { isFinal, sessionOf, speakerOf } from '../../models/gateway/conversation.js';
import type { DailyCaps } from '../../models/gateway/daily-cap.js';
import { GatewayError, upstreamError } from '../../models/gateway/errors.js';
import {
  confirm,
  type ConversationKey,
  type Latches,
  type Turn,
  unlatched,
} from '../../models/gateway/latches.js';
import { type Choice, choiceFor } from '../../models/gateway/model-names.js';
import { isSideRequest, phaseOfHistory, progressOf } from '../../models/gateway/phase.js';
import type { Line, Spend } from '../../models/gateway/spend.js';
import { askTier } from '../../models/gateway/upstream.js';
import { type Asked, type Events, requestFor } from '../../models/gateway/wires.js';
import { routed } from '../../models/handoff.js';
import { whileConnected } from '../app.js';
import { gatewayErrorOf } from './errors.js';

export interface Gateway {
  models: Models;
  modelNames: Record<string, Choice>;
  handoff: HandoffSettings;
  latches: Latches;
  spend: Spend;
  caps: DailyCaps;
}

/** It throws only while the client has been sent nothing. */
export async function answer(
  gateway: Gateway,
  asked: Asked,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<void> {
  const { models, handoff, latches, spend, caps } = gateway;
  const choice = choiceFor(asked.model, gateway.modelNames);
  const tiers = { capable: choicesOf(models, 'capable'), efficient: choicesOf(models, 'efficient') };
  const { name: token, usdPerDay } = request.caller;
  const capped = usdPerDay === undefined ? undefined : { name: token, usdPerDay };
  const session = sessionOf(request.headers, asked);
  const conversation = session === undefined ? undefined : { token, session };
  const signal = whileConnected(reply);

  const turn = choice === 'handoff' ? await beginTurn(gateway, conversation, asked, request) : undefined;
  const route = turn && turn.phase !== 'side' ? routeOf(turn.phase) : undefined;
  const choices = tiers[route?.tier ?? (choice === 'capable' ? 'capable' : 'efficient')];
  // A reply that has been paid for is delivered even if the store fails.
  const keep = async <T>(what: string, write: Promise<T> | undefined): Promise<T | undefined> =>
    write?.catch((err: unknown) => void request.log.error({ err }, `${what} was not recorded`));
  const lines: Line[] = [];
  const client = new Client(asked, reply);
  const confirmed = keep('a handoff', turn && confirm(turn)).then((settled) => {
    client.release((settled ?? turn)?.phase ?? 'fixed');
    return settled;
  });

  try {
    const { model, result } = await askTier(models, {
      choices: capped ? caps.priced(capped, choices) : choices,
      requestFor: (info) =>
        route ? routed(requestFor(asked, info), info.name, route, handoff) : requestFor(asked, info),
      reserve: capped && ((info, sent) => caps.reserve(capped, info, sent)),
      signal,
      onBilled: (line) => void lines.push(line),
      onDelta: asked.stream ? (name, delta) => client.add(name, delta) : undefined,
    }).finally(
      () => lines.length > 0 && keep('spend', spend.record({ token, session: session ?? null }, lines)),
    );
    const settled = await confirmed;
    client.label(model);
    if (!result.ok) throw upstreamError(model, result);
    await keep("a turn's end", settled?.end(true));
    if (conversation && isFinal(request.headers)) await keep('a release', latches.release(conversation));
    if (asked.stream) client.stream(model).finish(result);
    else void reply.send(asked.whole(model, result));
  } catch (error) {
    await keep("a turn's failure", (await confirmed)?.end(false));
    if (!client.events) throw error;
    client.events.fail(gatewayErrorOf(error, request));
  } finally {
    if (client.events) reply.raw.end();
  }
}

/** The response. Its stream sends the status, so it begins only once a model has said something and the phase is sure. */
class Client {
  events?: Events;
  private phase?: string;
  private readonly held: [string, Delta][] = [];

  constructor(
    private readonly asked: Asked,
    private readonly reply: FastifyReply,
  ) {}

  add(model: string, delta: Delta): void {
    if (this.phase === undefined) this.held.push([model, delta]);
    else this.stream(model).add(delta);
  }

  release(phase: string): void {
    this.phase = phase;
    for (const [model, delta] of this.held.splice(0)) this.add(model, delta);
  }

  label(model: string): void {
    if (this.events || this.phase === undefined) return;
    this.reply.raw.setHeader('x-belay-model', headerText(model)).setHeader('x-belay-phase', this.phase);
  }

  stream(model: string): Events {
    if (this.events) return this.events;
    this.label(model);
    const { raw } = this.reply.hijack();
    raw.writeHead(200, { 'content-type': 'text/event-stream', 'x-accel-buffering': 'no' });
    return (this.events = this.asked.events(model, (text) => void raw.write(text)));
  }
}

function choicesOf(models: Models, tier: Tier): [ModelInfo, ...ModelInfo[]] {
  const [first, ...fallbacks] = models.tier(tier);
  if (first) return [first, ...fallbacks];
  const advice = "Set a provider's key where the service starts, or list models in belay.yaml.";
  throw new GatewayError(503, `Belay has no ${tier} model. ${advice}`, { code: 'no_model' });
}

async function beginTurn(
  { latches, handoff: { mutatingTools, note } }: Gateway,
  conversation: ConversationKey | undefined,
  asked: Asked,
  { headers }: FastifyRequest,
): Promise<Turn> {
  const { messages } = asked.request;
  if (isSideRequest(asked.request)) return unlatched('side');
  if (!conversation) return unlatched(phaseOfHistory(messages, mutatingTools));
  const turn = await latches.begin(
    conversation,
    speakerOf(headers, asked),
    progressOf(messages, mutatingTools),
  );
  // With no note, the model is sent the same whoever takes the handoff, so the call need not wait for the store.
  return note === undefined ? turn : confirm(turn);
}

/** A model's name is any text, and a header holds only printable ASCII. */
function headerText(text: string): string {
  return text.replace(/[^!-$&-~]+/g, (run) =>
    Buffer.from(run).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );
}
