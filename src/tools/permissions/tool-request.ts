import type { Effect } from '../../core/plan/schema.js';
import { CallFailure } from '../../core/run/call.js';
import { onDisk } from '../../workspace/sandbox/paths.js';
import type { Tool } from '../tool.js';
import { locate } from './locate.js';
import type { Policy } from './policy.js';
import { isInside, type PermissionRequest } from './request.js';

export function toolPermission(
  policy: Policy,
  tool: Tool,
  input: unknown,
  { effect, ...who }: Pick<PermissionRequest, 'author' | 'readonly' | 'secrets'> & { effect: Effect },
): PermissionRequest {
  const access =
    (tool.origin ?? 'built_in') === 'built_in' && tool.access?.(input, policy.workspace, policy.copy);
  const base = { ...who, tool: tool.name, mutates: effect !== 'read', reads: [] };
  if (!access) {
    const reach = base.mutates ? 'beyond' : 'reads';
    const bypassesCopy = base.mutates && tool.origin === 'mcp' && policy.copy !== undefined;
    return {
      ...base,
      reach,
      bypassesCopy,
      does: 'may change something outside the sandbox',
      target: { kind: 'none' },
    };
  }
  if (access.kind === 'url') {
    if (!URL.canParse(access.url))
      throw new CallFailure('invalid_arguments', `${access.url.slice(0, 200)} is not a URL.`);
    const target = { kind: 'url' as const, url: new URL(access.url) };
    return { ...base, reach: 'beyond', does: 'uses the network', target };
  }
  const file = locate(access.written, policy, onDisk(access.path, policy.copy));
  const protections = (file.inScratchDir ? [] : [file.resolved, file.written]).map(({ absolute }) =>
    policy.sandbox.protection(absolute, policy.workspace, policy.copy),
  );
  const protection = protections.includes('hidden') ? 'hidden' : protections.find(Boolean);
  const target = { kind: 'path' as const, file, protection };
  if (!access.writes) return { ...base, reach: 'reads', does: 'reads a file', target, reads: [file] };
  const inside = isInside(file);
  return {
    ...base,
    mutates: true,
    reach: inside ? 'inside' : 'beyond',
    does: file.inScratchDir
      ? "writes in the run's scratch folder"
      : `writes ${inside ? 'in' : 'outside'} the workspace`,
    target,
    // Whether an edit finds its text tells what the file holds.
    reads: tool.name === 'edit_file' ? [file] : [],
  };
}
