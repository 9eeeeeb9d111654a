// The life of a command or a tool call on a worker: fill in its values, pass the permission gate,
// execute it once through the journal, and say how it ended.
import { BadReference } from '../../core/plan/references.js';
import { START } from '../../core/run/agent/tool-use.js';
import {
  ABSENT,
  type Asks,
  CallFailure,
  type CommandAction,
  type Doubt,
  type Failed,
  type Outcome,
  type Sent,
  type ToolCall,
} from '../../core/run/call.js';
import { UNKNOWN_OUTPUT } from '../../core/run/scope.js';
import type { Output } from '../../core/view/schema.js';
import type { Entry } from '../../platform/journal/journal.js';
import { digest } from '../../platform/store/store.js';
import { FilesWatch } from '../files/watch.js';
import { resolvePermit } from '../outside/permit.js';
import { resolveStart } from '../outside/start.js';
import { resolveCommand } from './command.js';
import {
  type Activity,
  type Attempt,
  type CallContext,
  type CallDeps,
  type ResolvedCall,
  type Result,
  resultSchema,
} from './context.js';
import { callKey, decideEntry } from './journal-entry.js';
import { insistOnSecrets } from './lost-secrets.js';
import { passGate, questionOf } from './permission-gate.js';
import { checkOutcomeOf, doubtOf, type Executed, outcomeOf } from './tool-outcome.js';
import { commandOf, resolveTool } from './tool.js';

/** Runs a step's command or tool, a check, an undo or a model's tool call. With `stop` aborted, it only ends one. */
export async function makeToolCall(
  deps: CallDeps,
  call: Sent<ToolCall>,
  activity: Activity,
): Promise<Outcome<'tool'>> {
  const files = new FilesWatch(deps, call);
  const outcome = await outcomeOfCall(await files.context(), files, activity);
  return {
    ...outcome,
    ...(await files.report({ asks: outcome.kind === 'asks' || outcome.kind === 'doubt' })),
  };
}

async function outcomeOfCall(
  context: CallContext,
  files: FilesWatch,
  activity: Activity,
): Promise<Outcome<'tool'>> {
  const { deps, call } = context;
  const { stop } = activity;
  const resolved = await resolveCall(context).catch((error: unknown) => unresolved(context, error));
  if ('kind' in resolved) return resolved;
  if (call.resolveOnly && resolved.pure) return ABSENT;
  const gate = (): Promise<Asks | undefined> => passGate(context, resolved);
  const executed = await (resolved.pure
    ? executePure(resolved, { stop, gate })
    : executeOnce(context, resolved, { stop, gate, files, activity }));
  switch (executed.kind) {
    case 'asks':
      return executed;
    case 'stopped': {
      const unsettled = executed.unsettled || undefined;
      if (call.resolveOnly && !unsettled) return ABSENT;
      return { kind: 'failed', error: { type: 'cancelled', message: 'The call was cancelled.' }, unsettled };
    }
    case 'doubt':
      return doubtOf(call, resolved, executed);
    case 'ended':
      if (executed.result.ok && call.undoes) await deps.journal.note(call.run.id, call.undoes, 'undone');
      return call.role === 'check'
        ? checkOutcomeOf(resolved, executed.result)
        : outcomeOf(resolved, executed);
  }
}

/** Fills in a call's values. Nothing runs, and nothing is judged. */
export async function resolveCall(context: CallContext): Promise<ResolvedCall> {
  const { action, agent } = context.call;
  if (agent !== undefined && action.type === 'use')
    return action.tool === START ? resolveStart(context, agent) : resolvePermit(context, action);
  if (action.type !== 'bash' && action.tool !== 'bash') return resolveTool(context, action);
  return resolveCommand(context, await commandOf(context));
}

/** A call that cannot be filled in cannot look itself up in the journal, though an earlier attempt may have acted. */
function unresolved({ call, grant }: CallContext, error: unknown): Failed | Doubt {
  const { action, step } = call;
  const granted = 'tool' in action ? grant.tools.find(({ name }) => name === action.tool) : undefined;
  if (error instanceof CallFailure && granted && granted.origin !== 'built_in') {
    // Its server or module is away, and may come back.
    return { kind: 'failed', error: { type: error.type, message: error.message }, unsettled: true };
  }
  if (!call.resolveOnly || !(error instanceof CallFailure || error instanceof BadReference)) throw error;
  const message = `Step ${step ?? ''} was interrupted, and its call cannot be looked up: ${error.message}\nNobody knows whether its effect happened: look, then say so.`;
  return { kind: 'doubt', entry: '', message, subject: { ...action } };
}

