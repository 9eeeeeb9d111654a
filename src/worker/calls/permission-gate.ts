import { existsSync, realpathSync } from 'node:fs';
import { canonical, type JsonObject } from '../../core/json.js';
import { BadReference } from '../../core/plan/references.js';
import { type Asks, CallFailure, type Remembered, type RunContext } from '../../core/run/call.js';
import { clip } from '../../core/text.js';
import { ownSecretKind } from '../../platform/own-secrets.js';
import { digest } from '../../platform/store/store.js';
import type { Verdict } from '../../tools/permissions/verdict.js';
import { resolveCommand } from './command.js';
import type { CallContext, ResolvedCall } from './context.js';
import { fillCommand } from './fill-command.js';
import { describeLoss } from './lost-work.js';

const HEADLINE_CHARS = 200;

/** Throws a `denied` failure, gives the question that is still open, or lets the call pass. */
export async function passGate(context: CallContext, resolved: ResolvedCall): Promise<Asks | undefined> {
  const denial = denialOf(context, resolved);
  if (denial !== undefined) throw new CallFailure('denied', denial);
  const { permission } = resolved;
  const plain = context.policy.verdict(permission);
  if (plain.kind === 'deny') throw new CallFailure('denied', plain.why);
  const discards = (resolved.discards?.() ?? []).flatMap((discard) => {
    const verdict = context.policy.verdict({ ...permission, discarding: discard.command });
    return verdict.kind === 'allow' ? [] : [{ ...discard, verdict }];
  });
  const verdict = plain.kind === 'allow' ? discards[0]?.verdict : plain;
  if (!verdict) return undefined;
  // What would be lost is no part of the token, so an approval holds while the user goes on editing.
  const question = await questionOf(context, resolved);
  if (context.call.approved?.includes(question.token)) return undefined;
  const loss = discards.length > 0 ? await describeLoss(context, discards) : undefined;
  const key = memoryKey(context, question.token);
  // What a command would discard differs each time, so no earlier answer speaks for it.
  if (loss === undefined && (plain.kind === 'allow' || context.call.run.remembered?.calls.includes(key)))
    return undefined;

  const checks = await checksThatAsk(context);
  const hosts = permission.author === 'person' ? [] : context.policy.unlisted(permission.hosts ?? []);
  const rest = loss === undefined ? context.policy.verdict({ ...permission, hosts: [] }) : verdict;
  const onlyHosts = rest.kind === 'allow' && hosts.length > 0;
  const calls = onlyHosts ? [] : [key, ...checks.map(({ token }) => memoryKey(context, token))];
  const memory = { calls, hosts };
  const why = plain.kind === 'allow' && permission.author === 'model' ? undefined : verdict.why;
  return {
    kind: 'asks',
    token: question.token,
    subject: { ...question.subject, ...(checks.length > 0 && { checks: checks.map(({ line }) => line) }) },
    message: `${headlineOf(resolved)}\n${[loss, why, resolved.warning].filter(Boolean).join(' ')}`,
    checks: checks.length > 0 ? checks.map(({ token }) => token) : undefined,
    ...(loss === undefined && { memory, remembers: describeMemory(permission.tool, memory) }),
    rule: ruleFor(rest, hosts),
  };
}

/** What a step's checks would ask next, to be settled at the same gate. Each token stands for one check as it is shown. */
async function checksThatAsk(context: CallContext): Promise<{ line: string; token: string }[]> {
  const { checks = [], probe, ...call } = context.call;
  if (call.action.type !== 'bash' || call.role !== 'work') return [];
  const found = [];
  for (const command of checks) {
    const action = { ...call.action, command, stdin: undefined };
    const checking: CallContext = { ...context, call: { ...call, action, role: 'check' } };
    try {
      const check = await resolveCommand(checking, action);
      if (context.policy.verdict(check.permission).kind !== 'ask' || check.discards?.().length) continue;
      const { token } = await questionOf(checking, check);
      found.push({ line: await lineOf(context, command), token });
    } catch (error) {
      // It reads the step's own output, so it cannot be shown yet.
      if (!(error instanceof BadReference || error instanceof CallFailure)) throw error;
    }
  }
  return found;
}

