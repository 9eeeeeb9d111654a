import { coversHost } from '../../core/hosts.js';
import { isInside, type Located, type PermissionRequest, type Target } from './request.js';
import {
  commandMatches,
  pathTouches,
  pathWithin,
  type Rule,
  rulesFor,
  urlTouches,
  urlWithin,
} from './rules.js';
import type { Permissions } from './schema.js';

/** `why` is one short sentence in a question, and also says what to change in a denial. `allow` rules would lift it. */
export type Verdict = { kind: 'allow' } | { kind: 'ask' | 'deny'; why: string; allow?: string[] };

const ALLOW: Verdict = { kind: 'allow' };

/** Deny beats ask beats allow beats the mode. Pure. */
export function verdictOf(permissions: Permissions, permission: PermissionRequest): Verdict {
  const denial = ruleAgainst(permissions.deny, permission);
  if (denial) return deny(`${denial} denies this call. To change that, edit permissions.deny in belay.yaml.`);
  const limit = limitOn(permissions, permission);
  if (limit) return deny(limit);
  const question = ruleAgainst(permissions.ask, permission);
  if (question) return ask(`${question} asks first.`);
  return permission.author === 'person' ? ALLOW : modelVerdict(permissions, permission);
}

/** The first of the strictest. */
export function strictest(verdicts: readonly Verdict[]): Verdict {
  return verdicts.find(({ kind }) => kind === 'deny') ?? verdicts.find(({ kind }) => kind === 'ask') ?? ALLOW;
}

/** The first `read_file` rule among these that covers the file. */
export function readRule(texts: readonly string[], file: Located): Rule | undefined {
  return rulesFor(texts, 'read_file').find(({ pattern }) => pattern === undefined || touches(pattern, file));
}

function modelVerdict(permissions: Permissions, permission: PermissionRequest): Verdict {
  const { approval, allow, hosts } = permissions;
  const { tool, target, discarding, secrets = [] } = permission;
  const it =
    permission.author === 'tainted'
      ? "A step's output or a value from outside decides what it runs or reaches, and it"
      : 'It';
  if (secrets.length > 0) return ask(`${it} wants the secrets ${secrets.join(', ')}.`);
  const [guarded] = rulesFor([...permissions.deny, ...permissions.ask], tool);
  if (target.kind === 'command' && !target.complete && guarded)
    return ask(`${it} hides which programs it runs, so the rule ${guarded.text} cannot be checked.`);
  if (permission.bypassesCopy && !isCovered(rulesFor(allow, tool), permission))
    return ask(`${it} works on the real files, not on this run's private copy.`, [tool]);
  const unlisted = permission.hosts?.filter((host) => !coversHost(hosts ?? [], host)) ?? [];
  const connects = unlisted.length > 0;
  if ((permission.reach === 'reads' && !connects) || approval === 'auto') return ALLOW;
  const isSafe = permission.reach === 'inside' && approval === 'safe' && !connects;
  if (isSafe && discarding === undefined) return ALLOW;
  // Of a line that is otherwise safe, only the command that discards needs a rule.
  const judged =
    isSafe && discarding !== undefined && target.kind === 'command'
      ? { ...target, commands: target.commands && [discarding] }
      : target;
  // Whoever has listed the hosts that need no gate does not expect a rule about a command to open others.
  const isCoverable = !permission.unseen && !(connects && hosts);
  if (isCoverable && isCovered(rulesFor(allow, tool), { ...permission, target: judged })) return ALLOW;
  const rules = isCoverable ? rulesToCover(tool, judged) : undefined;
  if (isSafe) return ask(`${it} throws work away.`, rules);
  if (permission.reach === 'beyond') return ask(`${it} ${permission.does}.`, rules);
  if (connects) return ask(`${it} connects to ${unlisted.join(', ')}.`, rules);
  return ask(`${it} ${permission.does}, and "approval: ask" is set.`, rules);
}

