import type { Tool as Listed } from '@modelcontextprotocol/client';
import { z } from 'zod';
import { durationMs } from '../../core/duration.js';
import { isObject, type Json } from '../../core/json.js';
import { LONGEST_TIMER_MS } from '../../core/limits.js';
import { CallFailure } from '../../core/run/call.js';
import { errorMessage } from '../../core/text.js';
import type { Surroundings } from '../../workspace/command/environment.js';
import { CallLost, type Tool, type ToolContext, UnfitResult } from '../tool.js';
import { effectOf, inputOf, outputOf, textOf } from './convert.js';
import { masker } from './masker.js';
import type { ServerConfig } from './schema.js';
import type { Session } from './session.js';

const MESSAGE_CHARS = 2500;
const INSTRUCTION_CHARS = 4000;

/** A configured server. It is connected when first needed, and again when needed after a loss. */
export class McpServer {
  /** As last listed. They stay known while the server is away. */
  tools: Tool[] | undefined;
  /** Why the last attempt to connect failed, if it did. */
  failure: { message: string; timedOut: boolean } | undefined;
  #session: Session | undefined;
  #opening: Promise<Session> | undefined;
  readonly #stop = new AbortController();
  readonly #mask: (text: string) => string;

  constructor(
    readonly name: string,
    private readonly config: ServerConfig,
    private readonly place: { dir: string; surroundings: Surroundings },
  ) {
    this.#mask = masker(config, place.surroundings.env);
  }

  /** Rejects with a `CallFailure` that gives the server's own error. */
  connect(): Promise<Session> {
    if (this.#opening) return this.#opening;
    if (this.#session && !this.#session.closed && !this.#session.changed)
      return Promise.resolve(this.#session);
    return (this.#opening = this.#open().finally(() => (this.#opening = undefined)));
  }

  async close(): Promise<void> {
    this.#stop.abort(new Error('Belay is stopping'));
    await this.#opening?.catch(() => undefined);
    await this.#session?.close();
  }

  async #open(): Promise<Session> {
    const { Session } = await import('./session.js');
    const { startTimeout = '20s' } = this.config;
    const deadline = AbortSignal.timeout(Math.min(durationMs(startTimeout), LONGEST_TIMER_MS));
    const signal = AbortSignal.any([deadline, this.#stop.signal]);
    if (this.#session && !this.#session.closed) {
      // Calls may be running on this session, so a failed listing leaves it open, with the tools it had.
      const session = this.#session;
      await session
        .list(signal)
        .then((listed) => this.#keep(listed, session))
        .catch(() => undefined);
      return session;
    }
    // The handshake goes first: an older server may hang or exit at any other opening.
    const reasons: string[] = [];
    for (const era of ['handshake', 'stateless'] as const) {
      let session: Session | undefined;
      try {
        signal.throwIfAborted();
        session = new Session(this.config, this.place.dir, this.place.surroundings, era);
        this.#keep(await session.open(signal), session);
        this.failure = undefined;
        return (this.#session = session);
      } catch (error) {
        const cause = deadline.aborted ? `no answer within its startTimeout of ${startTimeout}` : error;
        const mayBeStateless = session?.refusedHandshake(error);
        await session?.close();
        reasons.push(session?.explain(cause) ?? errorMessage(cause));
        if (!mayBeStateless) break;
      }
    }
    const why = reasons.join('. Without a handshake: ');
    const message = this.#shown(`The MCP server "${this.name}" is not available: ${why}`);
    this.failure = { message, timedOut: deadline.aborted };
    throw new CallFailure('tool_failed', message);
  }

  #keep(listed: Listed[], session: Session): void {
    const instructions =
      this.#mask(session.instructions?.trim() ?? '').slice(0, INSTRUCTION_CHARS) || undefined;
    this.tools = listed.map((entry) => ({ ...this.#toolOf(entry), instructions }));
  }

  #toolOf(listed: Listed): Tool {
    return {
      name: `${this.name}__${listed.name}`,
      description: listed.description ?? listed.title ?? '',
      input: inputOf(listed),
      inputSchema: z.record(z.string(), z.json()).parse(listed.inputSchema),
      effect: effectOf(listed, this.config),
      origin: 'mcp',
      withExact: (read, args) => ({ ...(isObject(read) && read), ...args }),
      run: (args, context) => this.#call(listed.name, isObject(args) ? args : {}, context),
    };
  }

  async #call(tool: string, args: Record<string, unknown>, context: ToolContext): Promise<Json> {
    const { idempotencyKey, signal } = context;
    const name = `${this.name}__${tool}`;
    const session = await this.#live(signal);
    const result = await session.call(tool, args, idempotencyKey, signal).catch((error: unknown) => {
      if (signal.aborted) throw error;
      if (error instanceof UnfitResult) throw new UnfitResult(this.#shown(error.message));
      throw error instanceof CallLost
        ? new CallLost(this.#shown(`${name} was sent, but its answer was lost: ${error.message}`))
        : new CallFailure('tool_failed', this.#shown(`${name} failed: ${session.explain(error)}`));
    });
    if (!result.isError) return outputOf(result, this.#mask);
    const why = textOf(result) || JSON.stringify(result.structuredContent ?? 'no reason given');
    throw new CallFailure('tool_failed', this.#shown(`${name} failed: ${why}`));
  }

  /** A ping finds out that the server has gone or restarted, before a call is sent and left in doubt. */
  async #live(signal: AbortSignal): Promise<Session> {
    const session = await this.connect();
    if (await session.answers(signal)) return session;
    await session.close();
    return this.connect();
  }

  #shown(message: string): string {
    return this.#mask(message).slice(0, MESSAGE_CHARS);
  }
}
