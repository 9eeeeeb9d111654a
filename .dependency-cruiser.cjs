/** Each layer imports only those before it. */
const LAYERS = [
  'src/core',
  'src/platform',
  'src/workspace',
  'src/tools',
  'src/models',
  'src/worker',
  'src/api',
  'activities',
  'workflows',
  'src/client',
  'src/console',
  'src/service',
  'src/cli',
];

/** Development packages that the source may import, because the build puts them into its scripts. */
const BUNDLED = [
  '@ai-sdk/(anthropic|google|mistral|openai|openai-compatible)',
  '@(fastify|opentelemetry|temporalio)/[^/]+',
  ...['aws4fetch', 'cockatiel', 'commander', 'fastify', 'fastify-type-provider-zod', 'mathjs', 'pino'],
  ...['prom-client', 'protobufjs', 'standardwebhooks', 'which'],
].map((name) => `^node_modules/${name}/`);

const within = (...folders) => `^(${folders.join('|')})/`;
const forbid = (name, from, to) => ({ name, severity: 'error', from, to });
const only = (name, folder, ...allowed) =>
  forbid(name, { path: within(folder) }, { pathNot: [within(folder), ...allowed] });

module.exports = {
  forbidden: [
    ...LAYERS.slice(0, -1).map((layer, index) =>
      forbid('layers-import-one-way', { path: within(layer) }, { path: within(...LAYERS.slice(index + 1)) }),
    ),
    forbid('every-folder-is-a-layer', { path: '^src/.+/', pathNot: within(...LAYERS) }, {}),
    forbid('no-cycles', {}, { circular: true }),
    forbid('imports-resolve', {}, { couldNotResolve: true }),

    // These two are replayed from history, inside Temporal's sandbox.
    only('core-is-pure', 'src/core', 'node_modules/(?!@temporalio/)'),
    only('workflows-need-only-core', 'workflows', within('src/core'), 'node_modules/@temporalio/workflow/'),

    // These two run in a browser, and only the console's bundle ships.
    only('client-needs-only-core', 'src/client', within('src/core'), 'node_modules/'),
    only('console-needs-only-the-client', 'src/console', within('src/core', 'src/client'), 'node_modules/'),
    forbid('console-is-only-bundled', { pathNot: within('src/console') }, { path: within('src/console') }),
    forbid(
      'only-runtime-packages',
      { pathNot: within('src/console') },
      { dependencyTypes: ['npm-dev'], pathNot: BUNDLED },
    ),
    forbid(
      'only-listed-packages',
      { pathNot: within('src/console') },
      { dependencyTypes: ['npm-no-pkg', 'npm-unknown'] },
    ),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: {
      exportsFields: ['exports'],
      conditionNames: ['import', 'require', 'node', 'default', 'types'],
    },
  },
};
