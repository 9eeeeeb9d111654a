// Anthropic's Messages API. Every model here checks its thinking against the prefix, as the newest ones do.
import { createHash } from 'node:crypto';
import { canonical, isObject } from '../../../src/core/json.js';
import {
  argumentsObject,
  type Block,
  type Format,
  halves,
  hashOf,
  hasTwins,
  isSame,
  REPORTED,
} from './format.js';

const DOCS = 'https://platform.claude.com/docs/en';
const MESSAGES = `${DOCS}/api/messages`;
const ERRORS = `${DOCS}/api/errors`;
const TOOLS = `${DOCS}/agents-and-tools/tool-use/define-tools`;
const CALLS = `${DOCS}/agents-and-tools/tool-use/handle-tool-calls`;
const THINKING = `${DOCS}/build-with-claude/thinking`;
const PREFIX = `${DOCS}/build-with-claude/preserved-thinking/prefix-checks`;
const CACHING = `${DOCS}/build-with-claude/prompt-caching`;
const BINDING_BETA = 'thinking-binding-controls-2026-08-01';

const listOf = (content = []) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content);
const ofType = (message, type) => listOf(message?.content).filter((block) => block.type === type);
const all = ({ messages }, type) => messages.flatMap((message) => ofType(message, type));
const idsOf = (message) => ofType(message, 'tool_use').map(({ id }) => id);
const answered = (message) => ofType(message, 'tool_result').map((block) => block.tool_use_id);
const takesBudget = (model) => /^claude-[a-z]+-4-[0-6]\b/.test(model);
const isAdaptive = (model) => !/^claude-[a-z]+-4-[0-5]\b/.test(model);
const alwaysThinks = (model) => /^claude-(fable|mythos|(opus|sonnet)-5-5)/.test(model);
export const refusesForcing = (model) => /claude-((opus|sonnet)-5[-.]5|(fable|mythos)-5[-.][12])/.test(model);

function blocks({ tools = [], system, messages }): Block[] {
  const block = (role, { cache_control: marker, ...value }): Block => ({
    role: value.type === 'tool_result' ? 'tool' : role,
    value,
    text: value.text ?? value.content,
    marked: marker !== undefined,
  });
  return [
    ...tools.map((tool) => block('tools', tool)),
    ...listOf(system).map((part) => block('system', part)),
    ...messages.flatMap(({ role, content }) => listOf(content).map((part) => block(role, part))),
  ];
}

/** Reads a prompt block by block, and says at any point how thinking that came next would be signed. */
function signer(model: string) {
  const prefix = createHash('sha256');
  let lastThought;
  return {
    read({ role, value }: Block) {
      if (value.type === 'thinking') lastThought = value.signature;
      else prefix.update(canonical([role, value]));
    },
    fieldsFor: (thinking: string) =>
      [thinking, model, prefix.copy().digest('hex'), lastThought].map((part) => hashOf(part)),
  };
}

/** Signs thinking with its text, its model, what comes before it, and the thinking that is last before it. */
export function claudeSignature(model: string, thinking: string, before: Block[]) {
  const { read, fieldsFor } = signer(model);
  before.forEach(read);
  return fieldsFor(thinking).join('.');
}

/** What is wrong with the thinking in a prompt. Thinking may be left out from the start, but not in between. */
export function thinkingFaults(prompt: Block[], model: string): string[] {
  const first = prompt.findIndex(({ value }) => value.type === 'thinking');
  const { read, fieldsFor } = signer(model);
  return prompt.flatMap((block, index) => {
    const { type, thinking, signature } = block.value;
    const right = type === 'thinking' ? fieldsFor(thinking) : undefined;
    read(block);
    if (!right) return [];
    const given = String(signature).split('.');
    const faults = ['text', 'model', 'prefix', 'gap'].filter((_name, at) => given[at] !== right[at]);
    return faults.filter((fault) => fault !== 'gap' || index > first).slice(0, 1);
  });
}

const checked = new WeakMap<object, string[]>();
function faultsIn(body, model: string) {
  if (!checked.has(body)) checked.set(body, thinkingFaults(blocks(body), model));
  return checked.get(body);
}

const hasFault =
  (fault) =>
  (body, { model }) =>
    faultsIn(body, model).includes(fault);
