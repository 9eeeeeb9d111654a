import { writeJson } from '../../core/json-text.js';
import { isObject } from '../../core/json.js';
import type { Target } from '../catalog.js';
import type { ModelRequest } from '../contract.js';
import { isClosed } from '../downgrade.js';
import type { History, Turn, UserPart } from '../history.js';
import { portableName } from '../tool-names.js';
import { portableTool, spelledOut } from '../tool-schema.js';
import { compatibleName } from './adapters.js';
import { needsReasoningContent, reasoningSentBack } from './chat-reasoning.js';
import type { SdkOptions } from './types.js';

type Prompt = SdkOptions['prompt'];
type UserContent = Extract<Prompt[number], { role: 'user' }>['content'];

const EPHEMERAL = { type: 'ephemeral' };
/**
 * These models refuse thinking whose prefix has changed, and history.ts sends none. Should an upgrade write
 * a prefix differently, Anthropic is asked to drop it. That takes a beta header, which a proxy may not pass on.
 */
const BINDS_THINKING = /^https:\/\/api\.anthropic\.com\/\S* claude-[a-z]+-(5-[1-9]\b|[6-9])/;
const DROP_UNBOUND = { type: 'adaptive', blockBinding: { prefixMismatchBehavior: 'drop_block' } };
/** Gemini 3 refuses an unsigned call, and documents this signature for one that it did not make. */
const UNSIGNED = { google: { thoughtSignature: 'skip_thought_signature_validator' } };

/** Translates a request that has been downgraded already. `history` is its messages, fitted to the target. */
export function sdkOptions(target: Target, request: ModelRequest, history: History): SdkOptions {
  const { info, endpoint } = target;
  const { toolChoice, outputSchema } = request;
  const tools = request.tools.map(portableTool);
  const schema = outputSchema && endpoint.adapter === 'openai' ? spelledOut(outputSchema) : outputSchema;
  const isStrict = (schema: unknown): boolean => info.strictSchema === true && isClosed(schema);
  const strictJsonSchema = isStrict(outputSchema);
  const isSerial = info.parallelCalls === false || request.parallelCalls === false;
  const parallel = tools.length > 0 && isSerial ? false : undefined;
  const compatible = { [compatibleName(target)]: { strictJsonSchema, parallel_tool_calls: parallel } };
  // It leads a conversation's requests to the machine that has cached them.
  const promptCacheKey = info.promptCaching ? history.firstPrefix : undefined;
  const thinking = BINDS_THINKING.test(`${endpoint.baseUrl} ${target.id}`) ? DROP_UNBOUND : undefined;
  const providerOptions: Record<typeof endpoint.adapter, SdkOptions['providerOptions']> = {
    openai: { openai: { store: false, promptCacheKey, strictJsonSchema, parallelToolCalls: parallel } },
    anthropic: { anthropic: { thinking, disableParallelToolUse: parallel === false || undefined } },
    google: {},
    mistral: { mistral: { promptCacheKey, strictJsonSchema, parallelToolCalls: parallel } },
    ollama: compatible,
    'openai-compatible': compatible,
  };
  // Left to itself, OpenAI makes a schema strict, and so every optional argument required.
  const lenient = endpoint.adapter === 'openai' ? false : undefined;
  return {
    prompt: promptOf(target, request, history),
    maxOutputTokens: request.maxOutputTokens,
    temperature: request.temperature,
    topP: request.topP,
    seed: request.seed,
    frequencyPenalty: request.frequencyPenalty,
    presencePenalty: request.presencePenalty,
    stopSequences: request.stop?.length ? request.stop : undefined,
    tools:
      tools.length === 0
        ? undefined
        : tools.map((tool) => ({ type: 'function', ...tool, strict: isStrict(tool.inputSchema) || lenient })),
    toolChoice:
      typeof toolChoice === 'object'
        ? { type: 'tool', toolName: portableName(toolChoice.name) }
        : toolChoice && { type: toolChoice },
    responseFormat: schema && { type: 'json', schema },
    providerOptions: providerOptions[endpoint.adapter],
  };
}

