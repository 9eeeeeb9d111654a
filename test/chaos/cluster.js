import { execFile, spawn } from 'node:child_process';
import { randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';

const ROLL_AFTER_CALLS = 5;
const RESPAWN_MS = 100;

/** Temporal, the API and a worker as three processes, on one home. Nothing runs until its `start`. */
export async function makeCluster(site, { log, violation }) {
  const { findTemporalCli } = await site.load('src/service/temporal/cli.js');
  const { serverArguments } = await site.load('src/service/temporal/process.js');
  const cli = await findTemporalCli({ env: process.env, log });
  const [port, uiPort, apiPort] = await freePorts(3);
  const [address, token, secondToken] = [`127.0.0.1:${port}`, randomUUID(), randomUUID()];
  const base = { PATH: process.env.PATH, HOME: site.root };
  const env = {
    ...base,
    BELAY_HOME: site.home,
    BELAY_PORT: String(apiPort),
    BELAY_TOKEN: token,
    SECOND_TOKEN: secondToken,
    BELAY_TEST_ROLL_AFTER_CALLS: String(ROLL_AFTER_CALLS),
    TEMPORAL_ADDRESS: address,
  };
  const belay = (half) => ({
    argv: [process.execPath, site.built('src/cli/main.js'), half],
    options: { cwd: site.workspace, env },
    readyText: 'is ready',
  });
  const recipes = {
    temporal: {
      argv: [cli, ...serverArguments({ port, uiPort })],
      options: { cwd: site.home, env: base },
      readyText: `:${port}`,
    },
    api: belay('api'),
    worker: belay('worker'),
  };
  const parts = {};
  let failedStarts = 0;

  /** A half that cannot reach Temporal at its start exits, and is started again, as by any process manager. */
  function onExit(part, how) {
    const { temporal } = parts;
    const excused = part !== temporal && !part.readyAtMs && !(temporal.readyAtMs < part.startedAtMs);
    if (excused) failedStarts++;
    else violation('crash', `${part.name} ended by itself (${how}): ${part.lastWords}`);
  }
  for (const [name, recipe] of Object.entries(recipes)) {
    parts[name] = new Part(name, recipe, join(site.logs, `${name}.log`), onExit);
  }

  return {
    parts,
    endpoint: { url: `http://127.0.0.1:${apiPort}`, token },
    secondToken,
    failedStarts: () => failedStarts,
    stop: () => Promise.all(Object.values(parts).map((part) => part.kill())),
    async countRollOvers() {
      const query = ['--query', 'ExecutionStatus = "ContinuedAsNew"', '--output', 'json'];
      const args = ['workflow', 'count', '--address', address, ...query];
      const { stdout } = await promisify(execFile)(cli, args, { env: base });
      return Number(JSON.parse(stdout).count ?? 0);
    },
  };
}

class Part {
  constructor(name, recipe, logFile, onExit) {
    Object.assign(this, { name, recipe, logFile, onExit });
  }

  start() {
    const { argv, options, readyText } = this.recipe;
    const child = spawn(argv[0], argv.slice(1), { ...options, stdio: ['ignore', 'pipe', 'pipe'] });
    Object.assign(this, {
      child,
      lastPid: child.pid,
      startedAtMs: Date.now(),
      readyAtMs: undefined,
      lastWords: '',
    });
    appendFileSync(this.logFile, `== ${new Date().toISOString()} pid ${child.pid}\n`);
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        appendFileSync(this.logFile, chunk);
        if (this.child !== child) return;
        this.lastWords = (this.lastWords + chunk).slice(-600);
        if (stream === child.stdout && String(chunk).includes(readyText)) this.readyAtMs ??= Date.now();
      });
    }
    child.on('close', (code, signal) => {
      if (this.child !== child) return;
      this.onExit(this, signal ?? `status ${code}`);
      Object.assign(this, { child: undefined, readyAtMs: undefined });
      this.respawn = setTimeout(() => this.start(), RESPAWN_MS);
    });
  }

  /** False if there was no process to kill. */
  async kill() {
    const { child } = this;
    clearTimeout(this.respawn);
    Object.assign(this, { child: undefined, readyAtMs: undefined });
    if (!child?.kill('SIGKILL')) return false;
    await once(child, 'exit');
    return true;
  }
}

/** Below the range that the kernel hands out, so that nobody is given a port while its owner is dead. */
async function freePorts(count) {
  const ports = new Set();
  while (ports.size < count) {
    const port = randomInt(20_000, 30_000);
    const probe = createServer().listen(port, '127.0.0.1');
    try {
      await once(probe, 'listening');
      await once(probe.close(), 'close');
      ports.add(port);
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
  return [...ports];
}
