import { z } from 'zod';
import type { Json } from '../../core/json.js';
import { needThread, threaded } from '../../platform/threads.js';
import type { Tool } from '../tool.js';
import { forThread, type LentGuard, listingFields, pageOf, shownPage, type Walking } from './listing.js';
import { atPath, pathAccess } from './place.js';
import type { Found } from './walk.js';

const SHOWN_NAMES = 500;
/** The guard works on the event loop, and looks at the disk for each path. */
const JUDGED_AT_ONCE = 100;

const input = z.strictObject({
  ...listingFields,
  depth: z.int().min(1).optional().describe('Levels of folders. Default: all.'),
});
type Input = z.infer<typeof input>;

export const listFilesTool: Tool<Input> = {
  name: 'list_files',
  description: 'Lists the files under a folder. Skips what git ignores.',
  input,
  effect: 'read',
  access: pathAccess(false),
  run: (args, context) =>
    atPath(args, context, (root) => listOnThread(context.signal, root, args, ...forThread(context))),
};

const listOnThread = threaded(import.meta.url, { listFiles }, { what: 'The listing', untimed: true });

export async function listFiles(root: string, args: Input, site: Walking, guard: LentGuard): Promise<Json> {
  needThread();
  const { walk } = await import('./walk.js');
  const found = readable(walk(root, args, site), guard);
  if (site.whole) return pageOf(found, args).map(nameOf);
  const show = (page: Found[]): string => page.map(nameOf).join('\n');
  return shownPage(found, { limit: SHOWN_NAMES, ...args }, { show, none: 'No files' });
}

function* readable(all: Iterable<Found>, guard: LentGuard): Generator<Found> {
  const judge = (some: Found[]): Found[] => {
    const verdicts = guard.mayRead(some.map(({ guarded }) => guarded));
    return some.filter((_found, at) => verdicts[at]);
  };
  const waiting: Found[] = [];
  for (const found of all) if (waiting.push(found) === JUDGED_AT_ONCE) yield* judge(waiting.splice(0));
  yield* judge(waiting);
}

function nameOf({ name, isFolder }: Found): string {
  return isFolder ? `${name}/` : name;
}
