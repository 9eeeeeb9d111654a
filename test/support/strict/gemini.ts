// Google's generateContent, with a Gemini 3 model.
import { isObject } from '../../../src/core/json.js';
import { argumentsObject, type Block, type Format, isSame, isSigned, REPORTED, sign } from './format.js';

const REFERENCE = 'https://ai.google.dev/api/generate-content';
const SIGNATURES = 'https://ai.google.dev/gemini-api/docs/thought-signatures';
/** What SIGNATURES allows on a call that Gemini did not make. */
const STAND_INS = ['skip_thought_signature_validator', 'context_engineering_is_the_way_to_go'];

const declared = ({ tools = [] }) => tools.flatMap((tool) => tool.functionDeclarations ?? []);
const namesOf = (content, key) => (content?.parts ?? []).flatMap((part) => part[key]?.name ?? []);
const partsOf = ({ contents }) => contents.flatMap(({ parts }) => parts);
const signedAs = (part) => part.functionCall?.name ?? part.text;

function block(role, part): Block {
  if (part.functionResponse)
    return { role: 'tool', value: part, text: part.functionResponse.response.content };
  return { role: role === 'model' ? 'assistant' : role, value: part, text: part.text };
}

export const gemini: Format = {
  rules: {
    role: {
      source: REFERENCE,
      message: 'Please use a valid role: user, model.',
      isBroken: ({ contents }) => contents.some(({ role }) => role !== 'user' && role !== 'model'),
    },
    emptyParts: {
      source: REPORTED,
      message: 'contents.parts must not be empty.',
      isBroken: ({ contents }) => contents.some(({ parts }) => parts.length === 0),
    },
    // The rule on the first character is Vertex AI's.
    toolName: {
      source: REFERENCE,
      message:
        'Invalid function name. Must start with a letter or an underscore, with a maximum length of 128.',
      isBroken: (body) => declared(body).some(({ name }) => !/^[A-Za-z_][\w.:-]{0,127}$/.test(name)),
    },
    parameters: {
      source: REPORTED,
      message: 'Invalid JSON payload received. Unknown name at function_declarations.parameters.',
      isBroken: (body) =>
        declared(body).some(({ parameters = {} }) =>
          /"(additionalProperties|\$schema|\$ref)":/.test(JSON.stringify(parameters)),
        ),
    },
    thinkingConfig: {
      source: 'https://ai.google.dev/gemini-api/docs/gemini-3',
      message: 'You can only set only one of thinking budget and thinking level.',
      isBroken: ({ generationConfig: { thinkingConfig = {} } = {} }) =>
        'thinkingLevel' in thinkingConfig && 'thinkingBudget' in thinkingConfig,
    },
    thinkingLevel: {
      source: REPORTED,
      message: 'Thinking level MINIMAL is not supported for this model.',
      isBroken: ({ generationConfig }, { model }) =>
        generationConfig?.thinkingConfig?.thinkingLevel === 'minimal' &&
        /-pro|gemini-(3\.[78]|4)/.test(model),
    },
    // From Gemini 3.6 on. Here it holds for every model.
    prefill: {
      source: 'https://ai.google.dev/gemini-api/docs/whats-new-gemini-3.6',
      message: 'Requests ending with a model turn are not supported.',
      isBroken: ({ contents }) => contents.at(-1).role === 'model',
    },
    callArguments: {
      source: REFERENCE,
      message: "Invalid value at 'function_call.args' (google.protobuf.Struct).",
      isBroken: (body) => partsOf(body).some(({ functionCall: call }) => call && !isObject(call.args ?? {})),
    },
    callOrder: {
      source: REPORTED,
      message:
        'Please ensure that function call turn comes immediately after a user turn or after a function response turn.',
      isBroken: ({ contents }) =>
        contents.some(
          (content, at) => namesOf(content, 'functionCall').length > 0 && contents[at - 1]?.role !== 'user',
        ),
    },
    results: {
      source: REPORTED,
      message:
        'Please ensure that the number of function response parts is equal to the number of function call parts.',
      isBroken: ({ contents }) =>
        [...contents, undefined].some(
          (content, at) =>
            !isSame(namesOf(contents[at - 1], 'functionCall'), namesOf(content, 'functionResponse')),
        ),
    },
    unsigned: {
      source: SIGNATURES,
      message: 'Function call is missing a thought_signature in functionCall parts.',
      isBroken({ contents }) {
        const turn = contents.findLastIndex(
          ({ role, parts }) => role === 'user' && parts.some((part) => part.text),
        );
        const firstCalls = contents
          .slice(turn)
          .flatMap(({ parts }) => parts.find((part) => part.functionCall) ?? []);
        return firstCalls.some((part) => !part.thoughtSignature);
      },
    },
    signature: {
      source: REPORTED,
      message: 'Corrupted thought signature.',
      isBroken: (body, { model }) =>
        partsOf(body).some(
          ({ thoughtSignature: given, ...part }) =>
            given && !STAND_INS.includes(given) && !isSigned(given, model, signedAs(part)),
        ),
    },
  },
  // https://ai.google.dev/gemini-api/docs/caching
  cache: { leastTokens: 4096 },
  blocks: (body) => [
    ...declared(body).map((value) => ({ role: 'tools', value })),
    ...(body.systemInstruction?.parts ?? []).map((part) => block('system', part)),
    ...body.contents.flatMap(({ role, parts }) => parts.map((part) => block(role, part))),
  ],
  toolNames: (body) => declared(body).map(({ name }) => name),
  cap: (body) => body.generationConfig?.maxOutputTokens,

  write({ model, parts, finish, usage, newId }) {
    const written = parts
      .filter((part) => part.type === 'call' || part.text !== '')
      .map((part) =>
        part.type === 'call'
          ? { functionCall: { id: newId(), name: part.name, args: argumentsObject(part.args) } }
          : { text: part.text, thought: part.type === 'reasoning' || undefined },
      );
    const bearer = written.find((part) => part.functionCall) ?? written.at(-1);
    const signature = bearer && { thoughtSignature: sign(model, signedAs(bearer)) };
    const signed = written.map((part) => (part === bearer ? { ...part, ...signature } : part));
    // In a stream, the signature of a text comes after it, in a part of its own.
    const streamed = !bearer || bearer.functionCall ? signed : [...written, { text: '', ...signature }];
    const chunk = (some, finishReason?) => ({
      candidates: [{ content: { role: 'model', parts: some }, finishReason }],
    });
    const reason = { length: 'MAX_TOKENS', refusal: 'SAFETY' }[finish] ?? 'STOP';
    const usageMetadata = {
      promptTokenCount: usage.input,
      cachedContentTokenCount: usage.cacheRead,
      candidatesTokenCount: usage.output,
      totalTokenCount: usage.input + usage.output,
    };
    return {
      events: [...streamed.map((part) => chunk([part])), { ...chunk([], reason), usageMetadata }],
      document: { ...chunk(signed, reason), usageMetadata },
      echo: signed.map((part) => block('model', part)),
    };
  },

  error: (code, message) => ({
    error: { code, message, status: { 400: 'INVALID_ARGUMENT', 404: 'NOT_FOUND' }[code] ?? 'UNAVAILABLE' },
  }),
  tooLong: (tokens, window) =>
    `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${window}).`,
};