const refusesFor = (fault) => (body, context) =>
  body.thinking?.block_binding?.prefix_mismatch_behavior !== 'drop_block' && hasFault(fault)(body, context);
const BOUND = 'Invalid `signature` in `thinking` block. The block is bound to a different conversation.';

export const anthropic: Format = {
  rules: {
    cap: {
      source: MESSAGES,
      message: 'max_tokens: Field required',
      isBroken: (body) => !(body.max_tokens >= 0),
    },
    emptyMessage: {
      source: REPORTED,
      message: 'all messages must have non-empty content',
      isBroken: ({ messages }) => messages.some(({ content }) => content.length === 0),
    },
    blankText: {
      source: REPORTED,
      message: 'text content blocks must contain non-whitespace text',
      isBroken: (body) => all(body, 'text').some(({ text }) => text.trim() === ''),
    },
    prefill: {
      source: ERRORS,
      message: 'This model does not support assistant message prefill.',
      isBroken: ({ messages }, { model }) => isAdaptive(model) && messages.at(-1).role !== 'user',
    },
    // That names must be unique is only reported.
    toolName: {
      source: TOOLS,
      message: 'tools: names must be unique, and match ^[a-zA-Z0-9_-]{1,128}$',
      isBroken: ({ tools = [] }) =>
        hasTwins(tools.map(({ name }) => name)) || tools.some(({ name }) => !/^[\w-]{1,128}$/.test(name)),
    },
    toolSchema: {
      source: REPORTED,
      message: 'input_schema must be an object, without oneOf, allOf or anyOf at the top level',
      isBroken: ({ tools = [] }) =>
        tools.some(({ input_schema: top }) => top.type !== 'object' || top.oneOf || top.allOf || top.anyOf),
    },
    propertyKey: {
      source: REPORTED,
      message: 'Property keys should match pattern ^[a-zA-Z0-9_.-]{1,64}$',
      isBroken: ({ tools = [] }) =>
        tools.some((tool) =>
          Object.keys(tool.input_schema.properties ?? {}).some((key) => !/^[\w.-]{1,64}$/.test(key)),
        ),
    },
    // That ids must be unique is only reported.
    callId: {
      source: MESSAGES,
      message: '`tool_use` ids must be unique, and match ^[a-zA-Z0-9_-]+$',
      isBroken: ({ messages }) =>
        hasTwins(messages.flatMap(idsOf)) || messages.flatMap(idsOf).some((id) => !/^[\w-]+$/.test(id)),
    },
    callInput: {
      source: MESSAGES,
      message: 'tool_use.input: Input should be a valid dictionary',
      isBroken: (body) => all(body, 'tool_use').some(({ input }) => !isObject(input)),
    },
    results: {
      source: CALLS,
      message: 'Each `tool_use` block must have a corresponding `tool_result` block in the next message.',
      isBroken: ({ messages }) =>
        [...messages, undefined].some(
          (message, index) => !isSame(idsOf(messages[index - 1]).sort(), answered(message).sort()),
        ),
    },
    resultsFirst: {
      source: CALLS,
      message: '`tool_result` blocks must come first in their message',
      isBroken: ({ messages }) =>
        messages.some((message) =>
          listOf(message.content)
            .slice(0, answered(message).length)
            .some(({ type }) => type !== 'tool_result'),
        ),
    },
    markers: {
      source: CACHING,
      message: 'A maximum of 4 blocks with cache_control may be provided.',
      isBroken: (body) => blocks(body).filter(({ marked }) => marked).length > 4,
    },
    markedThinking: {
      source: CACHING,
      message: 'thinking.cache_control: Extra inputs are not permitted',
      isBroken: (body) => all(body, 'thinking').some((block) => block.cache_control),
    },
    thinkingType: {
      source: ERRORS,
      message: 'This thinking.type is not supported for this model.',
      isBroken: ({ thinking }, { model }) =>
        (thinking?.type === 'enabled' && !takesBudget(model)) ||
        (thinking?.type === 'adaptive' && !isAdaptive(model)) ||
        (thinking?.type === 'disabled' && alwaysThinks(model)),
    },
    thinkingBudget: {
      source: MESSAGES,
      message: 'thinking.budget_tokens must be at least 1024, and less than max_tokens',
      isBroken: ({ thinking, max_tokens: cap }) =>
        thinking?.budget_tokens < 1024 || thinking?.budget_tokens >= cap,
    },
    temperature: {
      source: THINKING,
      message: '`temperature` and `top_p` cannot be changed for this model, or while thinking is on.',
      isBroken: ({ thinking, temperature = 1, top_p: topP }, { model }) =>
        takesBudget(model)
          ? (temperature !== 1 || topP < 0.95) && /enabled|adaptive/.test(thinking?.type)
          : temperature !== 1 || topP !== undefined,
    },
    // With a budget for thinking, THINKING says so of every model.
    forcedTool: {
      source: ERRORS,
      message: 'tool_choice: type "tool" and "any" are not supported for this model.',
      isBroken: ({ thinking, tool_choice: choice }, { model }) =>
        /any|tool/.test(choice?.type) && (refusesForcing(model) || thinking?.type === 'enabled'),
    },
    bindingBeta: {
      source: ERRORS,
      message: 'thinking.block_binding: Extra inputs are not permitted',
      isBroken: ({ thinking }, { headers }) =>
        thinking?.block_binding && !headers['anthropic-beta']?.includes(BINDING_BETA),
    },
    signature: {
      source: `${THINKING}-troubleshooting`,
      message: 'Invalid `signature` in `thinking` block',
      isBroken: hasFault('text'),
    },
    prefix: { source: PREFIX, message: BOUND, isBroken: refusesFor('prefix') },
    gap: { source: PREFIX, message: `${BOUND} An earlier block is missing.`, isBroken: refusesFor('gap') },
  },
  // The least size depends on the model, and this is the largest that CACHING lists.
  cache: { leastTokens: 4096, lookBack: 20 },
  blocks,
  toolNames: ({ tools = [] }) => tools.map(({ name }) => name),
  cap: (body) => body.max_tokens,
  drops: (body, model) => faultsIn(body, model).length > 0,

  write({ model, body, parts, finish, usage, newId }) {
    const echo: Block[] = [];
    const stream = [];
    for (const [index, part] of parts.entries()) {
      let value, start, deltas;
      if (part.type === 'call') {
        value = {
          type: 'tool_use',
          id: `toolu_${newId()}`,
          name: part.name,
          input: argumentsObject(part.args),
        };
        start = { ...value, input: {} };
        deltas = halves(part.args).map((piece) => ({ type: 'input_json_delta', partial_json: piece }));
      } else if (part.type === 'reasoning') {
        const signature = claudeSignature(model, part.text, [...blocks(body), ...echo]);
        value = { type: 'thinking', thinking: part.text, signature };
        start = { type: 'thinking', thinking: '' };
        deltas = halves(part.text).map((thinking) => ({ type: 'thinking_delta', thinking }));
        deltas.push({ type: 'signature_delta', signature });
      } else {
        value = { type: 'text', text: part.text };
        start = { type: 'text', text: '' };
        deltas = halves(part.text).map((text) => ({ type: 'text_delta', text }));
      }
      echo.push({ role: 'assistant', value });
      stream.push(
        { type: 'content_block_start', index, content_block: start },
        ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
        { type: 'content_block_stop', index },
      );
    }
    const counts = {
      input_tokens: usage.input - usage.cacheRead - usage.cacheWrite,
      cache_read_input_tokens: usage.cacheRead,
      cache_creation_input_tokens: usage.cacheWrite,
      output_tokens: usage.output,
    };
    const head = { type: 'message', id: `msg_${newId()}`, role: 'assistant', model, usage: counts };
    const reason = { stop: 'end_turn', calls: 'tool_use', length: 'max_tokens', refusal: 'refusal' }[finish];
    const events = [
      { type: 'message_start', message: { ...head, content: [] } },
      ...stream,
      { type: 'message_delta', delta: { stop_reason: reason }, usage: { output_tokens: usage.output } },
      { type: 'message_stop' },
    ];
    return {
      events,
      document: { ...head, content: echo.map(({ value }) => value), stop_reason: reason },
      echo,
    };
  },

  error: (status, message) => ({
    type: 'error',
    error: { type: status < 500 ? 'invalid_request_error' : 'api_error', message },
  }),
  tooLong: (tokens, window) => `prompt is too long: ${tokens} tokens > ${window} maximum`,
};
