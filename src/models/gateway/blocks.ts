// Responses and Messages both give a reply as a row of blocks, and stream each one to its end before the next begins.
import { writeJson } from '../../core/json-text.js';
import { parseJson } from '../../core/plan/references.js';
import type { AssistantMessage, Delta, ToolRequest } from '../contract.js';
import { callsOf } from '../parts.js';
import { sealOf } from './seal.js';

/** A call's `text` is its arguments. */
export type Block =
  | { type: 'text'; text: string }
  | { type: 'reasoning'; text: string; seal?: string }
  | { type: 'call'; text: string; id: string; name: string };

interface BlockWriter {
  open(block: Block): void;
  append(block: Block, text: string): void;
  close(block: Block): void;
}

export function argumentsText({ args, raw }: ToolRequest): string {
  return raw ?? writeJson(args);
}

/** The seal goes on the first reasoning, or in front as reasoning with no text. */
export function blocksOf(message: AssistantMessage): Block[] {
  const blocks = message.parts.flatMap((part): Block[] => {
    if (part.type === 'call')
      return [{ type: 'call', id: part.id, name: part.name, text: argumentsText(part) }];
    return part.text === '' ? [] : [{ type: part.type, text: part.text }];
  });
  const seal = sealOf(message);
  if (seal === undefined) return blocks;
  const first = blocks.find((block) => block.type === 'reasoning');
  if (!first) return [{ type: 'reasoning', text: '', seal }, ...blocks];
  first.seal = seal;
  return blocks;
}

/** Puts a provider's deltas in that order. Some providers mix the arguments of several calls. */
export class BlockStream {
  private readonly blocks: Block[] = [];
  /** The index of the open block. Those after it are held back. */
  private at = -1;

  constructor(private readonly writer: BlockWriter) {}

  add(delta: Delta): void {
    if (delta.of === 'call') return this.begin({ type: 'call', id: delta.id, name: delta.name, text: '' });
    const last = this.blocks.at(-1);
    const block =
      delta.of === 'arguments'
        ? this.blocks.findLast((one) => one.type === 'call' && one.id === delta.id)
        : last?.type === delta.of && last;
    if (delta.text === '') return;
    if (block) this.append(block, delta.text);
    else if (delta.of !== 'arguments') this.begin({ type: delta.of, text: delta.text });
  }

  /** `shows` tells which of the blocks that were never streamed the client is given. */
  finish(message: AssistantMessage, shows: (block: Block) => boolean = () => true): void {
    const rest = this.blocks.length === 0 ? blocksOf(message) : this.restOf(message);
    this.blocks.push(...rest.filter(shows));
    while (this.at < this.blocks.length) this.advance();
  }

  /** A provider may give a call, or its empty arguments, only at the end. So it is with signatures. */
  private restOf(message: AssistantMessage): Block[] {
    const streamed = this.blocks.filter((block) => block.type === 'call');
    const calls = callsOf(message);
    const late = calls.flatMap((call): Block[] => {
      const at = streamed.findIndex(({ id }) => id === call.id);
      const [block] = at < 0 ? [] : streamed.splice(at, 1);
      if (!block) return [{ type: 'call', id: call.id, name: call.name, text: argumentsText(call) }];
      if (block.text === '') this.append(block, argumentsText(call));
      return [];
    });
    // Clients take the last block of a turn for its answer, and providers need reasoning back only within a turn.
    const seal = calls.length > 0 ? sealOf(message) : undefined;
    return seal === undefined ? late : [{ type: 'reasoning', text: '', seal }, ...late];
  }

  private begin(block: Block): void {
    this.blocks.push(block);
    while (this.at < this.blocks.length - 1 && mayEnd(this.blocks[this.at])) this.advance();
  }

  private append(block: Block, text: string): void {
    block.text += text;
    if (block === this.blocks[this.at]) this.writer.append(block, text);
  }

  private advance(): void {
    const [open, next] = [this.blocks[this.at], this.blocks[this.at + 1]];
    this.at++;
    if (open) this.writer.close(open);
    if (!next) return;
    this.writer.open(next);
    if (next.text !== '') this.writer.append(next, next.text);
  }
}

function mayEnd(block: Block | undefined): boolean {
  return block?.type !== 'call' || parseJson(block.text) !== undefined;
}

const LONGEST_SILENCE_MS = 10_000;

/** Clients give up on a silent stream. `isDue` tells when a model's work that is not shown calls for a sign of life. */
export class Silence {
  private sinceMs = Date.now();

  end(): void {
    this.sinceMs = Date.now();
  }

  get isDue(): boolean {
    return Date.now() - this.sinceMs >= LONGEST_SILENCE_MS;
  }
}