/** A yes to a call that could not touch the real files is no yes to one that can. */
function memoryKey({ call }: CallContext, token: string): string {
  return digest(canonical([token, call.scratch ?? false, call.copy !== undefined]));
}

function describeMemory(tool: string, { calls, hosts }: Remembered): string {
  const reaching = `connections to ${hosts.join(', ')}`;
  if (calls.length === 0) return reaching;
  const same = `this ${tool === 'bash' ? 'command' : 'call'}${calls.length > 1 ? ' with its checks' : ''}`;
  return hosts.length > 0 ? `${same}, and ${reaching}` : same;
}

/** `rest` is the verdict on all but the hosts. */
function ruleFor(rest: Verdict, hosts: string[]): string | undefined {
  const allow = rest.kind === 'allow' ? [] : rest.allow;
  if (!allow) return undefined;
  const lists = Object.entries({ allow, hosts }).filter(([, list]) => list.length > 0);
  return (
    lists.map(([name, list]) => `permissions.${name}: ${JSON.stringify(list)}`).join(' and ') || undefined
  );
}

/** One line. The subject has the whole call. */
function headlineOf({ subject, permission: { tool, target } }: ResolvedCall): string {
  const place =
    target.kind === 'path'
      ? (target.file.written.relative ?? target.file.written.absolute)
      : target.kind === 'url' && target.url.href;
  const text =
    typeof subject.command === 'string' ? subject.command : [tool, place].filter(Boolean).join(' ');
  const [first = '', ...more] = text.trim().split('\n');
  return clip(more.length > 0 ? `${first} …` : first, HEADLINE_CHARS);
}

/** What a person is shown of a call, its probe included, and the token that stands for exactly that. */
export async function questionOf(
  context: CallContext,
  resolved: ResolvedCall,
): Promise<{ subject: JsonObject; token: string }> {
  const subject = await resolved.shown();
  const { probe } = context.call;
  if (probe !== undefined) subject.probe = await lineOf(context, probe);
  return { subject, token: digest(canonical(subject), 64) };
}

async function lineOf(context: CallContext, command: string): Promise<string> {
  return (await fillCommand(context, { type: 'bash', command })).line;
}

function denialOf(
  { deps, call, grant, scratchDir }: CallContext,
  { permission, subject, request }: ResolvedCall,
): string | undefined {
  if (!deps.hasWorkspace(call.run.workspace)) return workspaceIsLost(call.run);
  if (scratchDir?.elsewhere && JSON.stringify([subject, request]).includes(scratchDir.path))
    return `The run's scratch folder, ${scratchDir.path}, is in another work directory than this worker's. Workers of one queue must share BELAY_WORK_DIR, at the same path.`;
  // A person's checks, probes and undo are no use of a tool: a run without bash still has them.
  const isUse = call.author === 'model' || call.role === 'work' || call.role === 'agent';
  if (isUse && !grant.tools.some(({ name }) => name === permission.tool)) {
    return `${permission.tool} is not among the tools with which the run started. A new run can have it in "tools".`;
  }
  const own = permission.secrets?.find((name) => ownSecretKind(name, deps.surroundings.ownSecrets) === 'key');
  if (own === undefined) return undefined;
  return `${own} is one of Belay's own keys, which no command gets. Give the command a key under another name.`;
}

export function workspaceIsLost({ id, workspace }: RunContext): string {
  const move = `belay retry ${/^\w[\w./-]*$/.test(id) ? id : 'RUN'} --workspace DIR`;
  if (!existsSync(workspace))
    return `The run's workspace, ${workspace}, does not exist. If it has moved, say where to: ${move}`;
  const real = realpathSync.native(workspace);
  if (real !== workspace)
    return `The run's workspace, ${workspace}, is now a link to ${real}. To work there: ${move}`;
  return `The config no longer lists the run's workspace, ${workspace}. Add it to "workspaces" in belay.yaml.`;
}
