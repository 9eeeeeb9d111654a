// Chat Completions, as three servers speak it: Mistral, DeepSeek in thinking mode, and OpenRouter with Claude.
import { anthropic, claudeSignature, refusesForcing, thinkingFaults } from './anthropic.js';
import {
  type Block,
  type Format,
  halves,
  hasTwins,
  isSame,
  REPORTED,
  type Rule,
  type Writing,
} from './format.js';

export const CHAT_REFERENCE =
  'https://developers.openai.com/api/reference/resources/chat/subresources/completions/methods/create';
/** The source of Mistral's SDK is all that gives these rules. */
const MISTRAL_VALIDATOR =
  'https://github.com/mistralai/mistral-common/blob/main/src/mistral_common/protocol/instruct/validator.py';
const DEEPSEEK_THINKING = 'https://api-docs.deepseek.com/guides/thinking_mode';
const ROUTER_REASONING = 'https://openrouter.ai/docs/guides/best-practices/reasoning-tokens';
const ROUTER_CACHING = 'https://openrouter.ai/docs/guides/best-practices/prompt-caching';
const MISTRAL_FIELDS = ['role', 'content', 'name', 'prefix', 'tool_calls', 'tool_call_id'];

const listOf = (content) =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : (content ?? []);
const callsIn = ({ messages }) => messages.flatMap((message) => message.tool_calls ?? []);
const isForced = ({ tool_choice: choice }) => choice === 'required' || typeof choice === 'object';
const joined = (parts, ...types) =>
  parts.flatMap((part) => (types.includes(part.type) ? part.text : [])).join('');

function blocksOf({ role, content, tool_calls: calls, reasoning_details: details = [], ...fields }): Block[] {
  const parts = listOf(content);
  const text = joined(parts, 'text');
  const thinking = joined(
    parts.flatMap((part) => part.thinking ?? []),
    'text',
  );
  return [
    ...details.map((one) => ({
      role,
      value: { type: 'thinking', thinking: one.text, signature: one.signature },
    })),
    {
      role,
      value: { ...fields, thinking, text, calls },
      text,
      marked: parts.some((part) => part.cache_control),
    },
  ];
}

const blocks = ({ tools = [], messages }): Block[] => [
  ...tools.map((value) => ({ role: 'tools', value })),
  ...messages.flatMap(blocksOf),
];

const rules: Record<string, Rule> = {
  toolName: {
    source: CHAT_REFERENCE,
    message: "Invalid 'tools.function.name': expected at most 64 characters that match ^[a-zA-Z0-9_-]+$.",
    isBroken: ({ tools = [] }) => tools.some((tool) => !/^[\w-]{1,64}$/.test(tool.function.name)),
  },
  emptyReply: {
    source: CHAT_REFERENCE,
    message: 'An assistant message must have either content or tool_calls.',
    isBroken: ({ messages }) =>
      messages.some(
        ({ role, content, tool_calls: calls }) => role === 'assistant' && !content?.length && !calls?.length,
      ),
  },
  callArguments: {
    source: CHAT_REFERENCE,
    message: "Invalid type for 'tool_calls.function.arguments': expected a string.",
    isBroken: (body) => callsIn(body).some((call) => typeof call.function.arguments !== 'string'),
  },
  results: {
    source: REPORTED,
    message:
      "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'.",
    isBroken({ messages }) {
      const asked = messages.flatMap(({ role, tool_calls: calls = [] }) =>
        role === 'tool' ? [] : [[role, calls.map(({ id }) => id).sort()]],
      );
      const given = [];
      for (const { role, tool_call_id: id } of messages) {
        if (role === 'tool') given.at(-1)?.[1].push(id);
        else given.push([role, []]);
      }
      return !isSame(
        asked,
        given.map(([role, ids]) => [role, ids.sort()]),
      );
    },
  },
};

/** `thinking` gives the fields in which this server sends reasoning, whole and in pieces. */
function chat(own: Pick<Format, 'rules' | 'cache'>, thinking, idPrefix = 'call_'): Format {
  function write(writing: Writing) {
    const { model, parts, finish, usage, newId } = writing;
    const text = joined(parts, 'text', 'commentary');
    const calls = parts
      .filter(({ type }) => type === 'call')
      .map(({ name, args }) => ({
        id: idPrefix + newId(),
        type: 'function',
        function: { name, arguments: args },
      }));
    const { whole, pieces } = thinking(joined(parts, 'reasoning'), text, writing);
    const message = {
      role: 'assistant',
      content: text,
      ...whole,
      tool_calls: calls.length > 0 ? calls : undefined,
    };
    const deltas = [
      { role: 'assistant' },
      ...pieces,
      ...halves(text).map((content) => ({ content })),
      ...calls.map((call, index) => ({ tool_calls: [{ index, ...call }] })),
    ];
    const reason = { calls: 'tool_calls', refusal: 'content_filter' }[finish] ?? finish;
    const counts = {
      prompt_tokens: usage.input,
      prompt_tokens_details: { cached_tokens: usage.cacheRead, cache_write_tokens: usage.cacheWrite },
      completion_tokens: usage.output,
      total_tokens: usage.input + usage.output,
    };
    const ending = (choice) => ({
      model,
      choices: [{ index: 0, ...choice, finish_reason: reason }],
      usage: counts,
    });
    return {
      events: [...deltas.map((delta) => ({ model, choices: [{ index: 0, delta }] })), ending({ delta: {} })],
      document: { object: 'chat.completion', ...ending({ message }) },
      echo: blocksOf(message),
    };
  }
  return {
    rules: { ...rules, ...own.rules },
    cache: own.cache,
    blocks,
    toolNames: ({ tools = [] }) => tools.map((tool) => tool.function.name),
    cap: (body) => body.max_tokens,
    write,
    error: (_status, message) => ({ error: { message } }),
    tooLong: (tokens, window) =>
      `This model's maximum context length is ${window} tokens, and you sent ${tokens}.`,
  };
}