interface Execution {
  stop: AbortSignal;
  /** Asked before each fresh attempt. What the journal already holds is joined, and not judged again. */
  gate: () => Promise<Asks | undefined>;
  /** A probe only looks and waits in no queue, so it has neither. */
  files?: FilesWatch;
  activity?: Activity;
  /** A probe gets the key of the call that it asks about. */
  idempotencyKey?: string;
}

/** Its result depends on its arguments alone, so it needs no journal. */
async function executePure(resolved: ResolvedCall, execution: Execution): Promise<Executed> {
  const asks = execution.stop.aborted ? undefined : await execution.gate();
  if (asks) return asks;
  const result = await resolved.run({ entry: '', idempotencyKey: '', signal: execution.stop });
  return typeof result === 'string'
    ? { kind: 'stopped', unsettled: false }
    : { kind: 'ended', entry: '', result };
}

/** Goes through the call's entries in order. A new attempt begins only once the last is over and safe to repeat. */
async function executeOnce(
  context: CallContext,
  resolved: ResolvedCall,
  execution: Execution,
): Promise<Executed> {
  const { call, deps } = context;
  const { run, position } = call;
  const { effect, tellsDoubt = false } = resolved;
  const { stop } = execution;
  const isUndo = call.role === 'undo';
  const key = callKey(call, resolved.request);
  let idempotencyKey = execution.idempotencyKey ?? key;
  let unsettled = false;

  for (let n = 0, losses = 0; ; n++) {
    const entry = `${key}.${n}`;
    const found = await makeOrJoin(context, resolved, execution, { entry, idempotencyKey });
    if ('kind' in found) return found;
    const undone = await deps.journal.hasNote(run.id, entry, 'undone');
    const decision = decideEntry({ ...found, undone }, { position, effect, tellsDoubt, isUndo, losses });
    let why: string | undefined;
    switch (decision.to) {
      case 'report':
        return { kind: 'ended', entry, result: decision.result };
      case 'stop':
        return { kind: 'stopped', unsettled };
      case 'try_again':
        if (found.by === position) losses++;
        break;
      case 'try_again_with_new_key':
        idempotencyKey = digest(entry);
        break;
      case 'doubt_host':
        if (await deps.journal.hasNote(run.id, entry, 'happened'))
          return { kind: 'ended', entry, result: { ok: true, output: UNKNOWN_OUTPUT } };
        why =
          'began on a machine that no longer answers, and may still be running there. Make sure that it is not, then say whether its effect happened.';
        break;
      case 'resolve_interrupted': {
        const answer = await resolveInterrupted(context, resolved, { entry, idempotencyKey, signal: stop });
        if (answer.happened)
          return { kind: 'ended', entry, result: { ok: true, output: answer.output ?? UNKNOWN_OUTPUT } };
        if (answer.happened === undefined) why = interruption(call, resolved, answer);
      }
    }
    if (why !== undefined && !stop.aborted) return { kind: 'doubt', entry, idempotencyKey, why };
    // A call that is being stopped asks nobody. It goes on to close the next entry, so that no attempt begins there.
    unsettled ||= why !== undefined;
  }
}

/** Makes the attempt of one entry, unless the journal has it. A command first waits for its place on this worker. */
async function makeOrJoin(
  context: CallContext,
  resolved: ResolvedCall,
  { stop, gate, files, activity }: Execution,
  { entry, idempotencyKey }: Omit<Attempt, 'signal'>,
): Promise<Entry<Result> | Asks> {
  const { call, deps } = context;
  const { run, step, position, timeoutMs, resolveOnly } = call;
  const { effect, detached, memo } = resolved;
  const isFresh = async (): Promise<boolean> =>
    !stop.aborted && !(await deps.journal.isClaimed(run.id, entry));
  const command = { run: run.id, step, folder: deps.spool.folder(run.id, step, entry) };
  const queues = detached && activity && !resolveOnly && (await isFresh());
  const place = queues ? await deps.commands.wait(command, activity.lapsed) : undefined;
  try {
    if (queues && !place && !stop.aborted) throw new Error('Another attempt takes over.');
    const fresh = await isFresh();
    // A rival attempt began it while this one waited.
    if (!fresh) place?.launched();
    if (fresh && !resolveOnly) {
      const asks = await gate();
      if (asks) return asks;
      await insistOnSecrets(context, resolved.permission.secrets);
      await files?.before(resolved, entry);
      await activity?.catchUp();
    }
    const found = await deps.journal.runOrJoin(run.id, entry, {
      by: position,
      schema: resultSchema,
      timeoutMs,
      // Closing the entry, as a stop does, keeps any older activity from beginning an attempt there.
      stop: fresh && resolveOnly ? AbortSignal.abort() : stop,
      detached,
      memo,
      // A copy may still run on a silent host. Reads and checks do no harm twice.
      staysOpen: effect !== 'read' && call.role !== 'check' && call.cleared !== entry,
      act: (signal) => {
        const running = resolved.run({ entry, idempotencyKey, signal });
        place?.launched();
        return detached ? running.finally(deps.commands.take(command)) : running;
      },
    });
    await files?.after(resolved, entry, { joined: !fresh, began: found.result !== 'unstarted' });
    return found;
  } finally {
    place?.release();
  }
}

