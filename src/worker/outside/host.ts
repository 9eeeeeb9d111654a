// The program that hosts one outside agent: `node host.js SETTINGS PROGRAM [ARGUMENT...]`. It runs under a supervisor,
// outside the sandbox, as the agent's client in the Agent Client Protocol and as its gateway. It decides nothing:
// whatever the agent wants goes into the mailbox, and waits there for a worker.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { basename, dirname } from 'node:path';
import { Readable, Writable } from 'node:stream';
import * as acp from '@agentclientprotocol/sdk';
import { canonical, isObject } from '../../core/json.js';
import { errorMessage } from '../../core/text.js';
import { digest } from '../../platform/store/store.js';
import { pause, poll, waitAtMost } from '../../platform/waiting.js';
import { secretForms } from '../../workspace/command/secret-forms.js';
import { gatewayServer, type ModelAsk, refusal } from './host-gateway.js';
import { Updates } from './host-updates.js';
import { type AgentRequest, type Answer, type Happening, Mailbox } from './mailbox.js';

export interface HostSettings {
  mailbox: string;
  /** The host's own folder in the spool. */
  folder: string;
  /** Where the agent works, as it sees that. */
  cwd: string;
  /** Where the sandbox's bridge expects the gateway. Without, that is on a port of this machine. */
  socket?: string;
  /** The variables whose values are kept out of the transcript. */
  secrets: string[];
  /** An agent that has waited this long with no worker attending is ended, to be resumed later. */
  idleMs: number;
}

const LOOK_MS = 40;
/** Less than a supervisor waits before it kills its job. */
const LEAVE_MS = 1800;
const CANCEL_MS = 20_000;
const TAIL_CHARS = 2000;
const WITHDRAWN = refusal(400, 'The turn was cancelled.');
const RESUMED =
  'You were stopped in the middle of this, and have been started again. The outcome of your last command or edit is unknown, whatever your history says: look at the files before you repeat or rely on it. Go on with what you were asked:';

const [given = '', program = '', ...args] = process.argv.slice(2);
const settings = JSON.parse(given) as HostSettings;
const mailbox = new Mailbox(settings.mailbox);
const progress = mailbox.progress;
const updates = new Updates(tell);
const asking = new Set<string>();
let hadBegun = false;
let isLeaving = false;
let printed = '';
/** The prompt that the agent works on. `last` is what became of its latest request to a model. */
let turn:
  { prompt: string; over: AbortController; interrupt: () => void; last?: Answer | 'none' } | undefined;

function tell(happening: Happening): void {
  mailbox.tell(withoutSecrets(happening));
}

function withoutSecrets<T extends AgentRequest | Happening>(value: T): T {
  if (settings.secrets.length === 0) return value;
  const hide = (_key: string, each: unknown): unknown => (typeof each === 'string' ? masked(each) : each);
  return JSON.parse(JSON.stringify(value, hide)) as T;
}

function masked(text: string): string {
  return settings.secrets
    .flatMap((name) => secretForms(process.env[name] ?? '').map((form) => ({ name, form })))
    .reduce((rest, { name, form }) => rest.replaceAll(form, `[secret ${name}]`), text);
}

/** Ends the agent, and then this process. The sandbox's guard, which is the child, has its look in between. */
async function leave(): Promise<never> {
  const ends: Promise<unknown> =
    child.exitCode === null && child.signalCode === null ? once(child, 'exit') : Promise.resolve();
  if (!isLeaving) process.kill(0, 'SIGTERM');
  isLeaving = true;
  await waitAtMost(
    LEAVE_MS,
    ends.catch(() => undefined),
  );
  process.exit(0);
}

function exit(why: string, { wasKilled = false } = {}): Promise<never> {
  if (!isLeaving)
    tell({ type: 'exited', message: `${why}\n${printed}`.trim(), isFinal: !hadBegun && !wasKilled });
  return leave();
}

function messageOf(error: unknown): string {
  const details = isObject(error) && error.data !== undefined ? ` ${JSON.stringify(error.data)}` : '';
  return `${errorMessage(error)}${details}`.slice(0, TAIL_CHARS);
}

function duePrompts(): string[] {
  return mailbox.prompts().filter((name) => !progress.done.includes(name));
}

/** Undefined if the agent stops waiting, or its turn is over. Asks that are alike take turns. */
async function ask(name: string, asked: AgentRequest, left: AbortSignal): Promise<Answer | undefined> {
  const current = turn;
  if (!current) return undefined;
  const looking = { everyMs: LOOK_MS, signal: AbortSignal.any([left, current.over.signal]) };
  if (!(await poll(() => !asking.has(name) && asking.add(name), looking))) return undefined;
  updates.flush();
  try {
    const kept = mailbox.takeAnswer(name);
    if (!kept) mailbox.putAsk(name, withoutSecrets(asked));
    const look = (): Answer | undefined => {
      const answer = mailbox.takeAnswer(name);
      // An agent that waits is running no command, so this is the moment to tell it something new.
      if (!answer && duePrompts().at(-1) !== current.prompt) current.interrupt();
      return answer;
    };
    return kept ?? (await poll(look, looking));
  } finally {
    mailbox.dropAsk(name);
    asking.delete(name);
  }
}

async function askModel({ route, body, isTurn, signal }: ModelAsk): Promise<Answer> {
  const current = turn;
  if (isTurn && current) current.last = 'none';
  const answer = await ask(
    digest(route + body),
    { for: 'model', prompt: turn?.prompt ?? '', route, body },
    signal,
  );
  if (isTurn && current && answer) [current.last, updates.answer] = [answer, ''];
  return answer ?? WITHDRAWN;
}

