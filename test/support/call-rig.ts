import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expected } from '../../dist/activities/heartbeat.js';
import { Journal } from '../../dist/src/platform/journal/journal.js';
import { fileStore } from '../../dist/src/platform/store/file-store.js';
import { loadConfig } from '../../dist/src/service/config/config.js';
import { BUILT_IN_TOOLS } from '../../dist/src/tools/built-in.js';
import { storeGrant } from '../../dist/src/tools/permissions/grant.js';
import { permissionsOf } from '../../dist/src/tools/permissions/schema.js';
import { CommandQueue } from '../../dist/src/worker/calls/command-queue.js';
import { loadCallContext } from '../../dist/src/worker/calls/context.js';
import { judge } from '../../dist/src/worker/calls/judge.js';
import { passGate } from '../../dist/src/worker/calls/permission-gate.js';
import { makeToolCall, resolveCall } from '../../dist/src/worker/calls/tool-call.js';
import { endCommands } from '../../dist/src/workspace/command/end.js';
import { readSupervisor } from '../../dist/src/workspace/command/marks.js';
import { Spool } from '../../dist/src/workspace/command/spool.js';
import { openSandbox } from '../../dist/src/workspace/sandbox/index.js';
import { hiddenBelow } from '../../dist/src/workspace/sandbox/protected.js';
import { STATE_VERSION } from '../../src/core/run/call.js';
import { eventually } from './service.js';

/**
 * Makes calls as a worker does, with real processes and a real store, but without Temporal.
 * `tools` come on top of the built-in ones. `permissions` are those with which the run starts, and `granted`
 * names the tools that it starts with. Commands are sandboxed only with `sandbox: true`.
 */
export function makeCallRig(options = {}) {
  const { env = {}, tools = [], files = {}, permissions = {}, granted, sandbox = false } = options;
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'belay-test-')));
  const [dir, home, copy] = ['workspace', options.home ?? 'home', 'copy'].map((name) => join(root, name));
  for (const folder of [dir, home, copy]) mkdirSync(folder, { recursive: true });
  const write = (name, content) => {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const store = fileStore(join(home, 'store'));
  const spool = new Spool(join(home, 'spool'));
  const all = [...BUILT_IN_TOOLS, ...tools];
  const infos = all.map(({ name, effect, origin = 'built_in' }) => ({
    name,
    description: '',
    effect,
    origin,
    inputSchema: {},
  }));
  const own = { PATH: process.env.PATH, ...env };
  const deps = {
    store,
    spool,
    journal: new Journal(store, 'here'),
    commands: new CommandQueue(256, spool),
    surroundings: { env: own, ownSecrets: new Set(options.ownSecrets) },
    tools: { list: async () => infos, get: async (name) => all.find((tool) => tool.name === name) },
    permissions: permissionsOf(permissions),
    hasWorkspace: () => true,
    ownServers: () => ({ hosts: [], records: [] }),
    workDir: join(home, 'work'),
  };
  const started = (async () => {
    const config = await loadConfig({ cwd: dir, env: {} });
    const settings = { HOME: join(root, 'user'), ...own, BELAY_SANDBOX: sandbox ? undefined : 'off' };
    deps.sandbox = await openSandbox({ home, config, env: settings, log: () => {} });
    deps.excluded = (folder) => hiddenBelow({ home, config, env: settings }, folder);
    if (sandbox && !deps.sandbox.available) throw new Error('This test needs bubblewrap.');
    const listed = infos.filter(({ name }) => granted?.includes(name) ?? true);
    const grant = await storeGrant(store.run('run'), {
      permissions: permissionsOf(permissions),
      tools: listed,
    });
    return { id: 'run', workspace: dir, tools: granted ?? null, grant };
  })();

  const request = (action, fields) => ({
    kind: 'tool',
    position: 'a/1/work',
    step: 'a',
    role: 'work',
    folder: dir,
    action: typeof action === 'string' ? { type: 'bash', command: action } : action,
    scope: { inputs: { output: {} }, steps: [] },
    author: 'person',
    timeoutMs: 60_000,
    ...fields,
  });

  let attempts = 0;

  return {
    dir,
    home,
    /** A second folder, for a call that does not work in the run's workspace. */
    copy,
    store,
    spool,
    deps,
    run: started,
    write,
    /** `rival` makes the call as another worker on the same home would. */
    async call(action, { stop = new AbortController().signal, rival = false, ...fields } = {}) {
      const call = { version: STATE_VERSION, run: await started, ...request(action, fields) };
      const journal = rival ? new Journal(store, 'here') : deps.journal;
      return makeToolCall({ ...deps, journal }, call, { stop, lapsed: stop, async catchUp() {} }).catch(
        expected,
      );
    },
    /** Resolves, judges and runs a call with no journal, in the private `copy` or with the `own` paths of a run. */
    async attempt(action, { copy, own, remembered, run, ...fields } = {}) {
      const call = {
        version: STATE_VERSION,
        run: { ...(await started), remembered, ...run },
        ...request(action, fields),
      };
      const context = await loadCallContext(deps, call, copy);
      if (own) context.ownPaths = async () => new Set(own);
      const resolved = await resolveCall(context);
      const stopped = await passGate(context, resolved).catch(expected);
      if (stopped || fields.judgeOnly) return { resolved, kind: 'allowed', ...stopped };
      const signal = new AbortController().signal;
      const result = await resolved.run({ entry: `e.${attempts++}`, idempotencyKey: 'key', signal });
      return { resolved, kind: result.ok ? 'done' : 'failed', ...result };
    },
    /** Judges an edit of the call that waits at a tool gate. */
    async edit(action, edit, fields = {}) {
      const run = await started;
      return judge(deps, { kind: 'judge', gate: 'tool', edit, call: request(action, fields), run }, {});
    },
    /** As a worker that starts with another config. */
    reconfigure({ permissions: now = permissions, hasWorkspace = true, lacks = '' }) {
      deps.tools.get = async (name) => all.find((tool) => tool.name === name && name !== lacks);
      Object.assign(deps, { permissions: permissionsOf(now), hasWorkspace: () => hasWorkspace });
    },
    read: (name) => (existsSync(join(dir, name)) ? readFileSync(join(dir, name), 'utf8') : ''),
    /** The processes of the one command that has been started. */
    claim: () =>
      eventually('a claim', async () => (await spool.folders('run')).map(readSupervisor).find(Boolean)),
    async close() {
      await started.catch(() => {});
      await endCommands(spool, 'run');
      rmSync(root, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
