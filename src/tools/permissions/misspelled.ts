// Rules that are well formed and still match no call, such as `Bash(rm *)`.
import { suggest } from '../../core/plan/nearest.js';
import { globMatches } from '../../core/text.js';
import { BUILT_IN_TOOLS } from '../built-in.js';
import { serverOf } from '../mcp/schema.js';
import type { Tool } from '../tool.js';
import { parseRule, type Rule } from './rules.js';

const ONE_RULE = /[\w.*-]+(?:\([^()]+\))?/g;
const SEVERAL_RULES = new RegExp(`^${ONE_RULE.source}(?:[\\s,;]+${ONE_RULE.source})+$`);
const QUOTED = /^["'“”„‘’]([^"'“”„‘’]+)["'“”‘’]$/;
/** Claude Code's way to say "with any arguments". After `run`, the colon is part of a script's name. */
const COLON_STAR = /(?<!\brun \S+):\*$/;

/**
 * The rules that a text surely means, which for most is the text itself. With `hasModules`, a bare `Search`
 * may be a tool of the user's own.
 */
export function meantRules(text: string, hasModules: boolean): string[] {
  const parts = SEVERAL_RULES.test(text) ? (text.match(ONE_RULE) ?? []) : [text];
  return parts.map((part) => {
    const rule = parseRule(part);
    if (!rule || (hasModules && (rule.pattern ?? '*') === '*')) return part;
    const tool = BUILT_IN_TOOLS.find(({ name }) => name === rule.tool.toLowerCase())?.name ?? rule.tool;
    const pattern = rule.pattern?.trimStart().replace(QUOTED, '$1');
    return textOf(tool, rule.tool === 'Bash' ? pattern?.replace(COLON_STAR, ' *') : pattern);
  });
}

/** The tools that exist, and the MCP servers. A server with none among `tools` may have any. */
interface Nameable {
  tools: readonly Tool[];
  servers: string[];
}

/** Why a rule of `list` does not do what it seems to, in words that continue "the rule X". */
export function ruleFault(list: 'allow' | 'ask' | 'deny', text: string, known: Nameable): string | undefined {
  const meant = meantRules(
    text,
    known.tools.some(({ origin }) => origin === 'custom'),
  );
  // Only a guard is read as it was meant: nothing is allowed on a guess.
  if (list === 'allow' && meant[0] !== text)
    return `is taken as written; did you mean ${meant.map((rule) => `"${rule}"`).join(' and ')}?`;
  const rules = meant.flatMap((rule) => parseRule(rule) ?? []);
  return rules.map((rule) => nameFault(rule, known) ?? patternFault(rule, known)).find(Boolean);
}

function nameFault({ tool, pattern }: Rule, { tools, servers }: Nameable): string | undefined {
  const names = tools.map(({ name }) => name);
  const [start = ''] = tool.split('*');
  const unlisted = servers.filter((server) => !names.some((name) => serverOf(name) === server));
  const mayHave = (server: string): boolean =>
    start.startsWith(`${server}__`) || (start !== tool && `${server}__`.startsWith(start));
  if (names.some((name) => globMatches(tool, name)) || unlisted.some(mayHave)) return undefined;
  const bare = tool.replace(/^mcp__/, '');
  const candidates = [...names, ...servers.map((server) => `${server}__*`)];
  const hint = suggest(bare, bare !== tool && unlisted.includes(serverOf(bare)) ? [bare] : candidates);
  const near = /"(.*)"/.exec(hint)?.[1];
  return `matches nothing, since no tool is named "${tool}"${near ? `; did you mean "${textOf(near, pattern)}"?` : hint}`;
}

function patternFault({ tool, pattern = '*' }: Rule, { tools }: Nameable): string | undefined {
  if (pattern !== '*' && tools.some(({ name, origin }) => name === tool && origin === 'custom'))
    return `matches nothing, since a pattern is for a command, a path or a URL; did you mean "${tool}"?`;
  if (/^~(\/|$)/.test(pattern) && tool !== 'bash')
    return 'does not cover the home folder, since nothing expands its ~; write the path out';
  if (tool === 'bash' && COLON_STAR.test(pattern))
    return `matches only a command with that colon; did you mean "bash(${pattern.slice(0, -2)} *)"? If the colon is meant, end with :**`;
  return undefined;
}

function textOf(tool: string, pattern: string | undefined): string {
  return pattern === undefined ? tool : `${tool}(${pattern})`;
}
