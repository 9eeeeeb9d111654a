import { availableParallelism } from 'node:os';

/** No such module exists, so jest fails the test file and prints this as the name that it looked for. */
const REFUSAL = 'A unit test has no build and no service. Import from src/, or name it *.integration.test.ts';

function set(displayName, testMatch, refused = {}) {
  return {
    displayName,
    testMatch,
    roots: ['<rootDir>/test'],
    setupFilesAfterEnv: ['<rootDir>/test/support/thread-sources.js'],
    extensionsToTreatAsEsm: ['.ts'],
    moduleNameMapper: { ...refused, '^(\\.{1,2}/.*)\\.js$': '$1' },
    transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022', parser: { syntax: 'typescript' } } }] },
    // Looking a global up through jest's sandbox is slow, and these are in every hot loop.
    sandboxInjectedGlobals: ['Array', 'JSON', 'Map', 'Math', 'Number', 'Object', 'Set', 'String', 'Symbol'],
  };
}

/** The tests that need the build, a service or another server. Every other `.test.ts` file is a unit test. */
const INTEGRATION = ['**/*.integration.test.ts', '**/test/system/**/*.test.ts'];

/** The scripts choose among these sets. */
export default {
  projects: [
    set('unit', ['**/*.test.ts', ...INTEGRATION.map((pattern) => `!${pattern}`)], {
      '^(\\.\\./)+dist/(src|activities|workflows)/|/support/(service|runs)\\.js$': REFUSAL,
    }),
    set('integration', INTEGRATION),
    set('install', ['**/*.install.ts']),
    set('upgrade', ['**/*.release.ts']),
    set('fixtures', ['**/test/system/upgrades/record.ts']),
    set('corpus', ['**/*.corpus.ts']),
    set('live', ['**/*.live.ts']),
    set('agents', ['**/*.agents.ts']),
  ],
  testSequencer: '<rootDir>/scripts/test-order.js',
  // A worker keeps much of each file that it has run, and a large process is slow to fork and to collect.
  workerIdleMemoryLimit: '250MB',
  testTimeout: 120_000,
  // A test file with a service spends some of its time waiting, so there are more files at work than cores.
  maxWorkers: Math.min(availableParallelism() + 2, 8),
};
