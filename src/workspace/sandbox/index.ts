import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { CallFailure } from '../../core/run/call.js';
import type { MountedCopy } from '../copies/mounted.js';
import { proxied } from '../network/index.js';
import type { Rules } from '../network/route.js';
import {
  type Bubblewrap,
  canOverlay,
  HOLD,
  INIT,
  ISOLATION,
  NOTICE_WRITES,
  tryBubblewrap,
} from './bubblewrap.js';
import { CACHE, cacheSettings } from './caches.js';
import { explain, type Failure, NO_SANDBOX } from './explain.js';
import { AGENT_HOME, mountsFor } from './mounts.js';
import { atOneLook, entryAt, realPath, trace, within } from './paths.js';
import { hidingIn, type Premises, protectionOf } from './protected.js';
import { dropSpentNotes, notesFolder } from './watch.js';

const GUARD = fileURLToPath(new URL('guard.sh', import.meta.url));
const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin';

export interface Confined {
  /** The script's path. It may lie in Belay's home. */
  script: string;
  workspace: string;
  /** It takes the place of its root. */
  copy?: MountedCopy;
  cwd: string;
  network: boolean | string[];
  /** For a list of hosts, without which it opens nothing. */
  proxy?: Rules;
  readonly: boolean;
  /** Where it can be done, a read-only workspace takes writes and loses them. */
  scratch?: boolean;
  /** The command's text. */
  line?: string;
  /** The top of the repository around the workspace, whose git folder it may write. */
  root?: string;
  /** Lasting folders: its /tmp, and its toolchains' caches. */
  tmp?: string;
  cache?: string;
  byPerson?: boolean;
  /** The run's scratch folder, a real path. It is shown though it lies in a hidden one. */
  scratchDir?: string;
  /** The process whose network namespace it joins, in place of an empty one. */
  loopback?: number;
  /** Of an outside agent: its home, and the socket of its gateway. It must have a `proxy`. */
  agent?: { home: string; gateway: string };
  env: Record<string, string>;
}

export interface Wrapped {
  argv: string[];
  /** For the supervisor, which runs outside. The command still gets the environment that was given. */
  env: Record<string, string>;
}

export interface Sandbox {
  available: boolean;
  /** How to run a script. When the sandbox is not available, that is plain bash. */
  wrap(command: Confined): Wrapped;
  /** The command that holds a namespace for `loopback`, and names its process in the file. It takes `nsenter`. */
  holdLoopback?: (file: string) => Wrapped;
  /** Which field lifts a failure, if it looks like the sandbox's doing. */
  explain(failure: Failure): string | undefined;
  /** What the file tools must respect, with or without bubblewrap. The path need not exist. */
  protection(absolutePath: string, workspace: string, copy?: MountedCopy): 'hidden' | 'read_only' | undefined;
  /** Whether each of many paths, with their links resolved, is hidden. */
  hiding(workspace: string): (path: string) => boolean;
}

export async function openSandbox(options: Premises & { log: (line: string) => void }): Promise<Sandbox> {
  const bubblewrap = await checkSandbox(options);
  if (bubblewrap.works) dropSpentNotes(notesFolder(options.env, options.home));
  else options.log(`${NO_SANDBOX}: ${bubblewrap.why}. ${bubblewrap.fix}`);
  return {
    available: bubblewrap.works,
    wrap: (command) =>
      bubblewrap.works
        ? atOneLook(() => wrap(options, bubblewrap, command))
        : { argv: ['bash', command.script], env: command.env },
    holdLoopback: bubblewrap.works ? holderOf(bubblewrap) : undefined,
    explain: (failure) => (bubblewrap.works ? explain(failure) : undefined),
    hiding: (workspace) => atOneLook(() => hidingIn(options, workspace)),
    protection: (path, workspace, copy) => atOneLook(() => protectionOf(options, path, workspace, copy)),
  };
}

export function checkSandbox({ config, env }: Omit<Premises, 'home'>): Promise<Bubblewrap> {
  return tryBubblewrap(env, outside(config.workspaces, env.PATH ?? SYSTEM_PATH));
}

