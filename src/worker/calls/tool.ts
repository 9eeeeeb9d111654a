import { z } from 'zod';
import { formatDuration } from '../../core/duration.js';
import type { Json, JsonObject } from '../../core/json.js';
import { LONGEST_TIMER_MS } from '../../core/limits.js';
import { suggest } from '../../core/plan/nearest.js';
import { referencesIn, type Scope } from '../../core/plan/references.js';
import { networkSchema } from '../../core/plan/schema.js';
import { type Action, CallFailure, type CommandAction } from '../../core/run/call.js';
import { errorMessage } from '../../core/text.js';
import type { RunError } from '../../core/view/schema.js';
import type { Ended } from '../../platform/journal/journal.js';
import { keepUntilStored } from '../../platform/journal/keep.js';
import { putOutput, readOutput } from '../../platform/store/outputs.js';
import { type Bucket, digest } from '../../platform/store/store.js';
import { diffOf } from '../../tools/permissions/diff.js';
import type { PermissionRequest } from '../../tools/permissions/request.js';
import { toolPermission } from '../../tools/permissions/tool-request.js';
import { CallLost, type Note, type ProbeContext, type Tool, UnfitResult } from '../../tools/tool.js';
import type { MountedCopy } from '../../workspace/copies/mounted.js';
import { within } from '../../workspace/sandbox/paths.js';
import { fitArguments, literalArguments } from './arguments.js';
import {
  type Attempt,
  authorOf,
  type CallContext,
  effectFor,
  type ResolvedCall,
  type Result,
  stricter,
} from './context.js';
import { loadReferences, untrustedInputsOf } from './scope.js';
import { fillSecretHeaders, secretsOf } from './secret-headers.js';
import { areArgumentsTainted } from './taint.js';

const MESSAGE_CHARS = 3000;

const commandArguments = z.object({
  command: z.string(),
  network: networkSchema.optional(),
  sandbox: z.boolean().optional(),
  timeout: z.number().optional(),
  background: z.boolean().optional(),
});

/** A call of any tool but `bash`, with its arguments filled in and checked. */
export async function resolveTool(
  context: CallContext,
  action: Exclude<Action, CommandAction>,
): Promise<ResolvedCall> {
  const tool = await toolNamed(context, action.tool);
  const scope = await scopeOf(context, action.type === 'tool' ? action.args : {});
  const { args, input } = await (action.type === 'use'
    ? literalArguments(tool, await readOutput(context.bucket, action.args))
    : fitArguments(tool, action.args, scope));
  const tainted = action.type === 'tool' && areArgumentsTainted(action.args, scope);
  const { call, bucket, policy, grant, copy } = context;
  const secrets = secretsOf(action);
  const subject = { tool: tool.name, args, ...(secrets.length > 0 && { secrets }) };
  // A server that changes its hints gains nothing in a run that has started.
  const granted = grant.tools.find(({ name }) => name === tool.name)?.effect ?? tool.effect;
  const effect = tool.effectOf?.(input) ?? stricter(tool.effect, granted);
  const author = authorOf(call, tainted);
  const heldTo = effectFor(call, author, effect);
  const permission = toolPermission(policy, tool, input, {
    author,
    readonly: call.readonly ?? false,
    effect,
    secrets,
  });

  /** A tool that ignores its signal is left behind. */
  async function bounded<T>(
    { idempotencyKey, signal: stop }: Omit<Attempt, 'entry'>,
    act: (context: ProbeContext) => T | Promise<T>,
  ): Promise<{ value: T } | { cause: unknown } | { cut: 'timeout' | 'cancelled' }> {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), Math.min(call.timeoutMs, LONGEST_TIMER_MS));
    const signal = AbortSignal.any([stop, timeout.signal]);
    try {
      const intent = noteAt(bucket, `intents/${idempotencyKey}`);
      const context = { idempotencyKey, signal, workspace: call.folder, copy, intent };
      return { value: await Promise.race([act(context), rejectionOn(signal)]) };
    } catch (cause) {
      return signal.aborted ? { cut: timeout.signal.aborted ? 'timeout' : 'cancelled' } : { cause };
    } finally {
      clearTimeout(timer);
    }
  }

  async function run(attempt: Attempt): Promise<Ended<Result>> {
    if (attempt.signal.aborted) return 'unstarted';
    const guard = policy.guard(permission);
    const whole = call.role !== 'agent';
    const seen = seenNote(context, permission);
    const end = await bounded<Json | undefined>(attempt, (given) =>
      tool.run(input, { ...given, guard, whole, seen, secrets: fillSecretHeaders(context, scope) }),
    );
    if ('value' in end)
      return keepUntilStored(async () => ({ ok: true, output: await putOutput(bucket, end.value ?? null) }));
    if ('cause' in end) {
      const lost = end.cause instanceof UnfitResult ? heldTo === 'once' : end.cause instanceof CallLost;
      return lost ? 'lost' : { ok: false, error: errorOf(tool, end.cause, copy) };
    }
    const how = end.cut === 'timeout' ? `timed out after ${formatDuration(call.timeoutMs)}` : 'was cancelled';
    return { ok: false, error: { type: end.cut, message: `${tool.name} ${how}.` }, interrupted: true };
  }

  async function probe(idempotencyKey: string, signal: AbortSignal): Promise<boolean | undefined> {
    if (signal.aborted) return undefined;
    const end = await bounded({ idempotencyKey, signal }, (context) => tool.probe?.(input, context));
    return 'value' in end && typeof end.value === 'boolean' ? end.value : undefined;
  }

  async function shown(): Promise<JsonObject> {
    const diff = await diffOf(policy, permission, input);
    return diff === undefined ? { ...subject } : { ...subject, diff };
  }

  return {
    request: subject,
    subject,
    shown,
    permission,
    effect: heldTo,
    ...changesOf(permission, copy),
    pure: tool.pure,
    detached: false,
    run,
    probe: tool.probe && probe,
  };
}

