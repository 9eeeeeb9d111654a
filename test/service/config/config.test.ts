import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadConfig } from '../../../src/service/config/config.js';
import { findConfig } from '../../../src/service/config/path.js';

let dir;
beforeEach(() => (dir = mkdtempSync(join(tmpdir(), 'belay-config-'))));
afterEach(() => rmSync(dir, { recursive: true }));

test('no file and an empty file both give the defaults', async () => {
  const defaults = {
    dir,
    providers: {},
    models: { capable: [], efficient: [] },
    catalog: {},
    handoff: { planningPrompt: expect.any(String), mutatingTools: [], replayReasoning: false },
    budget: {},
    flows: join(dir, 'flows'),
    isolate: false,
    apply: 'ask',
    workspaces: [dir],
    temporal: {},
    agents: {},
    gateway: { models: {} },
    mcp: {},
    tools: [],
    tokens: {},
    webhooks: [],
    triggers: {},
    permissions: { mode: 'workspace_write', approval: 'safe', allow: [], ask: [], deny: [] },
  };
  expect(await loadConfig({ cwd: dir, env: {} })).toEqual({ ...defaults, file: null });
  writeFileSync(join(dir, 'belay.yml'), '# nothing yet\n');
  expect(await loadConfig({ cwd: dir, env: {} })).toEqual({ ...defaults, file: join(dir, 'belay.yml') });
});

test('the nearest file is read, and its paths start at its own folder', async () => {
  mkdirSync(join(dir, 'a/b'), { recursive: true });
  writeFileSync(
    join(dir, 'belay.yaml'),
    `providers: { my_Local: { adapter: OpenAI_Compatible, base_url: "http://127.0.0.1:8080/v1" } }
models: { efficient: my_Local/org/small }
workspaces: [a, ~/work]
temporal: { cli: bin/temporal }
budget:
`,
  );
  expect(await loadConfig({ cwd: join(dir, 'a/b'), env: { HOME: '/home/me' } })).toMatchObject({
    providers: { my_Local: { adapter: 'openai-compatible', baseUrl: 'http://127.0.0.1:8080/v1' } },
    models: { capable: ['my_Local/org/small'], efficient: ['my_Local/org/small'] },
    workspaces: [join(dir, 'a'), '/home/me/work'],
    temporal: { cli: join(dir, 'bin/temporal') },
  });
});

test('a named file beats the variable, and must exist', async () => {
  const source = { cwd: dir, env: { BELAY_CONFIG: 'env.yaml' } };
  expect(findConfig(source)).toBe(join(dir, 'env.yaml'));
  expect(findConfig({ ...source, file: 'flag.yaml' })).toBe(join(dir, 'flag.yaml'));
  await expect(loadConfig(source)).rejects.toThrow('no such file');
});

test('every problem is refused with its line, and a pasted key is not repeated', async () => {
  writeFileSync(
    join(dir, 'belay.yaml'),
    'modles: {}\nbudget: { usd: lots }\nproviders: { a: { apiKeyEnv: sk-123 } }',
  );
  const refusal = await loadConfig({ cwd: dir, env: {} }).catch((error) => error);
  expect(refusal).toMatchObject({
    kind: 'invalid',
    errors: [
      { code: 'unknown_key', line: 1, message: expect.stringContaining('"models"?') },
      { code: 'invalid_value', line: 2, path: 'budget.usd' },
      { code: 'invalid_value', line: 3, message: expect.not.stringContaining('sk-123') },
    ],
  });
});
