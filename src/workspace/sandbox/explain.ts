import { networkHint } from '../network/hint.js';

const NO_WRITING =
  /Read-only file system|EROFS|Device or resource busy|EBUSY|is read-only in the sandbox|could not write config file/i;
const LOOPBACK = /localhost|127\.0\.0\.1|::1\b/;
const NO_PRIVILEGE = /no new privileges|Operation not permitted|^bwrap: /im;

export const NO_SANDBOX = 'Commands run without a sandbox';

export interface Failure {
  printed: string;
  network: boolean | string[];
  readonly: boolean;
  scratch?: boolean;
  /** A model reads it, whose tool has no `sandbox` argument. */
  forModel?: boolean;
}

/** Programs word their errors freely, so this is a hint: it states what the sandbox does, not that it was the cause. */
export function explain(failure: Failure): string | undefined {
  const { printed, forModel } = failure;
  const hints = [explainNetwork(failure) ?? []].flat();
  if (NO_WRITING.test(printed)) {
    hints.push(explainWriting(failure));
  } else if (NO_PRIVILEGE.test(printed)) {
    const advice = forModel
      ? 'Do without them, or tell the user what is needed.'
      : '`sandbox: false` runs it outside.';
    hints.push(`The sandbox gives a command no privileges. ${advice}`);
  }
  return hints.join(' ') || undefined;
}

function explainNetwork({ printed, network, scratch, forModel }: Failure): string | undefined {
  const hint = networkHint(printed, network);
  if (hint === undefined) return undefined;
  if (scratch)
    return "While you plan there is no network, not even this machine's ports. A step can ask for it.";
  if (!forModel || !LOOPBACK.test(printed)) return hint;
  return `A server of your own must be started with \`background: true\`, and be listening by now. For any other: ${hint}`;
}

function explainWriting({ printed, readonly, scratch, forModel }: Failure): string {
  if (scratch)
    return 'While you plan, only /tmp keeps what is written. Copy there what must write, or leave it to a step.';
  if (readonly && forModel) return 'The workspace is read-only in this step.';
  if (readonly)
    return 'The workspace is read-only here, because of `readonly: true` on the step or the mode `read_only`.';
  if (forModel && /config file|\.gitconfig/.test(printed))
    return "Git's config is read-only in the sandbox. Give a setting with each command: `git -c NAME=VALUE …`.";
  const rule =
    "The sandbox lets a command write only in the workspace and /tmp, and not to Belay's config, flows " +
    "and tool modules or to git's hooks and config.";
  return `${rule} ${forModel ? 'Write elsewhere, or tell the user what is needed.' : '`sandbox: false` lifts that.'}`;
}

interface SandboxSetting {
  available: boolean;
  mode: 'read_only' | 'workspace_write' | 'full_access';
  /** The reader's calls are `scratch`, as the planner's are. */
  scratch?: boolean;
  /** Those that need no gate. */
  hosts?: string[];
}

/** What a model must know of the place in which its commands run. */
export function sandboxRules({ available, mode, scratch, hosts = [] }: SandboxSetting): string {
  if (scratch && available) {
    return 'Commands run in a sandbox with no network. They can read the whole machine but for credentials. You may run any, such as the tests, but none can change the workspace. Only /tmp lasts between calls.';
  }
  if (scratch || mode === 'read_only') return 'Only commands that provably just read may run.';
  if (!available || mode === 'full_access') {
    return 'Commands run with no sandbox, as the user. Stay in the workspace, and keep temporary files in /tmp.';
  }
  return (
    'Commands run in a sandbox, with no network unless the call asks for it. They can read the whole machine but for credentials, and write only in the workspace, ' +
    "package caches and /tmp, which lasts for your step and which only bash sees. Git's config and hooks are read-only." +
    (hosts.length > 0 ? ` These hosts are granted at once: ${hosts.join(', ')}.` : '')
  );
}
