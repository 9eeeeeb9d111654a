import { type Command, Option } from 'commander';
import type { Changes, DiffQuery } from '../../core/api/files.js';
import type { Context } from '../context.js';
import { patchColour, patchLines, statLines, totalText } from '../describe-files.js';
import { usageError } from '../failure.js';
import { examples } from '../options.js';
import { note, print, printJson } from '../output.js';
import { allItems } from '../pages.js';
import { workspacePaths } from '../workspace-paths.js';

type Options = Omit<DiffQuery, 'step'> & { stat?: boolean };

export function diffCommand(belay: Command, context: Context): void {
  belay
    .command('diff')
    .description('print what a run has changed in files, as a patch')
    .argument('<run>', "the run's id")
    .argument('[step]', 'only what this step changed')
    .option('--stat', 'list the files, with the lines added and removed')
    .option('--path <path>', 'only this file or folder, named from the workspace')
    .addOption(
      new Option('--staged', 'what was staged before the run, for `git apply --cached`').conflicts('stat'),
    )
    .addHelpText(
      'after',
      examples(
        'belay diff k7m2x9qf4d',
        'belay diff k7m2x9qf4d fix --stat',
        'belay diff k7m2x9qf4d > run.patch',
      ),
    )
    .action(async (id: string, step: string | undefined, { stat, staged, path: typed }: Options) => {
      if (staged && step !== undefined)
        throw usageError('--staged is about the whole run, so it takes no step.');
      const [path] = await workspacePaths(context, id, typed === undefined ? [] : [typed]);
      const found = await (stat ? printStat : printPatch)(context, id, { step, path, staged });
      if (found || context.json) return;
      const who = step === undefined ? `Run ${id}` : `Step ${step}`;
      note(
        staged
          ? `Nothing was staged before run ${id}.`
          : `${who} has changed no file${typed ? ` at ${typed}` : ''}.`,
      );
    });
}

/** False if the patch is empty. */
async function printPatch(context: Context, id: string, query: DiffQuery): Promise<boolean> {
  const bytes = await (await context.client()).diffBytes(id, query);
  const text = (): string => new TextDecoder().decode(bytes);
  if (context.json) printJson({ diff: text() });
  else if (!process.stdout.isTTY) process.stdout.write(bytes);
  else if (bytes.length > 0) for (const line of patchLines(text())) print(line, patchColour(line));
  return bytes.length > 0;
}

/** False if there is no file to list. */
async function printStat(context: Context, id: string, { step, path = '.' }: DiffQuery): Promise<boolean> {
  const client = await context.client();
  let page: Changes | undefined;
  const all = await allItems(
    async ({ cursor }) => (page = await client.changes(id, { step, cursor, limit: 1000 })),
  );
  const folder = `${path.replace(/\/+$/, '')}/`;
  const items = all.filter((file) => path === '.' || `${file.path}/`.startsWith(folder));
  const sum = (key: 'added' | 'removed'): number => items.reduce((lines, file) => lines + file[key], 0);
  const total = { files: items.length, added: sum('added'), removed: sum('removed') };
  if (context.json) printJson({ ...page, items, total });
  else if (items.length > 0) print([...statLines(items), totalText(total)].join('\n'));
  return items.length > 0;
}
