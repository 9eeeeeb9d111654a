import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellQuote } from '../../src/cli/text.js';
import { BELAY, makeWorkspace, startService, type TestService } from '../support/service.js';

const hasScript = spawnSync('script', ['--version'], { encoding: 'utf8' }).stdout?.includes('util-linux');
const NASTY = '\x1b]0;title\x07\x9b2J\u202e';
const flow = (...steps: object[]) => JSON.stringify({ steps });
const files = {
  'belay.yaml': JSON.stringify({
    permissions: { ask: ['calc'] },
    workspaces: ['.', 'inner'],
    mcp: { gone: { command: 'no-such-mcp-server' } },
  }),
  'asks.json': flow({ id: 'sum', type: 'tool', tool: 'calc', args: { expression: '1+1' } }),
  'undone.json': flow(
    { id: 'make', type: 'bash', command: 'echo made', undo: 'true' },
    { id: 'use', type: 'bash', deps: ['make'], command: 'no-such-program' },
  ),
  'flows/named.json': flow({ id: 'm', type: 'merge' }),
  'inner/deep/file': '',
  'nasty.txt': NASTY,
  'nasty.json': flow(
    { id: 'out', type: 'bash', command: 'cat nasty.txt', description: NASTY },
    { id: 'err', type: 'bash', command: 'cat nasty.txt >&2; exit 1', required: false },
    { id: 'ok', type: 'approval', message: 'Ship {{out}}?' },
    { id: 'last', type: 'bash', deps: ['ok'], command: 'cat nasty.txt' },
  ),
};

let service: TestService;
beforeAll(async () => {
  service = await startService({ files });
});
afterAll(() => service?.stop());

test('init writes a flow that runs and a config that holds when uncommented, and overwrites nothing', async () => {
  const fresh = await makeWorkspace({ temporal: 'shared' });
  try {
    expect((await fresh.cli(['init'])).stdout).toBe('Wrote flows/hello.yaml\nWrote belay.yaml\n');
    const ran = await fresh.cli(['run', '--flow', 'hello', '--input', 'name=Ada']);
    expect(ran).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Hello, Ada\. It is \w+day\.\n$/) });
    const config = join(fresh.dir, 'belay.yaml');
    const uncommented = readFileSync(config, 'utf8').replace(/# (?![A-Z])/g, '');
    expect(uncommented).toMatch(/^models:/m);
    writeFileSync(config, uncommented);
    expect(await fresh.cli(['validate', 'flows/hello.yaml'])).toMatchObject({ code: 0 });
    expect((await fresh.cli(['init'])).stdout).toMatch(/^Kept .*\nKept /);
    expect(readFileSync(config, 'utf8')).toBe(uncommented);
  } finally {
    await fresh.stop();
  }
});

test("a step's name stands for its one gate, and follow shows the edit", async () => {
  expect((await service.cli(['run', 'asks.json', '--id', 'asks'])).code).toBe(3);
  const [gate] = (await service.client.get('asks')).gates;
  expect(gate.id).not.toBe('sum');
  const edit = JSON.stringify({ expression: '2+3' });
  expect(await service.cli(['approve', 'asks', 'sum', '--edit-json', edit])).toMatchObject({ code: 0 });
  expect(await service.cli(['follow', 'asks'])).toMatchObject({
    stdout: '5\n',
    stderr: expect.stringMatching(/with an edit: .*2\+3/),
  });
});

test("an undone step's second start is try 2, and bash's errors name no script", async () => {
  await service.cli(['run', 'undone.json', '--id', 'undone']);
  expect((await service.cli(['logs', 'undone', 'use'])).stdout).toBe(
    'line 1: no-such-program: command not found\n',
  );
  expect((await service.cli(['retry', 'undone'])).stderr).toContain('make: started (try 2)');
});

test('a failed run says what was undone, shows no progress, and says how to retry an edited flow', async () => {
  const { stderr } = await service.cli(['run', 'undone.json', '--id', 'taken-back']);
  expect(stderr).toMatch(/\n {2}Undone: make\n[^]*After editing the flow: belay retry taken-back --reload/);
  expect((await service.cli(['status', 'taken-back'])).stdout).toMatch(/Status +failed\n[^]*↶ make +undone /);
});

test("a flow's bare name is not taken for a goal", async () => {
  for (const [word, meant] of [
    ['asks', 'write asks.json.'],
    ['named', 'write --flow named.'],
  ]) {
    expect(await service.cli(['run', word])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(meant),
    });
  }
  expect((await service.cli(['run', '1+2'])).stderr).toContain('Planned by the offline planner');
});

test('eval says at once that there is no model', async () => {
  writeFileSync(join(service.dir, 'suite.json'), JSON.stringify({ cases: [{ id: 'a', goal: 'Say hello' }] }));
  expect((await service.cli(['eval', 'suite.json'])).stderr).toMatch(/^No model: /);
});

test('each of several problems is printed once', async () => {
  const { stderr } = await service.cli(['run', 'asks.json', '--input', 'a=1', '--input', 'b=2']);
  expect(stderr).toMatch(/^error: The run cannot start:\ninputs\.a: .*\ninputs\.b: .*\n$/);
});

test('tools shows one tool with its arguments, or says why it may be missing', async () => {
  expect((await service.cli(['tools', 'list_files'])).stdout).toMatch(/^list_files .*read[^]*"glob": \{/);
  expect(await service.cli(['tools', 'list_file'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/did you mean "list_files"[^]*no-such-mcp-server/),
  });
});

test("tools says that http's effect varies, and names a missing MCP command", async () => {
  const { stdout, stderr } = await service.cli(['tools']);
  expect(stdout).toMatch(/^http +by method/m);
  expect(stderr).toContain('is not available: its command "no-such-mcp-server" was not found on the PATH');
});

(hasScript ? test : test.skip)(
  'on a terminal (needs script from util-linux), NO_COLOR holds and text drives nothing',
  async () => {
    await service.cli(['run', 'nasty.json', '--id', 'nasty']);
    await service.client.schedules.create({
      id: 'nasty',
      cron: '@yearly',
      paused: true,
      run: { goal: NASTY },
    });
    const shows = (...args: string[]) => {
      const line = [process.execPath, BELAY, ...args].map(shellQuote).join(' ');
      const env = { ...service.env, TERM: 'xterm', NO_COLOR: '1' };
      const { stdout } = spawnSync('script', ['-qefc', line, '/dev/null'], {
        cwd: service.dir,
        env,
        encoding: 'utf8',
      });
      expect([args, stdout]).toEqual([args, expect.stringContaining('\\u001b]0;title')]);
      expect([args, stdout.replaceAll('\r\n', '').match(/[\p{Cc}\u202e]/gu)]).toEqual([args, null]);
    };
    shows('inbox');
    shows('status', 'nasty');
    shows('logs', 'nasty');
    shows('logs', 'nasty', 'err');
    shows('run', '--flow', NASTY);
    shows('schedule', 'show', 'nasty');
    shows('approve', 'nasty', 'ok');
    await service.client.get('nasty', { wait: '60s' });
    shows('status', 'nasty');
    shows('status', 'nasty', '--json');
  },
);

test('typed inside another workspace, run says which it uses and how to choose this one', () => {
  const { stderr } = spawnSync(process.execPath, [BELAY, 'run', '--flow', 'named', '--detach'], {
    cwd: join(service.dir, 'inner/deep'),
    env: service.env,
    encoding: 'utf8',
  });
  expect(stderr).toMatch(/^warning: this run works in .* NOT in .*inner, .*\n.*--workspace \S*inner\n/);
});
