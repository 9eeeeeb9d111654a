import { orExit } from './checkout.js';
import { build } from './compile.js';

await orExit(() =>
  build().catch((error) => {
    if (!['MODULE_NOT_FOUND', 'ERR_MODULE_NOT_FOUND'].includes(error.code)) throw error;
    throw new Error(
      `${error.message.split('\n')[0]}. The build needs the development packages: in a clone, run \`npm ci\`. ` +
        'npm leaves them out of a global install from git, so install the tarball of `npm pack` instead.',
    );
  }),
);
