// What every ending, and `status`, says of a run's files.
import type { Changes } from '../core/api/files.js';
import { errorMessage } from '../core/text.js';
import type { FilesView } from '../core/view/files.js';
import { isPartlyApplied } from '../core/view/fold-files.js';
import type { RunView } from '../core/view/schema.js';
import type { Context } from './context.js';
import { escapedLines, gitLines, pathList, statLines, totalText } from './describe-files.js';
import { openGates } from './describe-gate.js';
import type { Line } from './describe-run.js';
import { oneLine } from './text.js';

const LISTED = 20;

/** No lines for a run that has changed nothing. It never fails, since the ending must be shown. */
export async function filesReport(context: Context, run: RunView): Promise<Line[]> {
  const { files } = run;
  if (!files) return [];
  const warnings = coloured(
    'yellow',
    files.warnings.map((message) => oneLine(message, 1000)),
  );
  if (openGates(run).some(({ kind }) => kind === 'changes')) return warnings;
  try {
    const changes = await (await context.client()).changes(run.id, { limit: LISTED });
    return [...changeLines(context, run, files, changes), ...warnings];
  } catch (error) {
    if (files.touched.length === 0) return warnings;
    const cause = oneLine(errorMessage(error));
    const touched = pathList('The run wrote to these files:', files.touched, LISTED);
    return [
      ...coloured(undefined, [...touched, ...nextSteps(context, run, files)]),
      ...coloured('yellow', [`Its changes could not be read: ${cause}`]),
      ...warnings,
    ];
  }
}

function changeLines(context: Context, run: RunView, files: FilesView, changes: Changes): Line[] {
  const { items, total, git, leftOut, escaped } = changes;
  const unrecorded = leftOut.filter(({ why }) => why !== 'ignored').map(({ path }) => path);
  const branches =
    files.branches.length > 0 ? [`New branches: ${oneLine(files.branches.join(', '), 1000)}`] : [];
  const cautions = [...(files.isolated ? [] : gitLines(context, run.id, git)), ...escapedLines(escaped)];
  // In a copy, only a call that commits, stages or switches branches leaves something to apply and touches no file.
  const commits =
    run.endedAt !== null && files.unapplied && files.touched.length === 0
      ? [
          `The run changed no file. To see any commits in its copy: ${context.hint('apply', [run.id], ['--dry-run'])}`,
        ]
      : [];
  if (total.files === 0)
    return [...coloured(undefined, [...branches, ...commits]), ...coloured('yellow', cautions)];
  return [
    ...coloured(undefined, [
      `The run changed ${totalText(total)}${whereabouts(files)}:`,
      ...statLines(items, total.files),
      ...branches,
    ]),
    ...coloured('yellow', [
      ...cautions,
      ...pathList('Too large or unreadable, so a change to these is not recorded:', unrecorded, LISTED),
    ]),
    ...coloured(undefined, nextSteps(context, run, files)),
  ];
}

function whereabouts(files: FilesView): string {
  if (isPartlyApplied(files)) return ', applied to your folder but for the latest changes in its own copy';
  if (files.unapplied) return ' in its own copy';
  return files.isolated && !files.restored ? ', now applied to your folder' : '';
}

function nextSteps(context: Context, { id, endedAt }: RunView, files: FilesView): string[] {
  const see = `To see the changes: ${context.hint('diff', [id])}`;
  if (endedAt === null) return [see];
  const [apply, restore] = [context.hint('apply', [id]), context.hint('restore', [id])];
  if (isPartlyApplied(files))
    return [see, `To apply the rest: ${apply}`, `To take back what was applied: ${restore}`];
  if (files.unapplied) return [see, `To apply them: ${apply}`];
  if (files.restored)
    return [
      see,
      `A restore has taken changes back. To undo that: ${context.hint('restore', [id], ['--undo'])}`,
    ];
  return [see, `To take them back: ${restore}`];
}

function coloured(colour: Line['colour'], texts: string[]): Line[] {
  return texts.map((text) => ({ text, colour }));
}
