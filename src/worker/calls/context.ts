import { z } from 'zod';
import type { Json, JsonObject } from '../../core/json.js';
import type { Effect } from '../../core/plan/schema.js';
import type { Sent, ToolCall } from '../../core/run/call.js';
import { outputSchema, runErrorSchema } from '../../core/view/schema.js';
import type { Ended, Journal } from '../../platform/journal/journal.js';
import type { Bucket, Store } from '../../platform/store/store.js';
import { type Grant, loadGrant } from '../../tools/permissions/grant.js';
import { Policy } from '../../tools/permissions/policy.js';
import type { PermissionRequest } from '../../tools/permissions/request.js';
import type { Permissions } from '../../tools/permissions/schema.js';
import type { Discard } from '../../tools/shell/discards.js';
import type { Toolbox } from '../../tools/toolbox.js';
import type { Surroundings } from '../../workspace/command/environment.js';
import type { Spool } from '../../workspace/command/spool.js';
import type { MountedCopy } from '../../workspace/copies/mounted.js';
import type { OwnServers } from '../../workspace/network/own-servers.js';
import type { Sandbox } from '../../workspace/sandbox/index.js';
import type { RawPath } from '../../workspace/snapshots/change.js';
import { openScratchDir, type ScratchDir } from '../files/scratch-dir.js';
import type { AgentsConfig } from '../outside/profiles.js';
import type { CommandQueue } from './command-queue.js';

/** What a worker makes calls with. */
export interface CallDeps {
  store: Store;
  journal: Journal;
  spool: Spool;
  commands: CommandQueue;
  surroundings: Surroundings;
  tools: Pick<Toolbox, 'get' | 'list'>;
  sandbox: Sandbox;
  /** What no command's proxy connects to. */
  ownServers(): OwnServers;
  /** These two are of the worker's own config. */
  permissions: Permissions;
  agents: AgentsConfig;
  /** Whether the worker's config lets a run work in this folder. */
  hasWorkspace(folder: string): boolean;
  /** Where snapshots, private copies and scratch folders are kept: a real path, hidden from commands and file tools. */
  workDir: string;
  /** The hidden paths inside a root, which its snapshots and copies leave out. */
  excluded(root: string): RawPath[];
}

/** How the activity that makes a call stands with its run. */
export interface Activity {
  /** The run wants the work ended. */
  stop: AbortSignal;
  /** Nobody waits for this activity's result any more. If `stop` is not aborted by then, another takes over. */
  lapsed: AbortSignal;
  /** Brings both up to date. It asks Temporal only if the worker has not heard of the run lately. */
  catchUp(): Promise<void>;
}

/** One call, and all that it is made with. */
export interface CallContext {
  deps: CallDeps;
  call: Sent<ToolCall>;
  bucket: Bucket;
  grant: Grant;
  policy: Policy;
  /** The private copy in which the call really works, if any. */
  copy?: MountedCopy;
  scratchDir?: ScratchDir;
  /** The paths, from the repository's root, that this run alone has changed since their last commit. */
  ownPaths?(): Promise<Set<RawPath>>;
}

export async function loadCallContext(
  deps: CallDeps,
  call: Sent<ToolCall>,
  mounted?: MountedCopy,
): Promise<CallContext> {
  const { run } = call;
  const bucket = deps.store.run(run.id);
  const grant = await loadGrant(bucket, run.grant);
  const scratchDir = run.scratchDir && (await openScratchDir(deps, run, mounted));
  const copy = mounted && scratchDir ? { ...mounted, except: scratchDir.path } : mounted;
  const policy = new Policy(
    deps.permissions,
    grant.permissions,
    deps.sandbox,
    call.folder,
    copy,
    run.remembered?.hosts,
    scratchDir?.elsewhere ? undefined : scratchDir?.path,
  );
  const held: Sent<ToolCall> = call.scratch ? { ...call, readonly: true } : call;
  return {
    deps,
    call: held,
    bucket,
    grant,
    policy,
    copy,
    scratchDir,
  };
}

const commandEnd = {
  /** Of a command that ended by itself. */
  exitCode: z.int().optional(),
  /** The end of what a command printed. */
  printed: z.string().optional(),
};

/** How one attempt at a command or a tool ended. This is what the journal keeps. */
export const resultSchema = z.discriminatedUnion('ok', [
  z.object({ ok: z.literal(true), output: outputSchema, ...commandEnd }),
  z.object({
    ok: z.literal(false),
    error: runErrorSchema,
    /** It was cut short, so its effect may or may not have happened. */
    interrupted: z.literal(true).optional(),
    ...commandEnd,
  }),
]);

export type Result = z.infer<typeof resultSchema>;

export interface Attempt {
  /** The journal entry that this attempt has claimed. */
  entry: string;
  idempotencyKey: string;
  signal: AbortSignal;
}

/** A command or a tool call with its values filled in. */
export interface ResolvedCall {
  /** All that makes it this call and no other. Its key is made from this. */
  request: JsonObject;
  /** The call as people are shown it. */
  subject: JsonObject;
  /** All that an approval of it releases. */
  shown(): JsonObject | Promise<JsonObject>;
  /** What whoever approves it should know. */
  warning?: string;
  permission: PermissionRequest;
  effect: Effect;
  /**
   * Undefined if it provably changes no file in the folder. A file tool gives the `path` on the disk, which is in the
   * copy if there is one. Any other call is `confined` if the sandbox keeps it inside the workspace.
   */
  writes?: { path: string } | { line?: string; confined: boolean };
  /** It may change something other than the folder's files. */
  outside: boolean;
  /** Its git commands that throw work away, with absolute folders. Only those of a model in the user's own folder. */
  discards?: () => Discard[];
  /** It needs no journal. */
  pure?: boolean;
  /** It outlives its worker, and another attempt on the same machine joins it. */
  detached: boolean;
  /** How long it may go on after its call has returned. */
  backgroundMs?: number;
  /** Of detached work: what its host needs to join it without the call. */
  memo?: Json;
  /** If it is interrupted, its caller is told so, and no person is asked. */
  tellsDoubt?: boolean;
  run(attempt: Attempt): Promise<Ended<Result>>;
  /** The tool's own answer to whether an interrupted attempt had its effect. */
  probe?: (idempotencyKey: string, signal: AbortSignal) => Promise<boolean | undefined>;
}

const STRICTNESS: Effect[] = ['read', 'idempotent', 'once'];

export function authorOf({ author }: ToolCall, tainted: boolean): PermissionRequest['author'] {
  return author === 'person' && tainted ? 'tainted' : author;
}

export function stricter(a: Effect, b: Effect): Effect {
  return STRICTNESS.indexOf(a) > STRICTNESS.indexOf(b) ? a : b;
}

/** Only a person can declare a call safer than it looks. A check's effect is Belay's word, not its author's. */
export function effectFor(
  { effect, role }: ToolCall,
  author: PermissionRequest['author'],
  computed: Effect,
): Effect {
  if (effect === undefined) return computed;
  return author === 'person' || role === 'check' ? effect : stricter(effect, computed);
}
