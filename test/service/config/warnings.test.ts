import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { admit } from '../../../src/api/runs/admit.js';
import { checkConfigFile } from '../../../src/cli/config-file.js';
import { ignoredConfigs } from '../../../src/cli/doctor/examine.js';
import { loadConfig } from '../../../src/service/config/config.js';
import { configWarnings } from '../../../src/service/config/warnings.js';
import { configuredPlanRules, localPlanRules } from '../../../src/service/wiring/plan-rules.js';
import { BUILT_IN_TOOLS } from '../../../src/tools/built-in.js';
import { checkPlan } from '../../../src/tools/check-plan.js';

let dir;
beforeEach(() => (dir = mkdtempSync(join(tmpdir(), 'belay-config-'))));
afterEach(() => rmSync(dir, { recursive: true }));

function load(settings) {
  writeFileSync(join(dir, 'belay.yaml'), typeof settings === 'string' ? settings : JSON.stringify(settings));
  return loadConfig({ cwd: dir, env: { HOME: '/home/me' } });
}
const mcp = { files: { command: 'x' }, db: { command: 'x' } };
const tools = [...BUILT_IN_TOOLS, { name: 'deploy', origin: 'custom' }, { name: 'db__drop', origin: 'mcp' }];
const messages = (config) => configWarnings(config, tools).map(({ message }) => message);

describe('rules', () => {
  test.each([
    ['Bash(echo *)', ['bash(echo *)']],
    ['Bash(git push:*)', ['bash(git push *)']],
    ['bash(“echo *”)', ['bash(echo *)']],
    ['bash( echo *)', ['bash(echo *)']],
    ['bash(echo *), Bash(git push*)', ['bash(echo *)', 'bash(git push*)']],
  ])('%s guards as it was meant, and allows no more than it says', async (rule, meant) => {
    const config = await load({ permissions: { deny: [rule], ask: [rule], allow: [rule] } });
    const guards = [...meant, rule];
    expect(config.permissions).toMatchObject({ deny: guards, ask: guards, allow: [rule] });
    expect(messages(config)).toEqual([expect.stringMatching(/^the allow rule/)]);
    expect(messages(config)[0]).toContain(`did you mean "${meant[0]}"`);
  });

  test('a bare name in capitals is a built-in tool unless a module may define it', async () => {
    const permissions = { deny: ['Search'] };
    expect((await load({ permissions })).permissions.deny).toEqual(['search', 'Search']);
    expect((await load({ permissions, tools: ['t.mjs'] })).permissions.deny).toEqual(['Search']);
  });

  test.each([
    ['bsah(echo *)', 'did you mean "bash(echo *)"?'],
    ['Read(.env)', 'did you mean "read_file(.env)"?'],
    ['bash(a), bsah(b)', 'did you mean "bash(b)"?'],
    ['deplyo', 'did you mean "deploy"?'],
    ['deploy(prod)', 'did you mean "deploy"?'],
    ['db__dorp', 'did you mean "db__drop"?'],
    ['files', 'did you mean "files__*"?'],
    ['mcp__files__write', 'did you mean "files__write"?'],
    ['WebFetch', 'choose from bash, '],
    ['bash(git push:*)', 'did you mean "bash(git push *)"?'],
    ['read_file(~/notes)', 'nothing expands its ~'],
  ])('%s draws a warning', async (rule, advice) => {
    const config = await load({ mcp, permissions: { deny: [rule] } });
    expect(messages(config)).toEqual([expect.stringContaining(advice)]);
  });

  test.each([
    '*',
    '*_file(.env*)',
    'deploy',
    'files__anything',
    'fi*__write',
    '*__delete',
    'db__*',
    'bash(npm run test:*)',
    'bash(rake db:**)',
    'bash(node -e "f(a), g(b)")',
    'bash("a" "b")',
  ])('%s stays as it is, with no warning', async (rule) => {
    const config = await load({ mcp, permissions: { deny: [rule], allow: [rule] } });
    expect([config.permissions.deny, messages(config)]).toEqual([[rule], []]);
  });

  test('validate and the start of a run say where a void rule stands', async () => {
    const config = await load('permissions:\n  deny:\n    - Bash(a)\n    - bsah(b)\n');
    const warnings = [{ code: 'void_rule', path: 'permissions.deny[1]', line: 4, column: 7 }];
    expect(await checkConfigFile('belay.yaml', { cwd: dir, env: {} })).toMatchObject({ warnings });
    const rules = { ...localPlanRules(), configWarnings: configWarnings(config, tools) };
    expect(await admit({ goal: 'go' }, config, rules)).toMatchObject({ warnings });
  });
});

