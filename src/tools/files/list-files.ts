import { z } from 'zod';
import type { Tool } from '../tool.js';
import { listingFields, pageOf, shownPage } from './listing.js';
import { atPath, pathAccess } from './place.js';
import type { Found } from './walk.js';

const SHOWN_NAMES = 500;

const input = z.strictObject({
  ...listingFields,
  depth: z.int().min(1).optional().describe('Levels of folders. Default: all.'),
});

export const listFilesTool: Tool<z.infer<typeof input>> = {
  name: 'list_files',
  description: 'Lists the files under a folder. Skips what git ignores.',
  input,
  effect: 'read',
  access: pathAccess(false),
  run: (args, context) =>
    atPath(args, context, async (root) => {
      const { walk } = await import('./walk.js');
      const found = walk(root, args, context);
      if (context.whole) return (await pageOf(found, args)).map(nameOf);
      const show = (page: Found[]): string => page.map(nameOf).join('\n');
      return shownPage(found, { limit: SHOWN_NAMES, ...args }, { show, none: 'No files' });
    }),
};

function nameOf({ name, isFolder }: Found): string {
  return isFolder ? `${name}/` : name;
}
