// OpenAI's Responses API, with a reasoning model.
import { CHAT_REFERENCE } from './chat.js';
import { type Block, type Format, halves, isSame, isSigned, REPORTED, sign } from './format.js';

const DOCS = 'https://developers.openai.com/api/docs';

const ofType = ({ input }, type) => input.filter((item) => item.type === type);
const callIds = (body, type) => ofType(body, type).map((item) => item.call_id);
const schemasIn = (value) =>
  typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(schemasIn)] : [];
const isOpen = ({ type, properties = {}, required = [], additionalProperties }) =>
  type === 'object' &&
  (additionalProperties !== false || Object.keys(properties).some((key) => !required.includes(key)));

function block({ status, ...item }): Block {
  if (item.type === 'function_call_output') return { role: 'tool', value: item, text: item.output };
  // A call is known by its `call_id`, so its own id may be left out.
  if (item.type === 'function_call') return { role: 'assistant', value: { ...item, id: undefined } };
  if (item.type === 'reasoning') return { role: 'assistant', value: item };
  const text =
    typeof item.content === 'string' ? item.content : item.content.map((part) => part.text).join('');
  return { role: item.role === 'developer' ? 'system' : item.role, value: { text, phase: item.phase }, text };
}

export const responses: Format = {
  rules: {
    cap: {
      source: REPORTED,
      message: "Invalid 'max_output_tokens': expected a value >= 16.",
      isBroken: (body) => body.max_output_tokens < 16,
    },
    temperature: {
      source: `${DOCS}/guides/latest-model`,
      message: "Unsupported parameter: 'temperature' is not supported with this model.",
      isBroken: (body) =>
        (body.temperature ?? body.top_p) !== undefined && (body.reasoning?.effort ?? 'none') !== 'none',
    },
    // Taken over from Chat Completions.
    toolName: {
      source: CHAT_REFERENCE,
      message: "Invalid 'tools.name': expected at most 64 characters that match ^[a-zA-Z0-9_-]+$.",
      isBroken: ({ tools = [] }) => tools.some(({ name }) => !/^[\w-]{1,64}$/.test(name)),
    },
    // The guide to structured outputs says it only of `anyOf` in a strict schema.
    toolSchema: {
      source: REPORTED,
      message:
        "Invalid schema for function: it must have type 'object' and no oneOf, anyOf, allOf, enum or not at the top level.",
      isBroken: ({ tools = [] }) =>
        tools.some(
          ({ parameters: top }) =>
            top.type !== 'object' || top.oneOf || top.anyOf || top.allOf || top.enum || top.not,
        ),
    },
    strictSchema: {
      source: `${DOCS}/guides/function-calling`,
      message:
        "Invalid schema for function: in strict mode 'additionalProperties' must be false, and every field required.",
      isBroken: ({ tools = [] }) =>
        tools.some(({ strict, parameters }) => strict && schemasIn(parameters).some(isOpen)),
    },
    callId: {
      source: REPORTED,
      message: "Invalid 'call_id': expected a string of 1 to 64 characters.",
      isBroken: (body) => callIds(body, 'function_call').some((id) => !/^.{1,64}$/.test(id)),
    },
    results: {
      source: REPORTED,
      message: 'No tool output found for a function call, or no call for an output.',
      isBroken: (body) =>
        !isSame(callIds(body, 'function_call').sort(), callIds(body, 'function_call_output').sort()),
    },
    unstored: {
      source: REPORTED,
      message: 'Item not found. Items are not persisted when `store` is set to false.',
      isBroken: (body) =>
        body.store === false &&
        (ofType(body, 'item_reference').length > 0 ||
          ofType(body, 'reasoning').some((item) => !item.encrypted_content)),
    },
    encrypted: {
      source: REPORTED,
      message: 'The encrypted content for an item could not be verified.',
      isBroken: (body, { model }) =>
        ofType(body, 'reasoning').some((item) => !isSigned(item.encrypted_content, model, item.id)),
    },
    followingItem: {
      source: REPORTED,
      message: "An item of type 'reasoning' was provided without its required following item.",
      isBroken: ({ input }) =>
        input.some(
          (item, at) =>
            item.type === 'reasoning' && (!input[at + 1] || block(input[at + 1]).role !== 'assistant'),
        ),
    },
    precedingReasoning: {
      source: REPORTED,
      message: "An item of type 'message' was provided without its required 'reasoning' item.",
      isBroken: ({ input }) =>
        input.some((item, at) => item.id?.startsWith('msg_after_') && input[at - 1].type !== 'reasoning'),
    },
  },
  // https://developers.openai.com/api/docs/guides/prompt-caching. Only its earlier versions give the step.
  cache: { leastTokens: 1024, stepTokens: 128 },
  blocks: ({ tools = [], input }) => [
    ...tools.map((value) => ({ role: 'tools', value })),
    ...input.map(block),
  ],
  toolNames: ({ tools = [] }) => tools.map(({ name }) => name),
  cap: (body) => body.max_output_tokens,

  write({ model, body, parts, finish, usage, newId }) {
    const output = [];
    const stream = [];
    for (const [at, part] of parts.entries()) {
      let item, start, deltas;
      if (part.type === 'call') {
        const ids = { id: `fc_${newId()}`, call_id: `call_${newId()}` };
        item = { type: 'function_call', ...ids, name: part.name, arguments: part.args, status: 'completed' };
        start = { ...item, arguments: '', status: 'in_progress' };
        deltas = halves(part.args).map((delta) => ({
          type: 'response.function_call_arguments.delta',
          delta,
        }));
      } else if (part.type === 'reasoning') {
        const id = `rs_${newId()}`;
        const sealed = body.include?.includes('reasoning.encrypted_content') ? sign(model, id) : undefined;
        const summary = part.text === '' ? [] : [{ type: 'summary_text', text: part.text }];
        item = { type: 'reasoning', id, summary, encrypted_content: sealed };
        start = { type: 'reasoning', id, summary: [] };
        deltas = summary.flatMap(({ text }) => [
          { type: 'response.reasoning_summary_part.added', summary_index: 0 },
          { type: 'response.reasoning_summary_text.delta', summary_index: 0, delta: text },
          { type: 'response.reasoning_summary_part.done', summary_index: 0 },
        ]);
      } else {
        const id = `msg_${parts[at - 1]?.type === 'reasoning' ? 'after_' : ''}${newId()}`;
        const phase = part.type === 'commentary' || finish === 'calls' ? 'commentary' : 'final_answer';
        start = { type: 'message', role: 'assistant', id, phase, content: [] };
        item = { ...start, content: [{ type: 'output_text', text: part.text, annotations: [] }] };
        deltas = halves(part.text).map((delta) => ({ type: 'response.output_text.delta', delta }));
      }
      output.push(item);
      stream.push(
        { type: 'response.output_item.added', output_index: at, item: start },
        ...deltas.map((delta) => ({ ...delta, item_id: item.id, output_index: at })),
        { type: 'response.output_item.done', output_index: at, item },
      );
    }
    const reason = { length: 'max_output_tokens', refusal: 'content_filter' }[finish];
    const head = { id: `resp_${newId()}`, created_at: 0, model };
    const document = {
      ...head,
      output,
      incomplete_details: reason && { reason },
      usage: {
        input_tokens: usage.input,
        input_tokens_details: { cached_tokens: usage.cacheRead },
        output_tokens: usage.output,
      },
    };
    const end = { type: reason ? 'response.incomplete' : 'response.completed', response: document };
    return {
      events: [{ type: 'response.created', response: head }, ...stream, end],
      document,
      echo: output.map(block),
    };
  },

  error: (status, message) => ({
    error: { type: status < 500 ? 'invalid_request_error' : 'server_error', message },
  }),
  tooLong: () => 'Your input exceeds the context window of this model.',
};