function holderOf({ program, nsenter, path }: Bubblewrap & { works: true }): Sandbox['holdLoopback'] {
  if (nsenter === undefined) return undefined;
  const trial = [...ISOLATION, '--share-net', '--', 'true'];
  return (file) => ({ argv: ['bash', '-c', HOLD, file, program, nsenter, ...trial], env: { PATH: path } });
}

function wrap(premises: Premises, bubblewrap: Bubblewrap & { works: true }, command: Confined): Wrapped {
  const { program, shell, nsenter } = bubblewrap;
  const { copy, readonly, env, root, tmp, line = '', loopback, scratchDir } = command;
  const network = command.network === true;
  const [script, workspace] = [realPath(command.script), realPath(command.workspace)];
  if (copy && realPath(workspace, copy) !== workspace) {
    throw new CallFailure('denied', `In the private copy, the workspace ${workspace} has become a link.`);
  }
  const notes = notesFolder(premises.env, premises.home);
  const emptyFile = join(premises.home, 'empty');
  mkdirSync(notes, { recursive: true, mode: 0o700 });
  if (!entryAt(emptyFile)) writeFileSync(emptyFile, '');

  const { PATH = SYSTEM_PATH, LD_LIBRARY_PATH, ...rest } = env;
  const proxy = proxied(command.proxy, dirname(script), command.agent?.gateway);
  const programs = [...PATH.split(':'), ...proxy.programs];
  const cache = entryAt(dirname(CACHE)) && command.cache;
  const overlays = command.scratch ? (source: string): boolean => canOverlay(bubblewrap, source) : undefined;
  const reach = {
    script,
    workspace,
    copy,
    network,
    readonly,
    programs,
    root,
    tmp,
    cache,
    scratchDir,
    overlays,
  };
  const { options, watched, script: shown } = mountsFor(premises, reach, emptyFile);
  const caches =
    cache === undefined
      ? undefined
      : cacheSettings({
          env,
          workspace,
          cwd: command.cwd,
          line,
          network: command.network !== false,
          byPerson: command.byPerson,
        });
  const init = (caches?.prelude ?? '') + (options.includes('--tmp-overlay') ? NOTICE_WRITES : '') + INIT;
  const joins =
    loopback === undefined || nsenter === undefined
      ? []
      : [nsenter, '-t', String(loopback), '-U', '-n', '--preserve-credentials'];
  const sharing = network || joins.length > 0 ? ['--share-net'] : [];
  const inside = {
    PATH,
    LD_LIBRARY_PATH,
    TMPDIR: '/tmp',
    // Git would refresh its index, which counts as a write.
    GIT_OPTIONAL_LOCKS: command.scratch ? '0' : undefined,
    ...caches?.variables,
  };
  return {
    argv: [
      ...proxy.outer,
      ...[
        'bash',
        GUARD,
        notes,
        join(premises.home, 'set-aside'),
        copy?.dir ?? '',
        copy?.root ?? '',
        ...watched,
        '--',
      ],
      ...[...joins, program, ...ISOLATION, ...sharing, ...options, ...proxy.options],
      ...(command.agent ? ['--bind', command.agent.home, AGENT_HOME] : []),
      ...Object.entries(inside).flatMap(([name, value]) => (value ? ['--setenv', name, value] : [])),
      ...['--chdir', realPath(command.cwd, copy), '--', 'bash', '-c', init, 'init'],
      ...[...proxy.inner, ...shell, shown],
    ],
    env: { ...rest, ...proxy.env, PATH: outside([workspace, ...premises.config.workspaces], PATH).join(':') },
  };
}

/** The folders of a PATH in which no command can have left a program. `npx` puts the workspace's first. */
function outside(workspaces: string[], path: string): string[] {
  const roots = workspaces.map((root) => realPath(root));
  const safe = (dir: string): boolean =>
    isAbsolute(dir) && !trace(dir).hops.some((hop) => roots.some((root) => within(root, hop.path)));
  const folders = path.split(':').filter(safe);
  return folders.length > 0 ? folders : SYSTEM_PATH.split(':');
}