export const mistral = chat(
  {
    rules: {
      // That an id is used once is only reported.
      callId: {
        source: MISTRAL_VALIDATOR,
        message: 'Tool call id must be a-z, A-Z, 0-9, with a length of 9, and used once.',
        isBroken: (body) =>
          hasTwins(callsIn(body).map(({ id }) => id)) ||
          callsIn(body).some(({ id }) => !/^[a-zA-Z0-9]{9}$/.test(id)),
      },
      order: {
        source: MISTRAL_VALIDATOR,
        message: "Unexpected role 'user' or 'system' after role 'tool'",
        isBroken: ({ messages }) =>
          /tool (user|system)|assistant system/.test(messages.map(({ role }) => role).join(' ')),
      },
      lastRole: {
        source: MISTRAL_VALIDATOR,
        message:
          'Expected last role User or Tool (or Assistant with prefix True) for serving but got assistant',
        isBroken: ({ messages }) => messages.at(-1).role === 'assistant' && !messages.at(-1).prefix,
      },
      extraField: {
        source: REPORTED,
        message: 'Extra inputs are not permitted',
        isBroken: ({ messages }) =>
          messages.flatMap(Object.keys).some((key) => !MISTRAL_FIELDS.includes(key)),
      },
    },
    // https://docs.mistral.ai/studio-api/conversations/advanced/prompt-caching
    cache: { leastTokens: 64, stepTokens: 64, keyField: 'prompt_cache_key' },
  },
  (thought, text) => {
    if (thought === '') return { whole: {}, pieces: [] };
    const chunk = (piece) => ({ type: 'thinking', thinking: [{ type: 'text', text: piece }] });
    return {
      whole: { content: [chunk(thought), { type: 'text', text }] },
      pieces: halves(thought).map((piece) => ({ content: [chunk(piece)] })),
    };
  },
  '',
);

export const deepseek = chat(
  {
    rules: {
      reasoningContent: {
        source: DEEPSEEK_THINKING,
        message: 'The `reasoning_content` in the thinking mode must be passed back to the API.',
        isBroken: ({ messages, tools }) =>
          tools &&
          messages.some((one) => one.role === 'assistant' && typeof one.reasoning_content !== 'string'),
      },
      forcedTool: {
        source: 'https://api-docs.deepseek.com/api/create-chat-completion',
        message: 'Thinking mode does not support this tool_choice.',
        isBroken: isForced,
      },
    },
    // https://api-docs.deepseek.com/guides/kv_cache
    cache: { leastTokens: 64, stepTokens: 64 },
  },
  (thought) => ({
    whole: { reasoning_content: thought },
    pieces: halves(thought).map((piece) => ({ reasoning_content: piece })),
  }),
);

export const openrouter = chat(
  {
    rules: {
      markers: {
        ...anthropic.rules.markers,
        source: ROUTER_CACHING,
        isBroken: (body) => blocks(body).filter(({ marked }) => marked).length > 4,
      },
      forcedTool: {
        ...anthropic.rules.forcedTool,
        isBroken: (body, { model }) => isForced(body) && refusesForcing(model),
      },
      // The router hands these to Claude, which checks them as its own API does.
      details: {
        source: ROUTER_REASONING,
        message: 'Provider returned error: Invalid `signature` in `thinking` block',
        isBroken: (body, { model }) => thinkingFaults(blocks(body), model).length > 0,
      },
    },
    cache: anthropic.cache,
  },
  (thought, _text, { model, body }) => {
    if (thought === '') return { whole: {}, pieces: [] };
    const detail = (fields) => [
      { type: 'reasoning.text', format: 'anthropic-claude-v1', index: 0, ...fields },
    ];
    const signature = claudeSignature(model, thought, blocks(body));
    return {
      whole: { reasoning: thought, reasoning_details: detail({ text: thought, signature }) },
      pieces: [
        ...halves(thought).map((text) => ({ reasoning: text, reasoning_details: detail({ text }) })),
        { reasoning_details: detail({ signature }) },
      ],
    };
  },
);
