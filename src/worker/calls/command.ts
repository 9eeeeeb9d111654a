import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { JsonObject } from '../../core/json.js';
import { CallFailure, type CommandAction } from '../../core/run/call.js';
import { clip } from '../../core/text.js';
import type { Ended, Rejoin } from '../../platform/journal/journal.js';
import { commandPermission, isSandboxed } from '../../tools/permissions/command-request.js';
import type { Discard } from '../../tools/shell/discards.js';
import { pathFrom } from '../../tools/shell/folders.js';
import { oneLineLiteral } from '../../tools/shell/quoting.js';
import { commandEnvironment } from '../../workspace/command/environment.js';
import { block, readSupervisor } from '../../workspace/command/marks.js';
import { takeNotes } from '../../workspace/command/notes.js';
import { BACKGROUND_MS } from '../../workspace/command/session.js';
import { shareLogs } from '../../workspace/command/shared-logs.js';
import { type Launch, supervise } from '../../workspace/command/supervise.js';
import { asSeen, onDisk, realPath } from '../../workspace/sandbox/paths.js';
import { FIRST_OUTPUT_MS, inBackground, type Started, startedResult } from './background.js';
import { readResult } from './command-output.js';
import { checkArguments, type CommandPlace, preparePlace } from './command-place.js';
import {
  type Attempt,
  authorOf,
  type CallContext,
  type CallDeps,
  effectFor,
  type ResolvedCall,
  type Result,
} from './context.js';
import { fillCommand } from './fill-command.js';
import { networkOf } from './network.js';

const TIMED_OUT = "It was ended. Run less at once, or raise `timeout`, which the step's own limit bounds.";
const OR_BACKGROUND = ' A server or a watcher needs `background: true`.';

/** How long a supervisor that a dead worker had just started gets to make its claim. */
const STARTING_MS = 2000;
const NOTED_CHARS = 20_000;

/** All that it takes to wait for a command that has begun and read its result. Its claim keeps this. */
const memoSchema = z.object({
  step: z.string().nullable(),
  role: z.string(),
  timeoutMs: z.number(),
  sandbox: z
    .object({
      network: z.union([z.boolean(), z.array(z.string())]),
      readonly: z.boolean(),
      scratch: z.boolean().optional(),
    })
    .nullable(),
  background: z.boolean().optional(),
  largest: z.object({ name: z.string(), bytes: z.number() }).optional(),
});

type CommandMemo = z.infer<typeof memoSchema>;
type CommandDeps = Pick<CallDeps, 'store' | 'spool' | 'sandbox'>;

