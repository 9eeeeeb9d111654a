import { runJest } from './jest.js';

// One file at a time, so that the old release is built once.
await runJest(['upgrade'], ['--runInBand', ...process.argv.slice(2)]);
