import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join, relative, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { writeAtomicSync } from '../../platform/atomic-file.js';
import type { MountedCopy } from '../copies/mounted.js';
import { type RawPath, toRawPath } from '../snapshots/change.js';
import { repositoryOf } from './git.js';
import { realPath, within } from './paths.js';

const CONFIG_NAMES = ['belay.yaml', 'belay.yml'];
/** Belay's built code, part of which runs outside the sandbox with every command. */
const OWN_CODE = fileURLToPath(new URL('../../..', import.meta.url));

/** Where Belay's packages are found: in its own folder, and in that of a project which has installed it. */
const OWN_PACKAGES = [
  join(OWN_CODE, '../node_modules'),
  ...(/^.*?\/node_modules(?=\/)/s.exec(OWN_CODE) ?? []),
];

const IN_USER_HOME = [
  ...['.ssh', '.gnupg', '.aws', '.azure', '.kube', '.docker', '.password-store', '.terraform.d', '.mozilla'],
  ...['.netrc', '.git-credentials', '.npmrc', '.pypirc', '.pgpass', '.vault-token', '.gem/credentials'],
  ...['.cargo/credentials', '.cargo/credentials.toml', '.local/share/keyrings', 'Library/Keychains'],
  ...['.codex/auth.json', '.claude/.credentials.json', '.local/share/opencode/auth.json'],
  ...['.bash_history', '.zsh_history'],
];
const IN_USER_CONFIG = [
  ...['gcloud', 'gh', 'glab-cli', 'op', 'rclone', 'temporalio', 'git/credentials'],
  ...['google-chrome', 'chromium'],
];
const IN_SYSTEM = [
  ...['/etc/shadow', '/etc/gshadow', '/etc/ssl/private'],
  ...['/run/secrets', '/run/user', '/run/docker.sock', '/run/containerd', '/run/podman'],
];
const NAMING_CREDENTIALS = [
  ...['GOOGLE_APPLICATION_CREDENTIALS', 'AWS_SHARED_CREDENTIALS_FILE', 'KUBECONFIG', 'SSH_AUTH_SOCK'],
  ...['GNUPGHOME', 'TEMPORAL_TLS_CLIENT_KEY_PATH'],
];

/** The config's paths, which the sandbox keeps a command from changing. Every one is absolute. */
interface SandboxSettings {
  /** The config file, and its folder. */
  file: string | null;
  dir: string;
  workspaces: string[];
  flows: string;
  tools: string[];
  temporal: { cli?: string };
}

export interface Premises {
  home: string;
  config: SandboxSettings;
  env: NodeJS.ProcessEnv;
}

/** Where snapshots, private copies and scratch folders are kept. */
export function workDirOf(home: string, env: NodeJS.ProcessEnv): string {
  return realPath(resolve(home, env.BELAY_WORK_DIR || 'work'));
}

/** What tells a work directory from another at the same path. */
export function identityOf(workDir: string): string {
  const file = join(workDir, 'id');
  if (!existsSync(file)) {
    mkdirSync(workDir, { recursive: true, mode: 0o700 });
    writeAtomicSync(file, randomUUID(), { exclusive: true });
  }
  return readFileSync(file, 'utf8');
}

/** The hidden paths inside a folder, which no snapshot or copy of it may hold. */
export function hiddenBelow(premises: Premises, root: string): RawPath[] {
  const inside = [...new Set(hiddenPaths(premises).map((path) => realPath(path)))].filter(
    (path) => path !== root && within(root, path),
  );
  return inside
    .filter((path) => !inside.some((other) => other !== path && within(other, path)))
    .map((path) => toRawPath(relative(root, path)));
}

export function hiddenPaths({ home, env }: Premises): string[] {
  const user = env.HOME || homedir();
  const configs = [join(user, '.config'), env.XDG_CONFIG_HOME || []].flat();
  const states = [join(user, '.local', 'state'), env.XDG_STATE_HOME || []].flat();
  return [
    home,
    workDirOf(home, env),
    ...states.map((state) => join(state, 'belay')),
    ...IN_USER_HOME.map((name) => join(user, name)),
    ...configs.flatMap((dir) => IN_USER_CONFIG.map((name) => join(dir, name))),
    ...IN_SYSTEM,
    ...NAMING_CREDENTIALS.flatMap((name) => env[name]?.split(':') ?? []).filter((path) => /^\/./.test(path)),
  ];
}

/** What would run with the user's trust if a command could write it. Some of these may not exist. */
export function readOnlyPaths({ config }: Premises, workspace: string): string[] {
  return [
    ...[workspace, config.dir].flatMap((dir) => CONFIG_NAMES.map((name) => join(dir, name))),
    ...[config.file ?? [], config.temporal.cli ?? []].flat(),
    config.flows,
    ...config.tools,
    // A run may name any folder below a workspace, and so one inside a repository's own.
    ...(/^.*?\/\.git(?=\/|$)/s.exec(workspace) ?? []),
    OWN_CODE,
    ...OWN_PACKAGES,
  ];
}

/** Whether a workspace below a hidden folder is in view. Only the config can make it so, never a request. */
export function isOpened({ config }: Premises, hidden: string, workspace: string): boolean {
  return config.workspaces
    .map((root) => realPath(root))
    .some((root) => root !== hidden && within(hidden, root) && within(root, workspace));
}

/** Without regard to case, since many file systems have none. */
function fold(path: string, copy?: MountedCopy): string {
  return realPath(path, copy).normalize().toLowerCase();
}

/** Tells whether a path without links is hidden. It looks at the disk once, and so suits a whole folder. */
export function hidingIn(premises: Premises, workspace: string): (path: string) => boolean {
  const root = fold(workspace);
  const paths = hiddenPaths(premises).map((path) => realPath(path));
  const outside = paths.map((path) => fold(path));
  const inside = paths
    .filter((each) => !isOpened(premises, each, realPath(workspace)))
    .map((path) => fold(path));
  return (path) => {
    const real = path.normalize().toLowerCase();
    return (within(root, real) ? inside : outside).some((each) => within(each, real));
  };
}

export function protectionOf(
  premises: Premises,
  path: string,
  named: string,
  copy?: MountedCopy,
): 'hidden' | 'read_only' | undefined {
  const [real, workspace] = [fold(path, copy), realPath(named)];
  if (hidingIn(premises, workspace)(real)) return 'hidden';

  // What the real folder's settings lead to, outside it, stays protected from a call in a copy too.
  const kept = [...new Set([undefined, copy])].flatMap((view) =>
    [...readOnlyPaths(premises, workspace), ...repositoryOf(workspace, view).readOnly].map((each) =>
      fold(each, view),
    ),
  );
  const anywhere = [real, path.toLowerCase()].some(
    (each) =>
      CONFIG_NAMES.includes(basename(each)) ||
      /\/\.git(\/(hooks(\/.*)?|config(\.worktree)?|commondir))?$/s.test(each),
  );
  return anywhere || kept.some((each) => within(each, real)) ? 'read_only' : undefined;
}