/** `happened` is undefined if nobody can tell. `hindrance` says why a probe did not run. */
interface Probed {
  happened?: boolean;
  output?: Output;
  hindrance?: string;
}

/** Whether an interrupted attempt had its effect: by an earlier answer, a person's word or the probe. */
async function resolveInterrupted(
  context: CallContext,
  resolved: ResolvedCall,
  attempt: Attempt,
): Promise<Probed> {
  const { call, deps } = context;
  const { entry } = attempt;
  if (await deps.journal.hasNote(call.run.id, entry, 'happened')) {
    // A probe only looks, so it can be asked for the output again.
    const { output } = call.probeOutput ? await runProbe(context, resolved, attempt) : {};
    return { happened: true, output };
  }
  if (await deps.journal.hasNote(call.run.id, entry, 'repeatable')) return { happened: false };
  const probed = call.cleared === entry ? { happened: false } : await runProbe(context, resolved, attempt);
  if (probed.happened !== undefined)
    await deps.journal.note(call.run.id, entry, probed.happened ? 'happened' : 'repeatable');
  return probed;
}

/**
 * Exit 0 means that the effect happened, 1 that it did not, and anything else that the probe cannot tell.
 * A probe is approved with its call. It opens no gate of its own: the person is asked about the doubt instead.
 */
async function runProbe(context: CallContext, resolved: ResolvedCall, attempt: Attempt): Promise<Probed> {
  const { entry, idempotencyKey, signal: stop } = attempt;
  const { probe: command, resumes, resolveOnly, cleared, undoes, ...call } = context.call;
  try {
    if (command === undefined) {
      // The tool's probe is the tool's code, so a denial of the tool stops it.
      if (resolved.probe) await passGate(context, resolved);
      return { happened: await resolved.probe?.(idempotencyKey, stop) };
    }
    const around = resolved.permission.tool === 'bash' ? await commandOf(context) : {};
    const action: CommandAction = { ...around, type: 'bash', command, stdin: undefined };
    const position = `${call.position}/probe/${entry}`;
    const probing: CallContext = {
      ...context,
      call: { ...call, action, position, role: 'check', effect: 'idempotent' },
    };
    const probe = await resolveCommand(probing, action);
    const approved = call.approved?.includes((await questionOf(context, resolved)).token);
    const gate = (): Promise<Asks | undefined> =>
      passGate(probing, probe).then((asks) => (approved ? undefined : asks));
    const executed = await executeOnce(probing, probe, { stop, gate, idempotencyKey });
    if (executed.kind === 'asks') return { hindrance: executed.message };
    if (executed.kind !== 'ended') return {};
    const { result } = executed;
    if (result.ok) return { happened: true, output: call.probeOutput ? result.output : undefined };
    return result.exitCode === 0 || result.exitCode === 1 ? { happened: result.exitCode === 0 } : {};
  } catch (error) {
    if (error instanceof CallFailure) return { hindrance: error.message };
    throw error;
  }
}

function interruption(call: ToolCall, resolved: ResolvedCall, { hindrance }: Probed): string {
  const probe = call.probe === undefined && !resolved.probe ? '' : ', and its probe could not tell';
  const why = hindrance === undefined ? '' : `\nThe probe did not run. ${hindrance}`;
  return `was interrupted${probe}. Nobody knows whether its effect happened: look, then say so.${why}`;
}
