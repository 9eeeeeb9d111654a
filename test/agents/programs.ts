import { createRequire } from 'node:module';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';

const folder = process.env.BELAY_TEST_AGENTS;
const isCutOff = Object.keys(networkInterfaces()).every((name) => name === 'lo');
if (!folder || !isCutOff)
  throw new Error(
    'These programs call home. Run them with `npm run test:agents`, which cuts the network off.',
  );

/** Where the pinned programs are installed. Their commands are on the PATH. */
export const PROGRAMS = folder;

/** Loads one of the pinned client libraries. */
export const requirePinned = createRequire(join(folder, 'package.json'));
