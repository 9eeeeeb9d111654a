// The call that starts an outside agent: its host under a supervisor, and below that the agent in the sandbox.
// It is a background process of its step's session, so it is watched, and ended, as those are.
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { normalHosts } from '../../core/hosts.js';
import { CallFailure, type RunContext } from '../../core/run/call.js';
import type { Ended } from '../../platform/journal/journal.js';
import { ownSecretKind } from '../../platform/own-secrets.js';
import { digest } from '../../platform/store/store.js';
import { splitAtVariables, variablesIn } from '../../platform/variables.js';
import { isSandboxed } from '../../tools/permissions/command-request.js';
import type { PermissionRequest } from '../../tools/permissions/request.js';
import { oneLineLiteral } from '../../tools/shell/quoting.js';
import { endCommand } from '../../workspace/command/end.js';
import { commandEnvironment, UNATTENDED } from '../../workspace/command/environment.js';
import { readSupervisor } from '../../workspace/command/marks.js';
import { BACKGROUND_MS, Session } from '../../workspace/command/session.js';
import type { Launch } from '../../workspace/command/supervise.js';
import { AGENT_HOME } from '../../workspace/sandbox/mounts.js';
import { onDisk, realPath } from '../../workspace/sandbox/paths.js';
import { findRoot } from '../../workspace/snapshots/root.js';
import { watchCommand } from '../calls/command.js';
import type { Attempt, CallContext, CallDeps, ResolvedCall, Result } from '../calls/context.js';
import { proxyRules } from '../calls/network.js';
import { agentsDirOf } from '../files/scratch-dir.js';
import type { HostSettings } from './host.js';
import { Mailbox } from './mailbox.js';
import { adviceIfMissing, type AgentProgram, programOf } from './profiles.js';

const HOST = fileURLToPath(new URL('host.js', import.meta.url));
const IDLE_MS = 600_000;
/** These have their values only where the agent starts. */
const SET_LATER = ['BELAY_GATEWAY_URL', 'BELAY_GATEWAY_KEY', 'HOME'];

/** `conversation` is its position. */
export async function mailboxOf(
  deps: Pick<CallDeps, 'store' | 'workDir'>,
  run: RunContext,
  conversation: string,
): Promise<Mailbox> {
  const mailbox = new Mailbox(join(await agentsDirOf(deps, run), digest(conversation, 16)));
  mailbox.make();
  return mailbox;
}

/** Its output is the list of what does not hold for this agent. */
export function resolveStart(context: CallContext, name: string): ResolvedCall {
  const { deps, call, policy, copy } = context;
  const program = programNamed(deps, name);
  const sandboxed = isSandboxed(policy, { sandbox: true });
  const readonly = (call.readonly ?? false) || policy.onlyReads;
  const listed = policy.networkFor(true, { author: 'model', sandboxed });
  const hosts = normalHosts([...(Array.isArray(listed) ? listed : []), ...program.hosts]);
  const secrets = secretsOf(deps, name, program);
  const line = [program.command, ...program.args].join(' ');
  const caveats = caveatsOf(context, name, program, { sandboxed, secrets });
  const permission: PermissionRequest = {
    tool: 'bash',
    author: 'model',
    readonly,
    mutates: !(sandboxed && readonly),
    reach: sandboxed ? (readonly ? 'reads' : 'inside') : 'beyond',
    does: `starts the agent ${name}${sandboxed ? '' : ' with no sandbox'}`,
    target: { kind: 'command', spellings: [line], commands: [line], complete: true },
    reads: [],
  };
  const subject = { command: line, cwd: call.folder };

  async function run({ entry, signal }: Attempt): Promise<Ended<Result>> {
    const session = new Session(deps.spool, call.run.id, call.step, call.session ?? '');
    const mailbox = await mailboxOf(deps, call.run, call.session ?? '');
    const folder = deps.spool.folder(call.run.id, call.step, entry);
    const given = { ...commandEnvironment(deps.surroundings, secrets, call.run.id), ...UNATTENDED };
    const env = { ...given, BELAY_RUN: call.run.id, BELAY_STEP: call.step ?? '' };
    const root = copy ? undefined : await findRoot(call.folder).catch(() => undefined);
    const before = mailbox.host;
    if (before !== undefined && before !== folder && readSupervisor(before)) await endCommand(before);
    deps.spool.make(folder);
    session.keep(entry);

    function launch(): Launch {
      const script = join(folder, 'script');
      const startsIn = copy ? onDisk(realPath(call.folder, copy), copy) : call.folder;
      const socket = sandboxed ? join(folder, 'gateway.sock') : undefined;
      const agent = socket
        ? deps.sandbox.wrap({
            ...{ script, workspace: call.folder, copy, cwd: call.folder, root, readonly, env },
            network: hosts,
            proxy: proxyRules(context, hosts, policy.publicOnly(hosts)),
            agent: { home: mailbox.home, gateway: socket },
            tmp: session.tmp(),
            cache: deps.spool.cache(call.run.workspace, secrets.length > 0 ? 'secrets' : 'models'),
            scratchDir: policy.scratchDir,
          })
        : {
            argv: ['bash', script],
            env: { ...env, ...(copy && { GIT_CEILING_DIRECTORIES: dirname(copy.dir) }) },
          };
      const cwd = sandboxed ? call.folder : startsIn;
      const settings: HostSettings = { mailbox: mailbox.dir, folder, cwd, socket, secrets, idleMs: IDLE_MS };
      mailbox.admit(folder);
      return {
        about: { position: call.position, role: call.role, ...subject },
        script: scriptOf(program, name, sandboxed ? AGENT_HOME : mailbox.home),
        stdin: '',
        cwd: startsIn,
        // The user's options could have the host, which no sandbox holds, load a file of the workspace.
        env: { ...agent.env, NODE_OPTIONS: '' },
        secrets,
        timeoutMs: BACKGROUND_MS,
        argv: () => [process.execPath, HOST, JSON.stringify(settings), ...agent.argv],
      };
    }

    const ended = await watchCommand(deps, { run: call.run.id, folder, memo, launch, signal });
    // If the host has ended already, the mailbox says why.
    return typeof ended === 'string' || signal.aborted ? ended : { ok: true, output: { output: caveats } };
  }

  const memo = {
    step: call.step,
    role: call.role,
    timeoutMs: BACKGROUND_MS,
    sandbox: null,
    background: true,
  };
  return {
    request: { agent: name },
    subject,
    shown: () => ({ ...subject, network: !sandboxed || (hosts.length > 0 && hosts), sandbox: sandboxed }),
    warning: caveats.join(' ') || undefined,
    permission,
    // To start it does nothing yet that would be harmful twice.
    effect: 'idempotent',
    writes: permission.mutates ? { line, confined: sandboxed } : undefined,
    outside: !sandboxed || hosts.length > 0,
    detached: true,
    backgroundMs: BACKGROUND_MS,
    memo,
    run: (attempt) =>
      run(attempt).catch((error: unknown) => {
        if (!(error instanceof CallFailure)) throw error;
        return { ok: false, error: { type: error.type, message: error.message } };
      }),
  };
}

