import { isObject } from '../core/json.js';
import type { Target } from './catalog.js';
import type { ModelRequest, Sampling } from './contract.js';

/** The Responses API refuses a lower cap. */
export const OPENAI_LEAST_OUTPUT = 16;
const PLAIN_KEYWORDS = new Set([
  '$schema',
  'type',
  'description',
  'title',
  'enum',
  'items',
  'properties',
  'required',
  'additionalProperties',
]);

/** Whether providers' strict modes take the schema as it is: closed objects, with every field required. */
export function isClosed(schema: unknown): boolean {
  if (!isObject(schema) || !Object.keys(schema).every((key) => PLAIN_KEYWORDS.has(key))) return false;
  const { type, items, properties, required, additionalProperties } = schema;
  if (type === 'array') return isClosed(items);
  if (type !== 'object') return typeof type === 'string';
  if (additionalProperties !== false || !isObject(properties) || !Array.isArray(required)) return false;
  return Object.entries(properties).every(([name, part]) => required.includes(name) && isClosed(part));
}

/** The request as this model can take it, and a line for each difference. */
export function downgrade(target: Target, wanted: ModelRequest): { request: ModelRequest; lines: string[] } {
  const { info } = target;
  const { adapter } = target.endpoint;
  const { sampling, leftOut } = samplingFor(target, wanted);
  const request: ModelRequest = { ...wanted, ...sampling, messages: [...wanted.messages] };
  const lines: string[] = [];
  const note = (what: string): void => void lines.push(`${info.name}: ${what}`);
  const instruct = (text: string): void => {
    const start = request.messages.findIndex(({ role }) => role !== 'system');
    request.messages.splice(start < 0 ? request.messages.length : start, 0, { role: 'system', text });
  };

  if (adapter === 'ollama' && info.contextTokens === undefined)
    note(
      'its window is unknown, and Ollama silently drops what does not fit; set contextTokens in "catalog"',
    );
  if (adapter === 'ollama' && request.toolChoice === 'none') {
    request.tools = [];
    note('no tool choice, so no tool is offered');
  }
  if (request.tools.length === 0) request.toolChoice = undefined;
  // Some servers ignore a named choice without a word, so it has to be declared.
  if (typeof request.toolChoice === 'object' && !info.namedToolChoice) {
    const { name } = request.toolChoice;
    request.tools = request.tools.filter((tool) => tool.name === name);
    request.toolChoice = 'required';
    note('no named tool choice, so that tool is offered alone');
  }
  if (request.toolChoice === 'required' && info.requiredToolChoice === false) {
    request.toolChoice = 'auto';
    instruct('Answer with a tool call.');
    note('no required tool choice, so the prompt asks for a call');
  }
  if (request.tools.length > 0 && info.parallelCalls === false)
    note('no parallel calls, so it makes one at a time');
  if (request.outputSchema && !takesSchema(target, request)) {
    instruct(
      `Give your final answer as JSON alone, fitting this JSON Schema: ${JSON.stringify(request.outputSchema)}`,
    );
    request.outputSchema = undefined;
    note('no structured output for this request, so the schema is in the prompt');
  }
  for (const setting of leftOut) note(`no ${setting}, so it is left out`);
  if (request.stop?.length && info.stopSequences === false) {
    request.stop = undefined;
    note('no stop sequences, so they are left out');
  }
  if (info.family === 'claude' && request.stop?.some((text) => text.trim() === '')) {
    request.stop = request.stop.filter((text) => text.trim() !== '');
    note('no stop sequences of white space alone, so those are left out');
  }
  if (adapter === 'openai' && request.maxOutputTokens < OPENAI_LEAST_OUTPUT) {
    request.maxOutputTokens = OPENAI_LEAST_OUTPUT;
    note(`the reply's cap is raised to ${OPENAI_LEAST_OUTPUT} tokens, the least that it takes`);
  }
  if (info.maxOutputTokens !== undefined && request.maxOutputTokens > info.maxOutputTokens) {
    request.maxOutputTokens = info.maxOutputTokens;
    note(`the reply is capped at ${info.maxOutputTokens} tokens`);
  }
  return { request, lines };
}

function takesSchema({ info, endpoint }: Target, { outputSchema, tools }: ModelRequest): boolean {
  if (!info.structuredOutput || outputSchema?.type !== 'object') return false;
  // Anthropic closes every object, which would empty a free-form one.
  if (endpoint.adapter === 'anthropic') return isClosed(outputSchema);
  return tools.length === 0 || endpoint.adapter === 'openai';
}

/** The settings that this model and its protocol take, and the names of those left out. */
function samplingFor(
  { info, endpoint: { adapter } }: Target,
  wanted: Sampling,
): { sampling: Sampling; leftOut: string[] } {
  const leftOut: string[] = [];
  const keep = (name: string, value: number | undefined, isTaken: boolean): number | undefined => {
    if (value === undefined || isTaken) return value;
    leftOut.push(name);
    return undefined;
  };
  // A model that refuses a temperature refuses whatever else shapes the odds.
  const isTunable = info.temperature !== false;
  const hasFields = adapter !== 'openai' && adapter !== 'anthropic';
  const takesPenalty = isTunable && hasFields && info.family !== 'gemini';
  // Claude takes a temperature or top_p, and refuses both.
  const takesTopP = isTunable && (info.family !== 'claude' || wanted.temperature === undefined);
  const sampling = {
    temperature: keep('temperature', wanted.temperature, isTunable),
    topP: keep('top_p', wanted.topP, takesTopP),
    seed: keep('seed', wanted.seed, hasFields),
    frequencyPenalty: keep('frequency penalty', wanted.frequencyPenalty, takesPenalty),
    presencePenalty: keep('presence penalty', wanted.presencePenalty, takesPenalty),
  };
  // At temperature 0 it has no effect, and Mistral refuses any other value.
  if (adapter === 'mistral' && sampling.temperature === 0) sampling.topP = 1;
  return { sampling, leftOut };
}