/** The narrowest allow rules for a call, if any can be written. A `*` of its own would make one wider than it looks. */
function rulesToCover(tool: string, target: Target): string[] | undefined {
  const exact = (patterns: string[] | null): string[] | undefined =>
    patterns?.every((pattern) => /^[^*\n]{1,200}$/.test(pattern))
      ? [...new Set(patterns)].map((pattern) => `${tool}(${pattern})`)
      : undefined;
  switch (target.kind) {
    case 'command':
      return exact(target.commands);
    case 'path':
      return exact([target.file.resolved.relative ?? target.file.resolved.absolute]);
    case 'url':
      return [`${tool}(${target.url.origin}/*)`];
    case 'none':
      return [tool];
  }
}

/** What neither a person's yes nor an allow rule lifts. */
function limitOn({ mode, allow }: Permissions, permission: PermissionRequest): string | undefined {
  const { target, mutates } = permission;
  const change = target.kind === 'command' ? 'does not provably only read' : 'changes something';
  if (mutates && permission.readonly) {
    const otherwise = permission.author === 'model' ? '' : ', or a step without "readonly"';
    return `The step is readonly, and this call ${change}. Use a call that only reads${otherwise}.`;
  }
  if (mutates && mode === 'read_only') {
    return `The mode is read_only, and this call ${change}. To change that, set permissions.mode to workspace_write in belay.yaml.`;
  }
  if (target.kind !== 'path') return undefined;
  const { written, resolved } = target.file;
  const named = rulesFor(allow, permission.tool).some(
    ({ pattern }) => pattern && pathWithin(pattern, resolved),
  );
  if (!isInside(target.file) && mode !== 'full_access' && !named) {
    const way = written.relative === null ? 'is outside' : 'is a link that leaves';
    return `${written.relative ?? written.absolute} ${way} the workspace, and the mode ${mode} keeps file tools inside it. To change that, name the absolute path in permissions.allow, or set permissions.mode to full_access in belay.yaml.`;
  }
  if (target.protection === 'hidden' || (target.protection === 'read_only' && mutates)) {
    const what =
      target.protection === 'hidden'
        ? "is hidden from file tools, like Belay's home and all credential folders"
        : "is read-only for file tools, like all of Belay's and git's own settings";
    const advice =
      permission.author === 'model'
        ? 'Do without it, or tell the user what is needed.'
        : 'A command with "sandbox: false" can reach it.';
    return `${written.relative ?? written.absolute} ${what}. ${advice}`;
  }
  return undefined;
}

/** Names the deny or ask rule that the call meets. */
function ruleAgainst(texts: readonly string[], permission: PermissionRequest): string | undefined {
  const tools = permission.tool === 'edit_file' ? [permission.tool, 'write_file'] : [permission.tool];
  const own = rulesFor(texts, ...tools).find(
    ({ pattern }) => pattern === undefined || meets(pattern, permission),
  );
  if (own) return `The rule ${own.text}`;
  for (const file of permission.reads) {
    const rule = readRule(texts, file);
    if (rule) return `The rule ${rule.text}, which covers ${file.written.relative ?? file.written.absolute},`;
  }
  return undefined;
}

function meets(pattern: string, { target }: PermissionRequest): boolean {
  switch (target.kind) {
    case 'command':
      return target.spellings.some((command) => commandMatches(pattern, command));
    case 'path':
      return touches(pattern, target.file);
    case 'url':
      return urlTouches(pattern, target.url);
    case 'none':
      return pattern === '*';
  }
}

function touches(pattern: string, { written, resolved }: Located): boolean {
  return pathTouches(pattern, written) || pathTouches(pattern, resolved);
}

function isCovered(rules: readonly Rule[], { target }: PermissionRequest): boolean {
  const patterns = rules.flatMap(({ pattern }) => pattern ?? []);
  if (patterns.length < rules.length) return true;
  switch (target.kind) {
    case 'command':
      return target.commands?.every((each) => patterns.some((glob) => commandMatches(glob, each))) ?? false;
    case 'path':
      return patterns.some((pattern) => pathWithin(pattern, target.file.resolved));
    case 'url':
      return patterns.some((pattern) => urlWithin(pattern, target.url));
    case 'none':
      return patterns.includes('*');
  }
}

function deny(why: string): Verdict {
  return { kind: 'deny', why };
}

function ask(why: string, allow?: string[]): Verdict {
  return { kind: 'ask', why, allow };
}
