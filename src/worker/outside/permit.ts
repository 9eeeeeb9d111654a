// A call for which an outside agent asks permission. It is judged as the like call of Belay's own agent would be,
// and then nothing is run: the agent makes it.
import { isObject, type JsonObject } from '../../core/json.js';
import type { Sent, ToolCall } from '../../core/run/call.js';
import { readOutput } from '../../platform/store/outputs.js';
import { readFileTool } from '../../tools/files/read-file.js';
import { writeFileTool } from '../../tools/files/write-file.js';
import { isSandboxed } from '../../tools/permissions/command-request.js';
import { diffOf } from '../../tools/permissions/diff.js';
import type { PermissionRequest } from '../../tools/permissions/request.js';
import { toolPermission } from '../../tools/permissions/tool-request.js';
import { oneLineLiteral } from '../../tools/shell/quoting.js';
import { asSeen } from '../../workspace/sandbox/paths.js';
import { resolveCommand } from '../calls/command.js';
import type { CallContext, ResolvedCall } from '../calls/context.js';
import { literalCommand } from '../calls/tool.js';
import { type Permit, permitSchema } from './mailbox.js';

const WRITES = ['edit', 'delete', 'move'];
const READS = ['read', 'search'];
const STRICTNESS = ['deny', 'ask', 'allow'];

const JUDGED_ONLY = {
  effect: 'read',
  outside: false,
  pure: true,
  detached: false,
  run: () => Promise.resolve({ ok: true, output: { output: null } }),
} satisfies Partial<ResolvedCall>;

export async function resolvePermit(
  context: CallContext,
  { args }: Sent<ToolCall>['action'] & { type: 'use' },
): Promise<ResolvedCall> {
  const permit = permitSchema.parse(await readOutput(context.bucket, args));
  const command = commandIn(permit, context.call.folder);
  if (command !== undefined) {
    const judged = await resolveCommand(context, { type: 'bash', command: literalCommand(command) });
    const { request, subject, permission, discards, warning } = judged;
    // The agent's own network is that of its start, whatever a command of Belay's would get.
    const shown = (): JsonObject => subject;
    return { ...JUDGED_ONLY, request, subject, shown, permission, discards, warning };
  }
  const rank = (each: PermissionRequest): number => STRICTNESS.indexOf(context.policy.verdict(each).kind);
  const permissions = permissionsOf(context, permit);
  const permission = permissions.reduce((a, b) => (rank(b) < rank(a) ? b : a));
  const { title, input, paths } = permit;
  const subject = { tool: permission.tool, args: { title, ...(paths.length > 0 && { paths }), input } };
  const shown = async (): Promise<JsonObject> => {
    const diff = await diffsOf(context, permit);
    return diff === '' ? subject : { ...subject, diff };
  };
  return { ...JUDGED_ONLY, request: subject, subject, shown, permission };
}

/** The protocol leaves a command's fields to each agent. These are the usual ones. */
function commandIn({ kind, input }: Permit, folder: string): string | undefined {
  if (kind !== 'execute' || !isObject(input)) return undefined;
  const given = input.command ?? input.cmd;
  const words = Array.isArray(given) && given.every((word) => typeof word === 'string') ? given : undefined;
  const line = words ? words.map(oneLineLiteral).join(' ') : given;
  if (typeof line !== 'string') return undefined;
  const cwd = input.cwd ?? input.workdir;
  return typeof cwd === 'string' && cwd !== folder ? `cd ${oneLineLiteral(cwd)} && ${line}` : line;
}

function permissionsOf(context: CallContext, { kind, input, paths, edits }: Permit): PermissionRequest[] {
  const { policy, call } = context;
  const writes = WRITES.includes(kind);
  if (paths.length > 0 && (writes || READS.includes(kind)))
    return paths.map((path) => {
      const permission = pathPermission(context, path, writes);
      const isEdit = edits.some((edit) => edit.path === path && edit.before !== '');
      // Rules about `write_file` hold for `edit_file` too.
      return isEdit ? { ...permission, tool: 'edit_file' } : permission;
    });
  const url =
    kind === 'fetch' && isObject(input) && typeof input.url === 'string' ? URL.parse(input.url) : null;
  const mutates = ![...READS, 'fetch', 'think'].includes(kind);
  const sandboxed = isSandboxed(policy, { sandbox: true });
  return [
    {
      tool: url ? 'http' : 'bash',
      author: 'model',
      readonly: call.readonly ?? false,
      mutates,
      reach: !sandboxed ? 'beyond' : mutates ? 'inside' : 'reads',
      does: sandboxed ? 'may do more than read the workspace' : 'has no sandbox',
      target: url
        ? { kind: 'url', url }
        : { kind: 'command', spellings: [], commands: null, complete: !mutates },
      reads: [],
    },
  ];
}

function pathPermission(
  { policy, call, copy }: CallContext,
  given: string,
  writes: boolean,
): PermissionRequest {
  const who = { author: 'model', readonly: call.readonly ?? false } as const;
  const path = asSeen(given, copy);
  return writes
    ? toolPermission(policy, writeFileTool, { path, content: '' }, { ...who, effect: 'idempotent' })
    : toolPermission(policy, readFileTool, { path }, { ...who, effect: 'read' });
}

async function diffsOf(context: CallContext, { edits }: Permit): Promise<string> {
  const diffs = edits.map(({ path, before, after }) => {
    const permission = pathPermission(context, path, true);
    return before === ''
      ? diffOf(context.policy, permission, { path, content: after })
      : diffOf(context.policy, { ...permission, tool: 'edit_file' }, { path, old: before, new: after });
  });
  return (await Promise.all(diffs)).filter(Boolean).join('\n');
}
