import { isAbsolute, relative, resolve } from 'node:path';
import type { Context } from './context.js';

const FROM_HERE = /^\.\.?(\/|$)/;

/**
 * Paths as the API takes them, from the run's workspace, which is also how Belay prints them.
 * An absolute one is converted, and so is one that begins with `.` or `..` if it is typed inside the workspace.
 */
export async function workspacePaths(context: Context, run: string, paths: string[]): Promise<string[]> {
  if (!paths.some((path) => isAbsolute(path) || FROM_HERE.test(path))) return paths;
  const { workspace } = await (await context.client()).get(run);
  const { cwd } = context.place;
  const isInside = !FROM_HERE.test(relative(workspace, cwd));
  return paths.map((path) =>
    isAbsolute(path) || (isInside && FROM_HERE.test(path))
      ? relative(workspace, resolve(cwd, path)) || '.'
      : path,
  );
}