/** It never chooses "always", after which Belay would not be asked again. */
async function askPermission(
  { toolCall, options }: acp.RequestPermissionRequest,
  signal: AbortSignal,
): Promise<acp.RequestPermissionResponse> {
  const call = updates.permitFor(toolCall);
  const answer = await ask(
    digest(canonical(call)),
    { for: 'permission', prompt: turn?.prompt ?? '', call },
    signal,
  );
  const wanted = answer?.status === 200 ? 'allow_once' : 'reject_once';
  const optionId = answer && options.find(({ kind }) => kind === wanted)?.optionId;
  return { outcome: optionId === undefined ? { outcome: 'cancelled' } : { outcome: 'selected', optionId } };
}

async function openGateway(key: string): Promise<Record<string, string>> {
  const server = gatewayServer(key, askModel);
  // A socket's path may have only about 100 bytes.
  if (settings.socket) process.chdir(dirname(settings.socket));
  server.listen(settings.socket ? { path: basename(settings.socket) } : { host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const address = server.address();
  return address && typeof address === 'object'
    ? { BELAY_GATEWAY_URL: `http://127.0.0.1:${address.port}/v1` }
    : {};
}

/** Gives the session's id. An agent that cannot load its old session is given all its prompts again. */
async function openSession(agent: acp.ClientContext): Promise<string> {
  const { agentCapabilities } = await agent.request('initialize', {
    protocolVersion: acp.PROTOCOL_VERSION,
    clientCapabilities: {},
  });
  const place: acp.NewSessionRequest = { cwd: settings.cwd, mcpServers: [] };
  const { session: sessionId } = progress;
  if (sessionId !== undefined && agentCapabilities?.loadSession) {
    const loaded = await agent.request('session/load', { ...place, sessionId }).then(
      () => true,
      (error: unknown) => void console.error(`belay: the session was not loaded: ${messageOf(error)}`),
    );
    if (loaded) return sessionId;
  }
  const fresh = await agent.request('session/new', place);
  mailbox.progress = Object.assign(progress, { session: fresh.sessionId, done: [] });
  return fresh.sessionId;
}

async function takeTurn(agent: acp.ClientContext, sessionId: string, prompts: string[]): Promise<void> {
  const resumes = prompts.some((name) => progress.sent.includes(name));
  const text = [...(resumes ? [RESUMED] : []), ...prompts.map((name) => mailbox.prompt(name))].join('\n\n');
  mailbox.progress = Object.assign(progress, { sent: [...new Set([...progress.sent, ...prompts])] });
  const over = new AbortController();
  const interrupt = (): void => {
    void agent.notify('session/cancel', { sessionId }).catch(() => undefined);
    over.abort();
    void waitAtMost(CANCEL_MS, ending).then((ended) => ended ?? exit('It did not end its turn when asked.'));
  };
  const current: typeof turn = (turn = { prompt: prompts.at(-1) ?? '', over, interrupt });
  updates.answer = '';
  const ending = agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] }).then(
    ({ stopReason }) => ({
      error: stopReason === 'end_turn' ? undefined : `It stopped with "${stopReason}".`,
    }),
    (error: unknown) => ({ error: messageOf(error) }),
  );
  const { error } = await ending;
  // Its death is told when its process has ended.
  if (connection.signal.aborted || isLeaving) return new Promise(() => undefined);
  over.abort();
  turn = undefined;
  updates.flush();
  const { prompt, last } = current;
  const refused =
    typeof last === 'object' && last.status !== 200 ? last.body.slice(0, TAIL_CHARS) : undefined;
  tell({ type: 'ended', prompt, answer: updates.answer, error: refused ?? error, gaveUp: last === 'none' });
  mailbox.progress = Object.assign(progress, { done: [...progress.done, ...prompts] });
}

const startsIn = process.cwd();
const key = `belay-${randomBytes(24).toString('hex')}`;
const env = { ...process.env, ...(await openGateway(key)), BELAY_GATEWAY_KEY: key };
const child = spawn(program, args, { cwd: startsIn, env });
process.on('SIGTERM', () => void leave());
child.on('error', (error) => void exit(error.message));
child.on('exit', (status, signal) => {
  const wasKilled = status === null || status > 128;
  // Its last words may still be on their way.
  setTimeout(() => void exit(`It ended with ${signal ?? `status ${status}`}.`, { wasKilled }), 100);
});
child.stdin.on('error', () => undefined);
child.stderr.setEncoding('utf8').on('data', (text: string) => {
  printed = (printed + text).slice(-TAIL_CHARS);
  process.stderr.write(text);
});

setInterval(() => {
  const waits = hadBegun && (!turn || asking.size > 0);
  if (mailbox.host !== settings.folder || (waits && mailbox.msSince('attended') > settings.idleMs))
    void leave();
  else mailbox.sign('alive');
}, 1000);

const connection = acp
  .client({ name: 'belay' })
  .onRequest('session/request_permission', ({ params, signal }) => askPermission(params, signal))
  // Between turns come only the replay of a loaded session, and lists of commands.
  .onNotification('session/update', ({ params }) => turn && updates.add(params.update))
  .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
const session = await openSession(connection.agent).catch(async (error: unknown) => {
  // If it has died, that says more.
  await pause(1000, {});
  return exit(`It opened no session: ${messageOf(error)}`);
});
hadBegun = true;
for (;;) {
  await poll(() => duePrompts().length > 0, { everyMs: 5 * LOOK_MS });
  await takeTurn(connection.agent, session, duePrompts());
}
