import { createHash } from 'node:crypto';
import { readJson } from '../../../src/core/json-text.js';
import { canonical } from '../../../src/core/json.js';

/** The source of a rule for which no page of the provider's was found, only its error as users have quoted it. */
export const REPORTED = 'a reported error';

/** Something that a provider answers with a 400. */
export interface Rule {
  /** The page where the provider says so, its SDK's source, or `REPORTED`. */
  source: string;
  message: string;
  isBroken(body, context: { model: string; headers: Record<string, string> }): unknown;
}

/** A piece of a prompt, in the order in which the model reads them. `marked` ones carry a cache marker. */
export interface Block {
  role: 'tools' | 'system' | 'user' | 'assistant' | 'tool';
  value: unknown;
  /** What a script is shown of it. */
  text?: string;
  marked?: boolean;
}

/** A part of a scripted reply. `args` are JSON text. */
export type Part =
  { type: 'reasoning' | 'text' | 'commentary'; text: string } | { type: 'call'; name: string; args: string };

export interface Writing {
  model: string;
  body;
  parts: Part[];
  finish: 'stop' | 'calls' | 'length' | 'refusal';
  usage: { input: number; cacheRead: number; cacheWrite: number; output: number };
  /** Nine letters and digits, new each time. */
  newId(): string;
}

/** How a provider's cache finds a prefix. Entries are written at markers or, with none needed, at a request's end. */
export interface CacheRules {
  leastTokens: number;
  /** A hit is rounded down to a multiple of this. */
  stepTokens?: number;
  /** It needs markers, and looks this many blocks back from each. */
  lookBack?: number;
  /** It caches only among requests that have the same value in this field. */
  keyField?: string;
}

export interface Format {
  rules: Record<string, Rule>;
  cache: CacheRules;
  blocks(body): Block[];
  toolNames(body): string[];
  cap(body): number | undefined;
  /** Thinking that the provider would leave out without a word. */
  drops?(body, model: string): boolean;
  /** The reply as a stream and as one document, and the blocks that it is when sent back unchanged. */
  write(writing: Writing): { events: object[]; document: object; echo: Block[] };
  error(status: number, message: string): object;
  tooLong(tokens: number, window: number): string;
}

export const hashOf = (...values) =>
  createHash('sha256').update(canonical(values)).digest('hex').slice(0, 24);
export const hasTwins = (list) => new Set(list).size < list.length;
export const isSame = (a, b) => canonical(a) === canonical(b);
/** A text in two pieces, as a stream would bring it. */
export const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)];

/** A call that was cut off has no arguments in a format that sends them as an object. */
export function argumentsObject(text: string) {
  try {
    return readJson(text);
  } catch {
    return {};
  }
}

/** A signature that says what it was made for, so that a mock needs no memory to check it. */
export function sign(model: string, ...content) {
  const nonce = hashOf(Math.random()).slice(0, 8);
  return `${nonce}.${hashOf(nonce, model, content)}`;
}

export function isSigned(signature, model: string, ...content) {
  const [nonce, hash] = String(signature).split('.');
  return hash === hashOf(nonce, model, content);
}
