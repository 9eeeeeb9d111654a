import { execFile, spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inSingleQuotes } from '../../core/text.js';
import { entryAt, realPath } from './paths.js';

const TRIAL_MS = 20_000;

export const ISOLATION = [
  ...['--unshare-all', '--die-with-parent', '--as-pid-1', '--cap-drop', 'ALL'],
  ...['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc'],
];

/**
 * The sandbox's first process. The kernel ends all others before it reports this one's end, so nothing writes
 * after the guard has looked. What is left in the background gets a second to finish, as under the supervisor.
 */
export const INIT =
  'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); status=$?; ' +
  'for _ in {1..20}; do kill -0 -1 || break; sleep 0.05; done; ' +
  '[ -n "$BELAY_LEFT_RUNNING" ] && kill -0 -1 && echo "$BELAY_LEFT_RUNNING" >&3; exit $status';

/** Goes before `INIT` over a throw-away overlay, where the first write to any file uses up an inode. */
export const NOTICE_WRITES =
  'free=$(stat -fc %d .); trap \'[ "$(stat -fc %d .)" = "$free" ] || ' +
  'echo "belay: what this command wrote in the workspace was thrown away." >&3\' EXIT; ';

/**
 * Holds a network namespace with only loopback: `bash -c HOLD FILE BWRAP NSENTER ARGUMENT...`. Once a sandbox with those
 * arguments has worked in it, the holder's pid and start go to FILE. An ordinary user may enter the namespace, by way of
 * the user namespace that owns it.
 */
export const HOLD = `bwrap=$1 nsenter=$2; shift 2
"$bwrap" --unshare-user --unshare-net --die-with-parent --dev-bind / / bash -c 'echo $$; exec sleep infinity' | {
  read -r pid && read -r stat <"/proc/$pid/stat" || exit
  fields=(\${stat##*) })
  "$nsenter" -t "$pid" -U -n --preserve-credentials "$bwrap" "$@" && echo "$pid \${fields[19]}" >"$0" || kill "$pid"
}`;

const APPARMOR_SWITCH = '/proc/sys/kernel/apparmor_restrict_unprivileged_userns';

export type Bubblewrap =
  /** `shell` runs a script with SIGTERM no longer ignored, where `env` can do that. */
  | { works: true; program: string; shell: string[]; nsenter?: string; path: string }
  | { works: false; why: string; fix: string };

/** Finds bubblewrap in these folders and runs a command in it: many systems have it, yet forbid what it needs. */
export async function tryBubblewrap(
  env: NodeJS.ProcessEnv,
  folders: string[],
  appArmorSwitch = APPARMOR_SWITCH,
): Promise<Bubblewrap> {
  if (env.BELAY_SANDBOX === 'off') {
    return { works: false, why: 'BELAY_SANDBOX is off', fix: 'Unset BELAY_SANDBOX.' };
  }
  if (process.platform !== 'linux') {
    return { works: false, why: 'bubblewrap needs Linux', fix: 'Run Belay in a Linux virtual machine.' };
  }
  const find = (name: string): string | undefined =>
    folders.map((dir) => join(dir, name)).find((path) => entryAt(realPath(path))?.isFile());
  const program = find('bwrap');
  if (program === undefined) {
    const fix = 'Install it, for example with `apt install bubblewrap`.';
    return { works: false, why: 'bubblewrap (bwrap) is not on the PATH', fix };
  }
  const attempt = (shell: string[]): Promise<string | undefined> =>
    new Promise((resolve) => {
      const args = [...ISOLATION, '--tmpfs', '/tmp', '--', ...shell, '-c', 'echo inside'];
      execFile(program, args, { env: { PATH: folders.join(':') }, timeout: TRIAL_MS }, (error, out, err) => {
        const failure = err.trim().split('\n')[0] || `it ended with ${error?.signal ?? error?.code ?? 0}`;
        resolve(!error && out === 'inside\n' ? undefined : failure);
      });
    });
  const found = { works: true, program, nsenter: find('nsenter'), path: folders.join(':') } as const;
  const resetting = ['env', '--default-signal=TERM', 'bash'];
  if ((await attempt(resetting)) === undefined) return { ...found, shell: resetting };
  const failure = await attempt(['bash']);
  if (failure === undefined) return { ...found, shell: ['bash'] };
  const restricted = existsSync(appArmorSwitch) && readFileSync(appArmorSwitch, 'utf8').trim() === '1';
  return {
    works: false,
    why: `${program} does not work here (${failure})`,
    fix: restricted
      ? appArmorFix(realPath(program))
      : 'Allow it user namespaces: in sysctl, in AppArmor, or in the security options of the container.',
  };
}

/** AppArmor matches a program by its path without links. Each command is one line, so that it can be pasted indented. */
function appArmorFix(program: string): string {
  const file = '/etc/apparmor.d/belay-bwrap';
  const profile = [
    'abi <abi/4.0>,',
    'include <tunables/global>',
    `profile belay-bwrap "${program}" flags=(unconfined) {`,
    '  userns,',
    '}',
  ];
  return [
    'AppArmor restricts user namespaces here. These commands load a profile that allows them to whoever runs this program:',
    `printf '%s\\n' ${profile.map((line) => `'${inSingleQuotes(line)}'`).join(' ')} | sudo tee ${file}`,
    `sudo apparmor_parser -r ${file}`,
  ].join('\n');
}

const overlays = new Map<string, boolean>();

/** It takes bubblewrap 0.10, Linux 5.11, a file system that allows it, and no mount inside the folder. */
export function canOverlay({ program, path }: Bubblewrap & { works: true }, folder: string): boolean {
  const args = [...ISOLATION, '--overlay-src', folder, '--tmp-overlay', folder, '--', 'true'];
  const works =
    overlays.get(folder) ?? spawnSync(program, args, { env: { PATH: path }, timeout: TRIAL_MS }).status === 0;
  overlays.set(folder, works);
  return works;
}
