import { LRUCache } from 'lru-cache';
import { analyseCommand, SKIMMED_CHARS } from '../tools/shell/analyse.js';

type Rule = (args: string[], line: string) => boolean;

const has = (args: string[], pattern: RegExp): boolean => args.some((arg) => pattern.test(arg));
const operands = (args: string[]): string[] => args.filter((arg) => !arg.startsWith('-'));
const isTrial = (args: string[]): boolean => has(args, /^--(dry-run|check|diff|help|version)$/);

/** A log, or a file directly in the temporary folder. Further down there may be a workspace. */
const SCRATCH =
  /^\/dev\/|\.log$|^(\/var)?\/tmp\/([^/]+|.*\.(out|err))$|^\$\{?TMPDIR\b[^/]*(\/tmp\})?\/[^/]+$/;
const isScratch = (path: string): boolean => SCRATCH.test(path.replaceAll('"', ''));

/** Calls that write a file, in Python, JavaScript, Ruby and Perl. */
const WRITING_CODE = [
  /\bopen\s*\([^\n;]{0,300}?,\s*(mode\s*=\s*)?\\?["']([wax][bt+]{0,2}|rb?\+b?|>>?)\\?["']/,
  /\.open\(\s*(mode\s*=\s*)?\\?["'][wax][bt+]{0,2}\\?["']/,
  /\.(write_text|write_bytes|unlink)\(|\bos\.(remove|rename|replace)\(|\bshutil\.(copy\w*|move|rmtree)\(/,
  /\b(writeFile|appendFile)(Sync)?\(|\b(rm|unlink|rename|copyFile)Sync\(|\bFile\.write\b/,
];

/** Code may come in an argument, a here-document or a pipe, so the whole line is searched. */
const runsWritingCode: Rule = (args, line) =>
  (operands(args).length === 0 || has(args, /^(-|-[a-zA-Z]?[cep]|--eval)$/)) &&
  WRITING_CODE.some((code) => code.test(line));

const git: Rule = (args) => {
  const at = args.findIndex((arg, index) => !arg.startsWith('-') && !/^-[Cc]$/.test(args[index - 1] ?? ''));
  const [verb = '', ...rest] = at < 0 ? [] : args.slice(at);
  if (verb === 'apply') return rest.includes('--apply') || !has(rest, /^--(stat|numstat|summary)$/);
  if (/^(checkout|switch)$/.test(verb) && has(rest, /^(-q?[bBcC]|--(force-)?create)/)) return false;
  if (verb === 'stash') return !has(rest, /^(list|show)$/);
  if (verb === 'clean') return !has(rest, /^-[a-z]*n/);
  return /^(am|checkout|cherry-pick|commit|merge|mv|pull|rebase|reset|restore|revert|rm|switch)$/.test(verb);
};

const RULES: [RegExp, Rule][] = [
  [/^(mv|cp|ln|chmod|truncate|install|patch|apply_?patch)$/, () => true],
  // With no operand, xargs gives them.
  [/^(rm|rmdir|mkdir|touch)$/, (args) => operands(args).length === 0 || !operands(args).every(isScratch)],
  [/^(tee|sponge)$/, (args) => !operands(args).every(isScratch)],
  [/^dd$/, (args) => has(args, /^of=(?!\/dev\/)/)],
  [/^find$/, (args) => args.includes('-delete')],
  [/^g?sed$/, (args) => has(args, /^(-[nErsuz]*i|--in-place)/)],
  [/^g?awk$/, (args) => args.includes('inplace')],
  [/^(perl|ruby)$/, (args, line) => has(args, /^-[0-7plnaw]*i/) || runsWritingCode(args, line)],
  [/^(python[\d.]*|node)$/, runsWritingCode],
  [/^git$/, git],
  [
    /^(npm|pnpm|yarn|bun|cargo|uv|poetry)$/,
    (args) => /^(install|i|add|remove|uninstall|update|fmt)$/.test(operands(args)[0] ?? ''),
  ],
  [/^(black|isort|rustfmt)$/, (args) => operands(args).length > 0 && !has(args, /^--check/)],
  [/^(prettier|eslint|biome|ruff|gofmt)$/, (args) => has(args, /^(--write|--fix|-w)$/)],
  [/^ruff$/, (args) => args[0] === 'format'],
];

/** An agent sends its earlier commands again with every request. The size is in characters. */
const verdicts = new LRUCache<string, boolean>({
  maxSize: 1_000_000,
  sizeCalculation: (_verdict, line) => line.length + 100,
});

/** Whether a command line holds a known way of changing files. */
export function isEditingCommand(line: string): boolean {
  const verdict = verdicts.get(line) ?? judge(line);
  verdicts.set(line, verdict);
  return verdict;
}

function judge(line: string): boolean {
  const { commands, written } = analyseCommand(line.slice(0, SKIMMED_CHARS));
  return (
    !written.every(isScratch) ||
    commands.some(({ words }) => {
      const [path = '', ...args] = words.slice(words[0] === 'npx' ? 1 : 0).map((word) => word ?? '');
      const program = path.slice(path.lastIndexOf('/') + 1);
      return !isTrial(args) && RULES.some(([pattern, rule]) => pattern.test(program) && rule(args, line));
    })
  );
}
