// How far a shell has been shown a run that goes on, so that `follow` can take up from there.
import { createHash } from 'node:crypto';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { RunView } from '../../core/view/schema.js';
import { resolveHome } from '../../service/home/home.js';
import type { Context } from '../context.js';

/** The number of the last event that this shell was shown, if it was the last to watch the run. */
export async function readBookmark(context: Context, run: RunView): Promise<number | undefined> {
  const text = await readFile(fileOf(context, run), 'utf8').catch(() => '');
  const [, shell, seq] = /^(\d+) (\d+)$/.exec(text) ?? [];
  return Number(shell) === process.ppid && Number(seq) <= run.seq ? Number(seq) : undefined;
}

/** It never fails: without a bookmark, `follow` begins with the present state. */
export async function leaveBookmark(context: Context, run: RunView, seq: number): Promise<void> {
  const file = fileOf(context, run);
  const kept =
    run.endedAt === null
      ? mkdir(dirname(file), { recursive: true, mode: 0o700 }).then(() =>
          writeFile(file, `${process.ppid} ${seq}`),
        )
      : rm(file, { force: true });
  await kept.catch(() => undefined);
}

/** An id is free again after a prune, so the time of the start is part of the name. */
function fileOf({ place }: Context, { id, startedAt }: RunView): string {
  const name = createHash('sha256').update(`${startedAt} ${id}`).digest('hex').slice(0, 24);
  return join(resolveHome(place), 'shown', name);
}
