import { execFile, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';

/** A workspace with this config, and the environment that gives it a fresh home. */
export async function makeWorkspace(site, config = {}) {
  const root = site.folder('service');
  const [workspace, home] = [join(root, 'workspace'), join(root, 'home')];
  mkdirSync(workspace);
  writeFileSync(join(workspace, 'belay.yaml'), JSON.stringify(config));
  const { findTemporalCli } = await site.load('src/service/temporal/cli.js');
  const env = {
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    BELAY_HOME: home,
    BELAY_PORT: '0',
    BELAY_TOKEN: randomUUID(),
    BELAY_RATE_LIMIT: '100000',
    BELAY_TEMPORAL_CLI: await findTemporalCli({ env: process.env, log: console.error }),
  };
  return { workspace, home, env };
}

/** `belay serve` with its embedded Temporal server, on a fresh home. It ends with the row. */
export async function startService(site, config = {}, nodeFlags = [], settings = {}) {
  const { workspace, home, env } = await makeWorkspace(site, config);
  const { BelayClient } = await site.load('src/client/client.js');
  const flags = [...nodeFlags, ...(process.env.BENCH_NODE_FLAGS?.split(' ') ?? [])];
  let child, exited, info;
  async function launch(more = {}) {
    child = spawn(process.execPath, [...flags, site.belay, 'serve'], {
      cwd: workspace,
      env: { ...env, ...settings, ...more },
    });
    exited = once(child, 'exit');
    let printed = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => (printed = (printed + chunk).slice(-2000)));
    }
    while ((info = recordOf(home, 'service.json'))?.pid !== child.pid) {
      if (child.exitCode !== null || child.signalCode !== null) throw new Error(`belay ended:\n${printed}`);
      await sleep(10);
    }
  }
  site.defer(async () => {
    child.kill('SIGTERM');
    await exited;
    await promisify(execFile)(process.execPath, [site.belay, 'stop'], { cwd: workspace, env });
  });

  await launch();
  const connection = Connection.lazy({ address: info.temporalAddress });
  site.defer(() => connection.close());
  const client = new BelayClient({ url: info.url, token: env.BELAY_TOKEN });
  return {
    name: site.name,
    workspace,
    home,
    env,
    client,
    url: info.url,
    address: info.temporalAddress,
    temporal: new Client({ connection }),
    pid: child.pid,
    pids: [child.pid, recordOf(home, 'temporal.json')?.pid],
    kill: () => child.kill('SIGKILL') && exited,
    restart: () => launch({ BELAY_PORT: new URL(info.url).port }),
    /** Runs a plan to its end, which must be a good one. */
    async run(plan, request = {}) {
      let run = await client.start({ plan, ...request });
      while (run.status === 'running') run = await client.get(run.id, { wait: '1m' });
      if (run.status !== 'completed') throw new Error(`A run is ${run.status}: ${run.error?.message}`);
      return run;
    },
    /** The bytes of a run's history, over all its executions. */
    async historyBytes(workflowId) {
      const { workflowService } = connection;
      let [bytes, runId] = [0, undefined];
      do {
        const request = { namespace: 'default', execution: { workflowId, runId } };
        const described = await workflowService.describeWorkflowExecution(request);
        bytes += Number(described.workflowExecutionInfo.historySizeBytes);
        const page = await workflowService.getWorkflowExecutionHistory({ ...request, maximumPageSize: 1 });
        runId = page.history.events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
      } while (runId);
      return bytes;
    },
  };
}

export function recordOf(home, name) {
  try {
    return JSON.parse(readFileSync(join(home, name), 'utf8'));
  } catch (error) {
    if (error.code === 'ENOENT') return undefined;
    throw error;
  }
}
