// What a command is given besides its workspace: its session, its caches and the variables that suit its author.
import { dirname } from 'node:path';
import { CallFailure, type CommandAction } from '../../core/run/call.js';
import { UNATTENDED } from '../../workspace/command/environment.js';
import { Session } from '../../workspace/command/session.js';
import type { Confined } from '../../workspace/sandbox/index.js';
import { findRoot } from '../../workspace/snapshots/root.js';
import { backgroundStem, type Started } from './background.js';
import type { Attempt, CallContext } from './context.js';

const LEFT_RUNNING = 'belay: a process that this command left running was ended.';

export interface CommandPlace {
  env: Record<string, string>;
  /** For the sandbox. */
  mounts: Pick<Confined, 'tmp' | 'cache' | 'byPerson' | 'loopback' | 'root'>;
  started?: Started;
}

/** Refuses the arguments that this caller cannot have. */
export function checkArguments(
  { call }: CallContext,
  { background, network, secrets = [] }: CommandAction,
): void {
  if (call.scratch && (background === true || network || secrets.length > 0)) {
    throw new CallFailure(
      'denied',
      'While you plan, a command gets no network, secrets or background process. Leave that to a step.',
    );
  }
  if (background && call.session === undefined)
    throw new CallFailure('invalid_arguments', 'Only an agent can start a command with "background".');
}

/** `online`: it is on the machine's own network. */
export async function preparePlace(
  { deps, call, copy }: CallContext,
  { background, secrets = [] }: CommandAction,
  { sandboxed, online }: { sandboxed: boolean; online: boolean },
  { entry, signal }: Attempt,
): Promise<CommandPlace> {
  const session =
    call.session === undefined ? undefined : new Session(deps.spool, call.run.id, call.step, call.session);
  const advice = call.scratch ? '' : ' To keep one, run it with `background: true` and no &.';
  const env = {
    ...(call.author === 'model' && UNATTENDED),
    ...(call.role === 'agent' && { BELAY_LEFT_RUNNING: LEFT_RUNNING + advice }),
    // In the copy of a plain folder, git would go on to a repository around the work directory.
    ...(copy && !sandboxed && { GIT_CEILING_DIRECTORIES: dirname(copy.dir) }),
  };
  if (session && background) session.keep(entry);
  if (!sandboxed) {
    const started = session && background ? backgroundStem(session.tmp(), entry) : undefined;
    return {
      env,
      mounts: {},
      started: started === undefined ? undefined : { stem: started, reach: 'unconfined' },
    };
  }

  const { holdLoopback } = deps.sandbox;
  if (background && !online && holdLoopback) await session?.openLoopback(entry, holdLoopback, signal);
  const loopback = online ? undefined : session?.loopback();
  // What one command leaves in a cache, the next may run. So no model's leavings reach a person's flow or a secret.
  const nearModel = call.author === 'model' || session !== undefined || call.run.files !== undefined;
  const kind = secrets.length > 0 ? 'secrets' : nearModel ? 'models' : 'people';
  const mounts = {
    tmp: session?.tmp(),
    cache: deps.spool.cache(call.run.workspace, kind),
    byPerson: call.author === 'person' && session === undefined,
    loopback,
    // Without it the command still runs, and only cannot commit.
    root: copy ? undefined : await findRoot(call.folder).catch(() => undefined),
  };
  const reach = online ? 'machine' : loopback === undefined ? 'none' : 'shared';
  return { env, mounts, started: background ? { stem: backgroundStem('/tmp', entry), reach } : undefined };
}
