import { z } from 'zod';
import type { Tool } from '../tool.js';
import { listingFields, pageOf } from './listing.js';
import { atPath, pathAccess } from './place.js';

const input = z.strictObject({
  ...listingFields,
  depth: z
    .int()
    .min(1)
    .optional()
    .describe('How many levels to show. Folders at the last level are listed with a trailing slash.'),
});

export const listFilesTool: Tool<z.infer<typeof input>> = {
  name: 'list_files',
  description:
    'Returns the list of the files in a folder and its subfolders, as paths relative to the workspace, in name order. ' +
    'Leaves out .git and what .gitignore excludes. In a large or unknown tree, start with depth 1.',
  input,
  effect: 'read',
  access: pathAccess(false),
  run: (args, context) =>
    atPath(args, context, async (root) => {
      const { walk } = await import('./walk.js');
      const found = await pageOf(walk(root, args, context), args);
      return found.map(({ name, isFolder }) => (isFolder ? `${name}/` : name));
    }),
};
