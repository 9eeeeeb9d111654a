// A briefing in words. What changes least comes first, so that conversations share a provider's cache for as long as they can.
import { relative } from 'node:path';
import type { ToolInfo } from '../../../core/api/listings.js';
import { sandboxRules } from '../../../workspace/sandbox/explain.js';
import type { OpeningContext } from '../roles/role.js';
import type { Briefing } from './briefing.js';

const SEE_FILES = ['bash', 'read_file', 'list_files', 'search'];
/** The first message outlasts every summary, so the instructions take only a part of what a turn may show. */
const INSTRUCTIONS_AMONG = 2;

interface Reader {
  /** Those of its step or, for the planner, of the run. */
  tools: ToolInfo[];
  readonly?: boolean;
  plans?: boolean;
  /** False for a planner that cannot call tools. */
  mayCall?: boolean;
}

/** A model that was given no tool to see files with is not shown any. */
export function briefingSections(
  { briefing, excerpts }: OpeningContext,
  reader: Reader,
): Record<string, string | undefined> {
  if (!briefing) return {};
  const { instructions = [], folder, platform, date, files, scripts, git } = briefing;
  if (!reader.tools.some(({ name }) => SEE_FILES.includes(name))) return { Date: date };
  const rules = instructions.map(({ path, text }) => `<file path=${JSON.stringify(path)}>\n${text}\n</file>`);
  const lines = [
    `Folder: ${folder} (${platform}). Commands start here; write paths relative to it.`,
    briefing.isolated &&
      "It is a private copy: no change reaches the user's files before the run's end, when they get the diff.",
    ...commandRules(briefing, reader),
    `Date: ${date}`,
    files !== undefined && `Files: ${files || 'none'}`,
    scripts && `Scripts in package.json: ${scripts}`,
    ...(git ? gitLines(git, folder) : []),
  ];
  return {
    "The repository's instructions. Follow them, unless the user says otherwise": excerpts.text(
      rules.join('\n'),
      INSTRUCTIONS_AMONG,
    ),
    'The workspace': lines.filter(Boolean).join('\n'),
  };
}

function commandRules({ sandbox }: Briefing, { tools, readonly, plans, mayCall }: Reader): string[] {
  if (!tools.some(({ name }) => name === 'bash')) return [];
  if (!plans) return [sandboxRules(readonly ? { ...sandbox, mode: 'read_only' } : sandbox)];
  const own = mayCall ? [`While you plan: ${sandboxRules({ ...sandbox, scratch: true })}`] : [];
  return [...own, `In your plan's steps: ${sandboxRules(sandbox)}`];
}

function gitLines({ root, branch, users, runs }: NonNullable<Briefing['git']>, folder: string): string[] {
  const facts = [
    branch === null ? 'detached HEAD' : branch && `branch ${branch}`,
    root !== folder && `the repository's root is ${relative(folder, root)}`,
    users === '' && runs === '' && 'nothing uncommitted',
  ];
  return [
    `Git: ${facts.filter(Boolean).join('; ') || 'a repository'}`,
    users
      ? `The user's uncommitted work. Never revert, stash or commit it unasked, and edit it only where the task needs: ${users}`
      : '',
    runs ? `Changed by this run so far: ${runs}` : '',
  ];
}
