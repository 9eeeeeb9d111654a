import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname } from 'node:path';
import { nodeFinding } from '../../../src/cli/doctor/examine.js';
import { gitFinding } from '../../../src/cli/doctor/snapshots.js';
import { makeWorkspace } from '../../support/service.js';

async function doctor(files, env = {}, flags = ['--json']) {
  const workspace = await makeWorkspace({ files });
  try {
    const { code, stdout } = await workspace.cli(['doctor', ...flags], { env });
    expect(readdirSync(dirname(workspace.home))).not.toContain('home');
    return { code, stdout, ...(flags.length > 0 ? JSON.parse(stdout) : {}) };
  } finally {
    await workspace.stop();
  }
}

test('a missing sandbox is a warning, with its remedy', async () => {
  const { code, stdout } = await doctor({}, { BELAY_SANDBOX: 'off' }, []);
  expect(stdout).toMatch(/^ok +home +\/.*\/home$/m);
  expect(stdout).toMatch(/^ok +temporal .*temporal version/m);
  expect(stdout).toMatch(/^warning +sandbox .*\n +Unset BELAY_SANDBOX/m);
  expect(stdout).toMatch(/^ok +snapshots +git \d.*\/home\/work$/m);
  expect(code).toBe(0);
});

test('every fault is named, with how to mend it', async () => {
  const files = {
    'belay.yaml':
      'workspaces: [., gone, /]\ntokens: { ci: { tokenEnv: CI_TOKEN, role: runner } }\ntools: [gone.mjs]\nmcp: { dead: { command: "false" } }',
    'flows/bad.yaml': 'steps: 3',
  };
  const { code, ok, findings } = await doctor(files, { BELAY_TEMPORAL_CLI: process.execPath });
  const faults = findings.filter(({ status, check }) => status !== 'ok' && check !== 'sandbox');
  expect(faults.map(({ check, status, message }) => [check, status, message])).toEqual([
    ['settings', 'failed', expect.stringContaining('gone is not a folder')],
    ['settings', 'warning', expect.stringContaining('CI_TOKEN is not set')],
    ['temporal', 'failed', expect.stringContaining('is not the Temporal CLI')],
    ['snapshots', 'warning', expect.stringContaining('The workspace / is a home folder')],
    ['tools', 'failed', expect.stringContaining('gone.mjs does not exist')],
    ['tools', 'failed', expect.stringContaining('mcp.dead')],
    ['flows', 'failed', expect.stringContaining('bad.yaml:1:')],
  ]);
  expect([code, ok, faults.every(({ fix }) => fix)]).toEqual([1, false, true]);
});

test('a cluster that does not answer fails', async () => {
  const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const env = { TEMPORAL_ADDRESS: `127.0.0.1:${server.address().port}` };
  const { findings } = await doctor({}, env).finally(() => server.close());
  expect(findings.find(({ check }) => check === 'temporal').message).toContain('Cannot reach Temporal');
});

test('a faulty config ends the checks, and a token pasted into it is not repeated', async () => {
  const { findings, stdout } = await doctor({
    'belay.yaml': 'tokens: { ci: { tokenEnv: a-secret, role: runner } }',
  });
  expect(findings.at(-1)).toMatchObject({
    check: 'config',
    message: expect.stringContaining('not the token'),
  });
  expect(stdout).not.toContain('a-secret');
});

test('Node versions compare as numbers', () => {
  const statuses = ['20.9.0', '20.20.0', '100.0.0'].map((version) => nodeFinding(version).status);
  expect(statuses).toEqual(['failed', 'ok', 'ok']);
});

test('a missing or old git is a warning', () => {
  const printed = ['', 'git version 2.9.5', 'git version 2.32.0', 'git version 2.39.5 (Apple Git-154)'];
  expect(printed.map((text) => gitFinding(text).status)).toEqual(['warning', 'warning', 'ok', 'ok']);
});