function promptOf(target: Target, request: ModelRequest, { system, turns }: History): Prompt {
  const head: Prompt = system === '' ? [] : [{ role: 'system', content: system }];
  const needsReasoning = needsReasoningContent(target, request.messages);
  const prompt = [...head, ...turns.flatMap((turn) => messagesOf(turn, target, needsReasoning))];
  const { info, endpoint } = target;
  // The other models cache without markers.
  if (info.promptCaching && (info.family === 'claude' || endpoint.adapter === 'anthropic')) {
    const endOfLastRequest = prompt[prompt.findLastIndex(({ role }) => role === 'assistant') - 1];
    for (const message of [head[0], endOfLastRequest, prompt.at(-1)]) if (message) markForCache(message);
  }
  return prompt;
}

/** Each adapter reads its own key. Over Chat Completions, a router looks for the marker in a list of parts. */
function markForCache(message: Prompt[number]): void {
  const asList = (text: string): SdkOptions['providerOptions'] => ({
    openaiCompatible: { content: [{ type: 'text', text, cache_control: EPHEMERAL }] },
  });
  message.providerOptions = { anthropic: { cacheControl: EPHEMERAL } };
  if (message.role === 'system') return void Object.assign(message.providerOptions, asList(message.content));
  const last = message.content.at(-1);
  if (!last) return;
  if (last.type === 'tool-result' && 'value' in last.output && typeof last.output.value === 'string')
    last.providerOptions = asList(last.output.value);
  else if (last.type === 'text' && message.content.length === 1) last.providerOptions = asList(last.text);
  else last.providerOptions = { openaiCompatible: { cache_control: EPHEMERAL } };
}

function messagesOf(turn: Turn, { id, endpoint }: Target, needsReasoning: boolean): Prompt {
  if (turn.role === 'user') return [{ role: 'user', content: userContent(turn.parts) }];
  // Google's own adapter adds the stand-in itself. Only the first call of a reply is signed.
  const needsSignature = endpoint.adapter === 'openai-compatible' && /gemini-[3-9]/i.test(id);
  const firstCall = turn.parts.find(({ type }) => type === 'call');
  // OpenAI's adapter leaves out reasoning that came unencrypted, and a message's id is refused without it.
  const losesReasoning = turn.parts.some(
    ({ type, sealed }) => type === 'reasoning' && sealed?.openai && !sealed.openai.reasoningEncryptedContent,
  );
  const said: Prompt[number] = {
    role: 'assistant',
    content: turn.parts.map((part) => {
      if (part.type === 'text' && losesReasoning)
        return {
          type: 'text',
          text: part.text,
          providerOptions: { openai: { phase: part.sealed?.openai?.phase } },
        };
      if (part.type !== 'call') return { type: part.type, text: part.text, providerOptions: part.sealed };
      return {
        type: 'tool-call',
        toolCallId: part.id,
        toolName: portableName(part.name),
        // Providers refuse a history whose arguments are not an object.
        input: isObject(part.args) ? part.args : { invalid: part.raw ?? writeJson(part.args) },
        providerOptions: part.sealed ?? (needsSignature && part === firstCall ? UNSIGNED : undefined),
      };
    }),
    providerOptions: { openaiCompatible: reasoningSentBack(turn, needsReasoning) },
  };
  const results = turn.results.map(({ id: toolCallId, name, text, isError }) => ({
    type: 'tool-result' as const,
    toolCallId,
    toolName: portableName(name),
    output: {
      type: isError ? ('error-text' as const) : ('text' as const),
      value: text.trim() === '' ? '(no output)' : text,
    },
  }));
  return results.length === 0 ? [said] : [said, { role: 'tool', content: results }];
}

function userContent(parts: UserPart[]): UserContent {
  // Some servers take only a string.
  if (parts.every((part) => 'text' in part))
    return [{ type: 'text', text: parts.map(({ text }) => text).join('\n\n') }];
  return parts.map((part) => {
    if ('text' in part) return { type: 'text', text: part.text };
    const [prefix, mediaType] = /^data:(image\/[\w.+-]+)[^,]*;base64,/.exec(part.image) ?? [];
    if (prefix && mediaType) return { type: 'file', mediaType, data: part.image.slice(prefix.length) };
    if (!/^(https?|gs):/i.test(part.image))
      throw new Error('an image must be a web address or a base64 data: URL');
    return { type: 'file', mediaType: 'image/*', data: new URL(part.image) };
  });
}