async function scopeOf({ bucket, call, grant }: CallContext, template: JsonObject): Promise<Scope> {
  const scope = await loadReferences(bucket, call.scope, referencesIn(template));
  return Object.assign(scope, { untrustedInputs: untrustedInputsOf(call.scope, grant.untrustedInputs) });
}

function noteAt(bucket: Bucket, key: string): Note {
  return { read: async () => (await bucket.read(key))?.toString(), write: (text) => bucket.write(key, text) };
}

/** By the path that the user knows, which is the same in a copy. A model that may not read a file is not asked to. */
function seenNote(
  { call, bucket, grant, policy }: CallContext,
  { target }: PermissionRequest,
): Note | undefined {
  if (call.reader === undefined || target.kind !== 'path') return undefined;
  const { file } = target;
  const mayRead = grant.tools.some(({ name }) => name === 'read_file') && policy.mayRead(file, file);
  if (!mayRead) return undefined;
  const path = file.resolved.relative ?? file.resolved.absolute;
  return noteAt(bucket, `seen/${digest(JSON.stringify([call.reader, path]))}`);
}

function changesOf(
  { mutates, target }: PermissionRequest,
  copy?: MountedCopy,
): Pick<ResolvedCall, 'writes' | 'outside'> {
  if (!mutates || target.kind === 'url') return { outside: mutates };
  if (target.kind !== 'path') return { writes: { confined: false }, outside: true };
  const { onDisk: path, resolved, inScratchDir } = target.file;
  if (inScratchDir) return { outside: false };
  return { writes: { path }, outside: copy ? !within(copy.dir, path) : resolved.relative === null };
}

function rejectionOn(signal: AbortSignal): Promise<never> {
  return new Promise((_resolve, reject) =>
    signal.addEventListener('abort', () => reject(new Error('aborted'))),
  );
}

function errorOf(tool: Tool, cause: unknown, copy?: MountedCopy): RunError {
  const text = errorMessage(cause);
  const message = (copy ? text.split(copy.dir).join(copy.root) : text).slice(0, MESSAGE_CHARS);
  return cause instanceof CallFailure
    ? { type: cause.type, message, retryAfterMs: cause.retryAfterMs }
    : { type: 'tool_failed', message: `${tool.name} failed: ${message}` };
}

/** A call of the tool `bash`, as the command that it stands for. */
export async function commandOf(context: CallContext): Promise<CommandAction> {
  const { action } = context.call;
  if (action.type === 'bash') return action;
  const given: Json = action.type === 'use' ? await readOutput(context.bucket, action.args) : action.args;
  const { args } = await literalArguments(await toolNamed(context, action.tool), given);
  const { command, ...rest } = commandArguments.parse(args);
  return { type: 'bash', ...rest, command: action.type === 'use' ? literalCommand(command) : command };
}

/** The template that gives exactly this text. */
export function literalCommand(command: string): string {
  if (command.includes('\0'))
    throw new CallFailure('invalid_arguments', 'A command cannot hold a NUL character.');
  return command.replaceAll('{{', '\\{{');
}

async function toolNamed({ deps, grant }: CallContext, name: string): Promise<Tool> {
  const tool = await deps.tools.get(name);
  if (tool) return tool;
  const names = grant.tools.map((info) => info.name);
  const shown = JSON.stringify(name.slice(0, 200));
  throw new CallFailure(
    'unsupported_step',
    names.includes(name)
      ? `This worker has no tool ${shown}, though the run started with it. \`belay doctor\` checks the tools.`
      : `There is no tool ${shown}${suggest(name.slice(0, 200), names)}`,
  );
}
