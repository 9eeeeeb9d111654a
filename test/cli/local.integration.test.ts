import { existsSync } from 'node:fs';
import { makeWorkspace, type Workspace } from '../support/service.js';

let workspace: Workspace;
beforeAll(async () => {
  const refuseHeavy = `export function resolve(name, context, next) {
    if (/temporalio|fastify/.test(name)) throw new Error('loaded ' + name);
    return next(name, context);
  }`;
  workspace = await makeWorkspace({
    files: {
      'good.yaml': 'steps:\n  - { id: a, type: bash, command: echo hi }\n',
      'bad.yaml': 'steps:\n  - id: a\n    type: bash\n    command: echo hi\n    deps: [nothing]\n',
      'hooks.mjs': refuseHeavy,
      'light.mjs': `import { createRequire, register } from 'node:module';
        register('./hooks.mjs', import.meta.url);
        process.on('exit', () => {
          const required = Object.keys(createRequire(import.meta.url).cache);
          if (required.some((path) => /temporalio|fastify/.test(path))) process.exitCode = 70;
        });`,
    },
  });
});
afterAll(() => workspace?.stop());

test('the help of every command has an example', async () => {
  const { stdout, code } = await workspace.cli(['--help']);
  const names = [...(stdout.split('Commands:')[1] ?? '').matchAll(/^ {2}(?!help|belay)([a-z]+)/gm)].map(
    ([, name]) => name,
  );
  expect([code, names.includes('approve')]).toEqual([0, true]);
  for (const name of names)
    expect((await workspace.cli([name, '--help'])).stdout).toMatch(
      new RegExp(`Examples?:\\n  belay ${name}|=\\S+ belay ${name}`),
    );
});

test('help and validate load neither Temporal nor the HTTP server', async () => {
  const env = { NODE_OPTIONS: '--import ./light.mjs' };
  expect((await workspace.cli(['--help'], { env })).code).toBe(0);
  expect(await workspace.cli(['validate', 'good.yaml'], { env })).toEqual({
    code: 0,
    stdout: 'good.yaml: valid, 1 step\n',
    stderr: '',
  });
});

test.each(['validate', 'run'])('%s gives the file, line and column of a problem', async (command) => {
  const { code, stderr } = await workspace.cli([command, 'bad.yaml']);
  expect(stderr).toMatch(/^bad\.yaml:5:12: .*nothing.* \[\w+\]$/m);
  expect(code).toBe(2);
});

test.each([
  [['stauts'], 'Did you mean status?'],
  [['status'], 'belay status --help'],
  [['run'], 'Give one thing to run'],
  [['run', 'missing.yaml'], 'There is no file missing.yaml'],
  [['run', 'add', '1', 'and', '2'], "belay run 'add 1 and 2'"],
  [['run', 'good.yaml', '--input', 'x'], 'NAME=VALUE'],
  [['run', 'good.yaml', '--budget-usd', 'lots'], 'dollars'],
  [['run', 'good.yaml', '--detach', '--yes'], 'cannot be used with'],
])('%j is bad input, and starts no service', async (args, message) => {
  expect(await workspace.cli(args)).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
  expect(existsSync(workspace.home)).toBe(false);
});

test('errors are JSON with --json', async () => {
  const usage = await workspace.cli(['status', '--json']);
  expect(JSON.parse(usage.stdout).error.message).toContain("missing required argument 'run'");
  const invalid = await workspace.cli(['--json', 'validate', 'good.yaml', 'bad.yaml']);
  expect(JSON.parse(invalid.stdout)).toMatchObject({ valid: false, errors: [{ file: 'bad.yaml', line: 5 }] });
  expect([usage.code, invalid.code]).toEqual([2, 2]);
});

test('validate checks configs, by their usual names or by --config, and the flows that they register', async () => {
  const project = await makeWorkspace({
    files: {
      'belay.yaml': 'workspaces: [., gone]\n',
      'flows/bad.yaml': 'steps:\n  - { id: a, type: tool, tool: nothing }\n',
      'flows/belay.json': '{"steps": [{"id": "a", "type": "merge"}]}',
      'belay.json': '{\n  "tools": ["gone.mjs"], "flows": "empty"\n}',
      'belay.toml': '[budget]\nusd = "lots"\n',
      'ci.yaml': 'isolate: true\nflow: flows\n',
    },
  });
  try {
    const files = ['belay.yaml', 'belay.json', 'belay.toml', 'ci.yaml'];
    const { code, stdout, stderr } = await project.cli(['validate', ...files, '--config', 'ci.yaml']);
    expect(stdout).toBe(
      'belay.yaml: valid, a config with 2 flows, 1 warning\nflows/belay.json: valid, 1 step\n',
    );
    expect(stderr.match(/^\S+:\d+(?=:\d+: )/gm)).toEqual([
      ...['belay.yaml:1', 'flows/bad.yaml:2', 'belay.json:2', 'belay.json:2'],
      ...['belay.toml:2', 'ci.yaml:2'],
    ]);
    expect([code, existsSync(project.home)]).toEqual([2, false]);
  } finally {
    await project.stop();
  }
});