function programNamed({ agents }: CallDeps, name: string): AgentProgram {
  const program = programOf(agents, name);
  if (program) return program;
  throw new CallFailure('unsupported_step', `This worker's config has no agent "${name}".`);
}

/** The variables that its settings name, and that a command would not inherit anyway. */
function secretsOf({ surroundings }: CallDeps, agent: string, { args, env }: AgentProgram): string[] {
  const inherited = commandEnvironment(surroundings, []);
  const named = new Set([...args, ...Object.values(env)].flatMap(variablesIn));
  const secrets = [...named].filter((name) => !SET_LATER.includes(name) && !Object.hasOwn(inherited, name));
  const own = secrets.find((name) => ownSecretKind(name, surroundings.ownSecrets));
  if (own === undefined) return secrets;
  const advice = 'Point it at ${BELAY_GATEWAY_URL}, or give it a key under another name.';
  throw new CallFailure(
    'denied',
    `${own} is one of Belay's own keys, which the agent ${agent} does not get. ${advice}`,
  );
}

function caveatsOf(
  { policy }: CallContext,
  name: string,
  { hosts, asks }: AgentProgram,
  { sandboxed, secrets }: { sandboxed: boolean; secrets: string[] },
): string[] {
  const caveats = {
    [`${name} has no sandbox here. It can read and change all that you can, keys and Belay's own files included, reach any host, spend outside the budget, and leave processes running.`]:
      !sandboxed,
    [`${name} is given ${secrets.join(', ')}, which its commands can read. What it spends with a login of its own is in no budget and no cost.`]:
      secrets.length > 0,
    [`${name} can reach ${hosts.join(', ')}. After a crash it may repeat what it did there.`]:
      sandboxed && hosts.length > 0,
    [`Permission rules hold only for the calls that ${name} asks about. It ${asks ? 'does not ask before it reads' : 'may ask about none'}.`]:
      policy.hasRules,
  };
  return Object.keys(caveats).filter((text) => caveats[text]);
}

/** Runs in the sandbox, where a link that the agent has left in its home leads nowhere else. */
function scriptOf(program: AgentProgram, name: string, home: string): string {
  const { command, args, env, files = {} } = program;
  const word = (text: string): string =>
    splitAtVariables(text)
      .map((part, index) => (index % 2 === 0 ? oneLineLiteral(part) : `"$${part}"`))
      .join('');
  const missing = oneLineLiteral(
    `${command} is not on the PATH where Belay runs. ${adviceIfMissing(name, program)}`,
  );
  return [
    `command -v ${word(command)} >/dev/null || { echo ${missing} >&2; exit 127; }`,
    // These two are found through the user's home, and the agent's commands need them.
    'export GIT_CONFIG_GLOBAL=~/.gitconfig RUSTUP_HOME=${RUSTUP_HOME:-~/.rustup}',
    `export HOME=${oneLineLiteral(home)}`,
    'unset XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME',
    ...Object.entries(env).map(([variable, value]) => `export ${variable}=${word(value)}`),
    ...Object.entries(files).map(
      ([path, text]) => `mkdir -p ~/${dirname(path)} && printf '%s\\n' ${word(text)} >~/${path} || exit`,
    ),
    `exec ${[command, ...args].map(word).join(' ')}`,
  ].join('\n');
}
