// What the gateway's core knows of a client's API, and the parts from which each of those edges reads a request.
import { z } from 'zod';
import { invalid } from '../../core/api/request-error.js';
import { rounded } from '../../core/exact-number.js';
import { writeJson } from '../../core/json-text.js';
import { isObject, type JsonObject } from '../../core/json.js';
import { formatPath } from '../../core/plan/path.js';
import type { Problem } from '../../core/plan/schema.js';
import type { Delta, Effort, Message, ModelReply, ModelRequest, ToolSpec } from '../contract.js';
import type { UserPart } from '../history.js';
import { GatewayError } from './errors.js';

export interface Wire {
  /** Throws a `GatewayError`. The body may hold exact numbers, as `readJson` gives them. */
  read(body: unknown): Asked;
  errorBody(error: GatewayError): JsonObject;
}

export interface Asked {
  model: string;
  stream: boolean;
  maxOutputTokens?: number;
  /** The body's `prompt_cache_key`, by which some agents name their conversation. */
  cacheKey?: string;
  request: Omit<ModelRequest, 'maxOutputTokens'>;
  /** It may hold exact numbers, so it is sent with `writeJson`. */
  whole(model: string, reply: ModelReply): JsonObject;
  events(model: string, write: (text: string) => void): Events;
}

/** A reply as server-sent events. `finish` writes whatever `add` was not given, so alone it writes the whole reply. */
export interface Events {
  add(delta: Delta): void;
  finish(reply: ModelReply): void;
  fail(error: GatewayError): void;
}

export function eventText(type: string, fields: JsonObject): string {
  return `event: ${type}\ndata: ${writeJson({ type, ...fields })}\n\n`;
}

export function readBody<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = schema.safeParse(body, { reportInput: true });
  if (result.success) return result.data;
  const problems = result.error.issues.map((issue): Problem => {
    const path = formatPath(issue.path.filter((key) => typeof key !== 'symbol'));
    if (issue.input === undefined) return { code: 'missing_field', path, message: `"${path}" is required` };
    return { code: 'invalid_value', path, message: issue.message.replace(/^Invalid (input|option): /, '') };
  });
  const [first] = problems;
  const { message } = invalid('The request is not valid', problems);
  throw new GatewayError(400, message, { code: first?.code, param: first?.path || undefined });
}

/** The body was JSON, so checking what is inside would only delay the reply. */
export const anyObject = z.custom<JsonObject>(isObject, 'expected an object');
export const jsonSchemaField = anyObject.transform((schema) => rounded(schema));
export const nameField = z.string().min(1);
export const imageAddress = z
  .string()
  .regex(
    /^(https?:\/\/|data:image\/[\w.+-]+[^,]{0,200};base64,)/,
    'expected a web address or a base64 data: URL',
  );

/** An optional setting, in which 1.0 is the amount 1. */
export function amount(schema: z.ZodType<number>): z.ZodType<number | undefined> {
  return z.preprocess((value) => rounded(value ?? undefined), schema.optional()).optional();
}

/** A list of parts, for which a string stands as one part of the type `textType`. */
export function partsField<T>(part: z.ZodType<T>, textType = 'text'): z.ZodType<T[]> {
  return z.preprocess(
    (content) => (typeof content === 'string' ? [{ type: textType, text: content }] : content),
    z.array(part),
  );
}

const NEAREST_EFFORTS = new Map<unknown, Effort>([
  ['none', 'none'],
  ['minimal', 'low'],
  ['low', 'low'],
  ['medium', 'medium'],
  ['high', 'high'],
  ['xhigh', 'high'],
  ['max', 'high'],
]);

/** Vendors keep adding levels, so an unknown one leaves the effort to the provider. */
export const effortField = z
  .unknown()
  .transform((level) => NEAREST_EFFORTS.get(level))
  .optional();

export const NO_ARGUMENTS: JsonObject = { type: 'object', properties: {} };

export function checkedChoice(
  choice: ModelRequest['toolChoice'],
  tools: ToolSpec[],
): ModelRequest['toolChoice'] {
  if (typeof choice !== 'object' || tools.some(({ name }) => name === choice.name)) return choice;
  const message = `tool_choice names ${JSON.stringify(choice.name)}, which is not among the tools.`;
  throw new GatewayError(400, message, { code: 'invalid_value', param: 'tool_choice' });
}

/**
 * Agents offer the vendor's own tools, such as web search, beside theirs, and can do without. A request that offers
 * nothing else is there to use one, and a model without it would make the result up.
 */
export function checkHostedTools(givenCount: number, offered: ToolSpec[]): void {
  if (givenCount === 0 || offered.length > 0) return;
  const message = "The request's only tools run at a vendor, and the gateway offers none of those.";
  throw new GatewayError(400, `${message} Use a tool that the client runs.`, {
    code: 'invalid_value',
    param: 'tools',
  });
}

export function joinedText(parts: UserPart[]): string {
  return parts.flatMap((part) => ('text' in part ? part.text : [])).join('\n\n');
}

/** Not every provider takes an image in a tool's result, so it follows as the user's. */
export function resultMessages(
  call: { id: string; name: string | undefined; isError?: true },
  parts: UserPart[],
): Message[] {
  const result: Message = { role: 'tool', ...call, name: call.name ?? 'a tool', text: joinedText(parts) };
  const images = parts.filter((part) => 'image' in part);
  return images.length === 0 ? [result] : [result, { role: 'user', content: images }];
}
