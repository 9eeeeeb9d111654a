import type { Located, PermissionRequest } from './request.js';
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

/** `why` names the rule or the default, and how to change it. */
export type Verdict = { kind: 'allow' } | { kind: 'ask' | 'deny'; why: string };

const ALLOW: Verdict = { kind: 'allow' };
const AUTHORS = {
  model: 'A model wrote this call',
  tainted: "A step's output decides what this call runs or where it connects, so it counts as a model's",
};

/** Deny beats ask beats allow beats the mode. Pure. */
export function verdictOf(permissions: Permissions, permission: PermissionRequest): Verdict {
  const denial = ruleAgainst(permissions.deny, permission);
  if (denial) return deny(`${denial} denies this call. To change that, edit permissions.deny in belay.yaml.`);
  const limit = limitOn(permissions, permission);
  if (limit) return deny(limit);
  const question = ruleAgainst(permissions.ask, permission);
  if (question)
    return ask(`${question} asks before this call. To change that, edit permissions.ask in belay.yaml.`);
  return permission.author === 'person'
    ? ALLOW
    : modelVerdict(permissions, permission, AUTHORS[permission.author]);
}

/** The first of the strictest. */
export function strictest(verdicts: readonly Verdict[]): Verdict {
  return verdicts.find(({ kind }) => kind === 'deny') ?? verdicts.find(({ kind }) => kind === 'ask') ?? ALLOW;
}

/** The first `read_file` rule among these that covers the file. */
export function readRule(texts: readonly string[], file: Located): Rule | undefined {
  return rulesFor(texts, 'read_file').find(({ pattern }) => pattern === undefined || touches(pattern, file));
}

function modelVerdict(permissions: Permissions, permission: PermissionRequest, who: string): Verdict {
  const { approval, allow } = permissions;
  const { target, reach, discarding, secrets = [] } = permission;
  if (secrets.length > 0) {
    return ask(
      `${who}, and it wants the secrets ${secrets.join(', ')}. Only a call that a person wrote gets a secret unasked.`,
    );
  }
  const [guarded] = rulesFor([...permissions.deny, ...permissions.ask], permission.tool);
  if (target.kind === 'command' && !target.complete && guarded) {
    return ask(
      `${who}, and Belay cannot tell which programs it runs, so the rule ${guarded.text} cannot be checked. A command that names its programs avoids this question.`,
    );
  }
  if (permission.bypassesCopy && !isCovered(rulesFor(allow, permission.tool), permission)) {
    return ask(
      `${who}, and its MCP server works on the real files, not on this run's private copy. To change that, add ${permission.tool} to permissions.allow in belay.yaml.`,
    );
  }
  if (reach === 'reads' || approval === 'auto') return ALLOW;
  const isSafe = reach === 'inside' && approval === 'safe';
  if (isSafe && discarding === undefined) return ALLOW;
  // Of a line that is otherwise safe, only the command that discards needs a rule.
  const judged =
    isSafe && discarding !== undefined && target.kind === 'command'
      ? { ...target, commands: target.commands && [discarding] }
      : target;
  if (!permission.unseen && isCovered(rulesFor(allow, permission.tool), { ...permission, target: judged }))
    return ALLOW;
  const rule = permission.unseen ? '' : 'add a rule to permissions.allow or ';
  const looser = reach === 'inside' && discarding === undefined ? 'safe' : 'auto';
  const does = isSafe ? 'throws work away' : permission.does;
  return ask(
    `${who}, and it ${does}, so "approval: ${approval}" asks. To change that, ${rule}set permissions.approval to ${looser} in belay.yaml.`,
  );
}

/** What neither a person's yes nor an allow rule lifts. */
function limitOn({ mode, allow }: Permissions, permission: PermissionRequest): string | undefined {
  const { target, mutates } = permission;
  const change = target.kind === 'command' ? 'does not provably only read' : 'changes something';
  if (mutates && permission.readonly) {
    return `The step is readonly, and this call ${change}. Use a call that only reads, or a step without "readonly".`;
  }
  if (mutates && mode === 'read_only') {
    return `The mode is read_only, and this call ${change}. To change that, set permissions.mode to workspace_write in belay.yaml.`;
  }
  if (target.kind !== 'path') return undefined;
  const { written, resolved } = target.file;
  const named = rulesFor(allow, permission.tool).some(
    ({ pattern }) => pattern && pathWithin(pattern, resolved),
  );
  if (resolved.relative === null && mode !== 'full_access' && !named) {
    const way = written.relative === null ? 'is outside' : 'is a link that leaves';
    return `${written.relative ?? written.absolute} ${way} the workspace, and the mode ${mode} keeps file tools inside it. To change that, name the absolute path in permissions.allow, or set permissions.mode to full_access in belay.yaml.`;
  }
  if (target.protection === 'hidden' || (target.protection === 'read_only' && mutates)) {
    const what =
      target.protection === 'hidden'
        ? "is hidden from file tools, like Belay's home and all credential folders"
        : "is read-only for file tools, like all of Belay's and git's own settings";
    return `${written.relative ?? written.absolute} ${what}. A command with "sandbox: false" can reach it.`;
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

function ask(why: string): Verdict {
  return { kind: 'ask', why };
}