test("a ~ is expanded in a program's command and folder, and draws a warning in its variables", async () => {
  const config = await load(`agents: { opencode: { command: ~/bin/opencode }, codex: { env: { A: “b” } } }
mcp: { db: { command: ~/db, cwd: ~/data, env: { K: ~/key } } }`);
  expect(config.agents.opencode.command).toBe('/home/me/bin/opencode');
  expect(config.mcp.db).toMatchObject({ command: '/home/me/db', cwd: '/home/me/data' });
  expect(configWarnings(config, tools)).toMatchObject([{ path: 'mcp.db.env.K' }, { code: 'misread_text' }]);
});

test.each([
  ['http://127.0.0.1:8080/a', [], 'http(http://127.0.0.1:8080/*)'],
  ['http://localhost/{{run.id}}', ['http'], 'http(http://localhost/*)'],
  ['http://[::1]:81', ['http(http://[::1]:80/*)'], 'http(http://[::1]:81/*)'],
  ['http://10.0.0.1:{{run.id}}/', [], 'http(http://10.0.0.1:*/*)'],
  ['http://10.0.0.1:80{{run.id}}/', ['http(http://10.0.0.1:8080/*)'], undefined],
  ['http://127.0.0.1:8080/{{run.id}}', ['http(http://127.0.0.1:8080/a/*)'], undefined],
  ['http://127.0.0.1:8080/', ['*(127.0.0.1:*)'], undefined],
  ['http://localhost{{run.id}}/', [], undefined],
  ['https://example.org/', [], undefined],
])('validating a request to %s under %j asks for the rule %s', async (url, allow, rule) => {
  const plan = { steps: [{ id: 'a', type: 'tool', tool: 'http', args: { url } }] };
  const rules = await configuredPlanRules(await load({ permissions: { allow } }));
  expect(await checkPlan({ plan }, rules)).toMatchObject({
    errors: [],
    warnings: rule ? [{ code: 'denied_address', message: expect.stringContaining(`"${rule}"`) }] : [],
  });
});

test('doctor names the files that only look like the config', async () => {
  for (const name of ['belay.yaml', 'belay.toml', '.belay.yml', 'belay.prod.yaml'])
    writeFileSync(join(dir, name), '');
  writeFileSync(join(dir, 'belay.json'), '{"steps": []}');
  const found = await ignoredConfigs([dir, dir], join(dir, 'belay.yaml'));
  expect(found.map(({ message }) => message.split(' is ignored')[0])).toEqual([
    join(dir, '.belay.yml'),
    join(dir, 'belay.toml'),
  ]);
});

test.each([
  ['permissions:\nmode: read_only', 'unknown key "mode"; it belongs under "permissions"'],
  ['providers: { openai: { apiKeyEnv: $MY_KEY } }', 'drop the $'],
  ['budget: 5', 'expected keys with values (usd, '],
  ['models: local/big', 'expected keys with values (capable, efficient), found "local/big"'],
  ['models:\n  capable: a/b, a/c', 'write a list, as in [a/b, a/c]'],
])('%j is refused with a hint', async (text, hint) => {
  await expect(load(text)).rejects.toThrow(hint);
});
