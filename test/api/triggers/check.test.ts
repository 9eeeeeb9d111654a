import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadConfig } from '../../../src/service/config/config.js';
import { checkTriggers } from '../../../src/service/wiring/registry.js';

const dir = mkdtempSync(join(tmpdir(), 'belay-test-'));
mkdirSync(join(dir, 'flows'));
writeFileSync(
  join(dir, 'flows/deploy.yaml'),
  `isolate: true
inputs: { env: { type: string, enum: [qa, prod], default: qa }, count: { type: integer, default: 1 } }
steps: [{ id: a, type: bash, command: "echo {{inputs.env}} {{inputs.count}}" }]`,
);
afterAll(() => rmSync(dir, { recursive: true }));

/** The given lines begin at line 5. */
async function problemsOf(lines, { verify = 'github', env = { HOOK: 'whsec_c2VjcmV0' } } = {}) {
  const all = [`verify: ${verify}`, 'secretEnv: HOOK', ...lines].map((line) => `    ${line}\r\n`);
  writeFileSync(join(dir, 'belay.yaml'), `triggers:\r\n  push:\r\n${all.join('')}`);
  const problems = await loadConfig({ cwd: dir, env }).then(
    async (config) => Object.values(await checkTriggers(config, env)).flat(),
    (error) => error.errors,
  );
  return problems.map(({ line, message }) => `${line}: ${message}`);
}

test.each([
  [['flow: deplyo'], /^5: trigger "push": there is no flow "deplyo".*deploy/],
  [['flow: deploy', 'goal: x'], /^\d: .*exactly one of "flow" and "goal"/],
  [['flow: deploy', 'when: body.ref =='], /^6: .*in the condition/],
  [['flow: deploy', 'when: bdy.ref == "a"'], /^6: .*bdy.*body and event/],
  [['flow: deploy', 'when: inputs.env == "a"'], /^6: .*only body and event/],
  [['flow: deploy', 'when: size(body)'], /^6: .*true or false/],
  [['flow: deploy', 'when: "{{body.ok}}"'], /^6: .*takes no \{\{/],
  [['flow: deploy', 'inputs:', '  env: "{{payload.env}}"'], /^7: .*\{\{payload.env\}\} is not a reference/],
  [['flow: deploy', 'inputs:', '  env: "${{ body.env }}"'], /^7: .*is not a reference/],
  [['flow: deploy', 'inputs:', '  evn: "{{body.env}}"'], /^7: .*no input "evn"/],
  [['flow: deploy', 'inputs:', '  env: test'], /^7: .*the input "env"/],
  [['flow: deploy', 'isolate: false'], /runner's rights.*without isolation/],
  [['goal: x', 'budget: { usd: 9000 }'], /^6: .*runner's rights.*Raising a budget/],
  [['goal: x', 'accept: ["{{body.check}}"]'], /^6: unknown key "accept"/],
  [['goal: x', 'workspace: "{{body.repo}}"'], /^6: .*cannot choose "workspace"/],
  [['goal: x', 'inputs: { a: 1 }'], /^6: .*a goal takes no inputs/],
])('%j is reported with its line', async (lines, wanted) => {
  expect(await problemsOf(lines)).toEqual([expect.stringMatching(wanted)]);
});

test('a sound trigger has no problem but its secret', async () => {
  const lines = ['flow: deploy', 'when: has(body.ref)', 'inputs: { env: "{{event}}", count: "{{body.n}}" }'];
  expect(await problemsOf(lines, { verify: 'standard' })).toEqual([]);
  expect(await problemsOf(lines, { env: {} })).toEqual([expect.stringMatching(/^4: .*HOOK is not set/)]);
  expect(await problemsOf(lines, { verify: 'standard', env: { HOOK: 'no base64' } })).toEqual([
    expect.stringMatching(/^4: .*must hold "whsec_"/),
  ]);
});
