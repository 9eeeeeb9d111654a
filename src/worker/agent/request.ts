import { type HandoffPhase, routeOf } from '../../core/routing.js';
import type { QuoteCall } from '../../core/run/agent/conversation.js';
import { CallFailure } from '../../core/run/call.js';
import type { HandoffSettings, ModelInfo, ModelRequest, Models } from '../../models/contract.js';
import { routed } from '../../models/handoff.js';
import { bytesOf, requestBytes, USUAL_TOKENS_PER_BYTE, worstInputTokens } from '../../models/request-size.js';
import { READ_OUTPUT } from './read-output.js';
import { replySettings } from './reply-cap.js';
import type { Memory, Transcript } from './transcript.js';

const USABLE_WINDOW = 0.85;
/** Of a model's window, what the outputs shown in one turn may take. */
export const SHOWN_SHARE = 0.35;

export function turnRequest(
  transcript: Transcript,
  model: ModelInfo,
  { phase, handoff }: { phase?: HandoffPhase; handoff: HandoffSettings },
): ModelRequest {
  const { frame, messages, memory } = transcript;
  const reads = offersReadOutput(transcript) ? [READ_OUTPUT] : [];
  const tools = model.toolCalling === false ? [] : [...frame.tools, ...frame.words, ...reads];
  const request: ModelRequest = {
    messages: [{ role: 'system', text: frame.system }, ...messages],
    tools: tools.map(({ name, description, inputSchema }) => ({ name, description, inputSchema })),
    ...replySettings(model, frame.for, memory.cutAt),
    // Beside tools a schema would keep many models from calling them. The reply is checked either way.
    outputSchema: tools.length === 0 ? frame.outputSchema : undefined,
  };
  // The note is in the transcript, where it stays.
  return phase ? routed(request, model.name, routeOf(phase), { ...handoff, note: undefined }) : request;
}

/**
 * The answer is the same on every turn, because a tool added later would empty the provider's cache. Any
 * tool may give a long output; with no tools, only the first message can hold one.
 */
export function offersReadOutput({ frame, memory }: Transcript): boolean {
  if (frame.tools.length > 0) return frame.tools.every(({ name }) => name !== READ_OUTPUT.name);
  return memory.clipped === true && (frame.for === 'agent' || frame.words.length > 0);
}

/** What the provider has already counted is taken at its word. */
export function mostInputTokens(request: ModelRequest, model: string, reported: Memory['reported']): number {
  if (reported?.model !== model || reported.tools !== request.tools.length)
    return worstInputTokens(request, model);
  const added = bytesOf(request.messages.slice(reported.messages));
  return reported.tokens + Math.max(added, requestBytes(request) - reported.bytes);
}

/** About how many bytes of request fit the model's window beside its reply. An estimate, not a bound. */
export function roomBytes(model: ModelInfo, reported: Memory['reported']): number {
  const seen = reported?.model === model.name ? reported.tokens / reported.bytes : 0;
  const tokensPerByte = Math.min(1, Math.max(USUAL_TOKENS_PER_BYTE, seen));
  const tokens =
    (model.contextTokens ?? Infinity) * USABLE_WINDOW - replySettings(model, 'agent').maxOutputTokens;
  return tokens / tokensPerByte;
}

const NO_MODEL =
  'No model is configured. Set a provider\'s key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY, or name one under "models" in belay.yaml.';

function namedModel(models: Models, name: string): ModelInfo {
  const model = models.named(name);
  if (model) return model;
  throw new CallFailure('model_unavailable', `${name} is not under "models" or "catalog" in belay.yaml.`);
}

/** The tier's first model that the run may use and has not failed over from. */
export function chooseModel(
  models: Models,
  { tier, model: name, passed, needsPrice }: Pick<QuoteCall, 'tier' | 'model' | 'passed' | 'needsPrice'>,
  needsTools: boolean,
): { model: ModelInfo; fallback: string | null; choices: string[]; passedOver: string[] } {
  const objectionTo = ({ name, usdPerMtok, toolCalling }: ModelInfo): string[] => {
    if (needsPrice && usdPerMtok === null) {
      return [
        `${name} has no known price, so a budget in dollars cannot hold. Give it usdPerMtok under "catalog" in belay.yaml.`,
      ];
    }
    return needsTools && toolCalling === false ? [`${name} cannot call tools, which this step needs.`] : [];
  };
  const all = name === undefined ? models.tier(tier) : [namedModel(models, name)];
  const usable = all.filter((model) => objectionTo(model).length === 0);
  const [model = usable.at(-1), fallback] = usable.filter(({ name }) => !passed.includes(name));
  if (!model) throw new CallFailure('model_unavailable', all.flatMap(objectionTo).join(' ') || NO_MODEL);
  return {
    model,
    fallback: fallback?.name ?? null,
    choices: usable.map(({ name }) => name),
    passedOver: all.slice(0, all.indexOf(model)).flatMap(objectionTo),
  };
}
