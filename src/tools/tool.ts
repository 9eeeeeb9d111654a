import type { z } from 'zod';
import type { ToolInfo } from '../core/api/listings.js';
import type { Json, JsonObject } from '../core/json.js';
import type { Effect } from '../core/plan/schema.js';
import type { MountedCopy } from '../workspace/copies/mounted.js';

export interface ToolContext {
  /** The same for a call, its probe and its repeat after a doubt. Hand it to whatever can deduplicate. */
  idempotencyKey: string;
  /** Aborted when the run is cancelled or the step's timeout passes. */
  signal: AbortSignal;
  /** The run's folder, as an absolute path. In an isolated run or step, that is in its private copy. */
  workspace: string;
}

/** Where a call works. Belay's own code names each path as the user knows it, and the copy says where it really is. */
export interface Site {
  workspace: string;
  copy?: MountedCopy;
}

/** What a built-in tool is about to touch. The permission gate judges this, not the arguments. */
export type Access =
  /** `path` is absolute, with every link resolved; `written` is absolute, as the caller spelled it. */
  { kind: 'path'; path: string; written: string; writes: boolean } | { kind: 'url'; url: string };

/** The permission gate, for what a built-in tool meets only once it runs. */
export interface Guard {
  /** For each file that a listing or a search comes upon, by its absolute path. */
  mayRead(path: string): boolean;
  /**
   * For each request, redirects included, once its host has been looked up. `isPrivate` is undefined if that
   * found nothing. Throws a `denied` failure, or says whether a rule names the host.
   */
  checkUrl(url: string, address: { isPrivate: boolean | undefined }): boolean;
}

/** A short text that outlives the worker. */
export interface Note {
  read(): Promise<string | undefined>;
  write(text: string): Promise<void>;
}

export interface ProbeContext extends ToolContext, Site {
  /** What a call writes down before it acts, for its probe to read. */
  intent?: Note;
}

/** The headers of an `http` step that hold secrets, filled in and named in lower case, and the secrets by name. */
export interface SecretHeaders {
  headers: Record<string, string>;
  values: ReadonlyMap<string, string>;
}

export interface BuiltInContext extends ProbeContext {
  guard: Guard;
  /** The version of the call's file that its conversation last saw. With this, a model may overwrite no other. */
  seen?: Note;
  /** The result is a flow's value, so it is whole or it fails. Without this a model reads it, in pages and with notes. */
  whole?: boolean;
  secrets?: SecretHeaders;
}

export interface Tool<Input = unknown> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  /** The JSON Schema to show, where it was not made from `input`. */
  inputSchema?: JsonObject;
  /** What its MCP server tells models about using its tools. */
  instructions?: string;
  /** Whether an interrupted call may simply be run again. */
  effect: Effect;
  /** The result depends on the arguments alone, so the call needs no journal. */
  pure?: boolean;
  /** Default `built_in`. The others reach whatever they like, so the gate trusts only their effect. */
  origin?: ToolInfo['origin'];
  /** Where the effect depends on the arguments. */
  effectOf?(input: Input): Effect;
  access?(input: Input, workspace: string, copy?: MountedCopy): Access;
  /**
   * For a tool that sends JSON on: puts the parts of `args` that it sends back into `input`, with their exact
   * numbers. Any other tool gets plain numbers, and a long integer as text.
   */
  withExact?(input: Input, args: JsonObject): Input;
  run(input: Input, context: BuiltInContext): Json | Promise<Json>;
  /** Whether an interrupted call's effect happened; undefined if it cannot tell. */
  probe?(input: Input, context: ProbeContext): boolean | undefined | Promise<boolean | undefined>;
}

/** The call was sent, and its answer was lost. It is treated like a call that a crash cut off. */
export class CallLost extends Error {
  override name = 'CallLost';
}

/** The answer came, but cannot be believed. Asking again would bring the same, so only a `once` call is put in doubt. */
export class UnfitResult extends CallLost {}
