import { existsSync, realpathSync } from 'node:fs';
import { canonical, type JsonObject } from '../../core/json.js';
import { type Asks, CallFailure, type RunContext } from '../../core/run/call.js';
import { ownSecretKind } from '../../platform/own-secrets.js';
import { digest } from '../../platform/store/store.js';
import { bindCommand } from '../../tools/shell/bind.js';
import type { CallContext, ResolvedCall } from './context.js';
import { describeLoss } from './lost-work.js';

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
  if (plain.kind === 'allow' && loss === undefined) return undefined;
  return {
    kind: 'asks',
    ...question,
    message: [loss, verdict.why, resolved.warning].filter(Boolean).join(' '),
  };
}

/** What a person is shown of a call, its probe included, and the token that stands for exactly that. */
export async function questionOf(
  { call, scope }: CallContext,
  resolved: ResolvedCall,
): Promise<{ subject: JsonObject; token: string }> {
  const subject = await resolved.shown();
  if (call.probe !== undefined) subject.probe = bindCommand(call.probe, scope).shown;
  return { subject, token: digest(canonical(subject), 64) };
}

function denialOf({ deps, call, grant }: CallContext, { permission }: ResolvedCall): string | undefined {
  if (!deps.hasWorkspace(call.run.workspace)) return workspaceIsLost(call.run);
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