/** A command with its values bound: what identifies it, what the permission gate judges, and how it is run. */
export async function resolveCommand(context: CallContext, action: CommandAction): Promise<ResolvedCall> {
  const { deps, call, policy, copy } = context;
  checkArguments(context, action);
  const filled = await fillCommand(context, action);
  const { script, line, reading, stdin, cwd: within, env, digests, largest } = filled;
  const cwd = asSeen(resolve(call.folder, within), copy);
  const { secrets = [], sandbox = true } = action;
  const author = authorOf(call, filled.tainted);
  const variables = env.map(([name]) => name);
  // Whatever a scratch command runs, the sandbox keeps it to reading.
  const scratch = call.scratch && sandbox && deps.sandbox.available ? true : undefined;
  const sandboxed = scratch ?? isSandboxed(policy, { sandbox });
  const { network, online, shown: reach, warning, rules } = networkOf(context, action, { author, sandboxed });
  const wishes = { reading, cwd, variables, secrets, network, sandbox };
  const judged = await commandPermission(policy, { ...wishes, author, readonly: call.readonly ?? false });
  const permission = scratch ? { ...judged, mutates: false, reach: 'reads' as const } : judged;
  const limits = { network, readonly: permission.readonly || policy.onlyReads, scratch };
  const askedMs = Math.ceil((action.timeout ?? Infinity) * 1000);
  const timeoutMs = Math.min(askedMs, action.background ? BACKGROUND_MS : call.timeoutMs);
  const mutates = permission.mutates && !(sandboxed && limits.readonly);

  const launch = ({ idempotencyKey }: Attempt, folder: string, place: CommandPlace): Launch => {
    const startsIn = copy ? onDisk(realPath(cwd, copy), copy) : cwd;
    if (!statSync(startsIn, { throwIfNoEntry: false })?.isDirectory()) {
      throw new CallFailure(
        'command_failed',
        `The folder ${cwd} does not exist, so the command cannot run there.`,
      );
    }
    const given = {
      ...commandEnvironment(deps.surroundings, secrets, call.run.id),
      BELAY_IDEMPOTENCY_KEY: idempotencyKey,
      BELAY_RUN: call.run.id,
      BELAY_STEP: call.step ?? '',
      ...place.env,
    };
    const path = join(folder, 'script');
    const start = sandboxed
      ? deps.sandbox.wrap({
          script: path,
          workspace: call.folder,
          copy,
          cwd,
          line,
          ...limits,
          ...place.mounts,
          scratchDir: policy.scratchDir,
          proxy: rules(),
          env: given,
        })
      : { argv: ['bash', path], env: given };
    return {
      about: { position: call.position, role: call.role, command: clip(line, NOTED_CHARS), cwd },
      script:
        env.map(exported).join('') + (place.started ? inBackground(script, place.started.stem) : script),
      stdin,
      cwd: startsIn,
      env: start.env,
      secrets,
      timeoutMs,
      argv: () => start.argv,
    };
  };

  function shown(): JsonObject {
    const subject: JsonObject = { command: line, cwd, network: reach, sandbox: sandboxed };
    if (env.length > 0) subject.env = Object.fromEntries(env);
    if (stdin.length > 0) subject.stdin = Buffer.from(stdin).toString();
    if (secrets.length > 0) subject.secrets = secrets;
    if (action.background) subject.background = true;
    return subject;
  }

  const discards = (): Discard[] =>
    filled.discards.map((discard) => ({
      ...discard,
      folders: discard.folders?.map((folder) => pathFrom(cwd, folder)) ?? null,
    }));

  const { step, role } = call;
  const memo: CommandMemo = {
    step,
    role,
    timeoutMs,
    sandbox: sandboxed ? limits : null,
    ...(largest && { largest }),
    ...(action.background && { background: true }),
  };

  return {
    // The written command and its values, not the script: a later build may bind them in another way.
    request: {
      command: action.command,
      values: digests.values,
      stdin: digests.stdin,
      // An interrupted call must still be found after the workspace has moved, or from another folder.
      cwd: resolve(call.run.movedFrom ?? call.run.workspace, within),
      env: Object.fromEntries(env),
    },
    subject: { command: line, cwd },
    shown,
    warning,
    permission,
    effect: effectFor(call, author, permission.mutates ? 'once' : 'read'),
    writes: mutates ? { line, confined: sandboxed } : undefined,
    outside: permission.mutates && online,
    discards: mutates && author !== 'person' && !copy ? discards : undefined,
    detached: true,
    backgroundMs: action.background ? timeoutMs : undefined,
    memo,
    tellsDoubt: call.role === 'agent' && !online,
    run: async function run(attempt): Promise<Ended<Result>> {
      const folder = deps.spool.folder(call.run.id, call.step, attempt.entry);
      deps.spool.make(folder);
      try {
        const place = await preparePlace(context, action, { sandboxed, online: network === true }, attempt);
        const watch = { run: call.run.id, folder, memo, started: place.started, signal: attempt.signal };
        return await watchCommand(deps, { ...watch, launch: () => launch(attempt, folder, place) });
      } catch (error) {
        if (!(error instanceof CallFailure)) throw error;
        // A rival attempt, on a worker with other settings, may have started it after all.
        block(folder);
        if (readSupervisor(folder) !== 'blocked') return run(attempt);
        return { ok: false, error: { type: error.type, message: error.message } };
      }
    },
  };
}

interface Watch {
  run: string;
  folder: string;
  memo: CommandMemo;
  /** What to say of a background process. One that is joined without its call has none. */
  started?: Started;
  launch: () => Launch;
  signal: AbortSignal;
}

/** Starts the folder's command unless it has been started, and gives its result. */
export async function watchCommand(deps: CommandDeps, watch: Watch): Promise<Ended<Result>> {
  const { run, folder, memo, launch, signal } = watch;
  const bucket = deps.store.run(run);
  const leaveAtMs = Date.now() + FIRST_OUTPUT_MS;
  const leaves = memo.background ? () => Date.now() >= leaveAtMs : undefined;
  const running = takeNotes(folder, supervise(folder, launch, signal, leaves));
  const exit = await (deps.store.shared ? shareLogs(bucket, memo.step, folder, running) : running);
  if (exit === 'running') return startedResult(bucket, folder, watch.started);
  if (typeof exit === 'string') return exit;
  const forModel = memo.role === 'agent';
  const explain = (printed: string): string | undefined => {
    const hint = memo.sandbox ? deps.sandbox.explain({ printed, ...memo.sandbox, forModel }) : undefined;
    const timedOut =
      forModel && exit.why === 'timeout' && (memo.step === null ? TIMED_OUT : TIMED_OUT + OR_BACKGROUND);
    return [timedOut, hint].filter(Boolean).join(' ') || undefined;
  };
  return readResult({ bucket, call: memo }, folder, exit, explain);
}

/** Joins a command of this home whose call is with a worker elsewhere. It never starts one. */
export function rejoinCommand(deps: CommandDeps): Rejoin {
  return async (run, entry, kept, signal) => {
    const memo = memoSchema.parse(kept);
    const folder = deps.spool.folder(run, memo.step, entry);
    deps.spool.make(folder);
    if (readSupervisor(folder) === undefined) await sleep(STARTING_MS);
    block(folder);
    const launch = (): never => {
      throw new Error(`The claim in ${folder} has vanished.`);
    };
    return watchCommand(deps, { run, folder, memo, launch, signal });
  };
}

/** In the script and not in the supervisor's environment, where `BASH_ENV` or `PATH` would decide what the supervisor runs. */
function exported([name, value]: readonly [string, string]): string {
  if (value.includes('\0'))
    throw new CallFailure('bad_reference', `The variable ${name} cannot hold a NUL character.`);
  return `export ${name}=${oneLineLiteral(value)}; `;
}
