// Reads what a recorded service has left, with no trace of this machine.
import { execFileSync } from 'node:child_process';
import { hostname } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bootId } from '../../../src/platform/processes.js';
import { workflow } from '../../support/runs.js';
import { eventually } from '../../support/service.js';
import { withTemporal } from '../durability/trial.js';
import { HOME_MARK } from './site.js';
import { readTree } from './tree.js';

export const ANONYMOUS = { NODE_OPTIONS: `--import=${new URL('anonymous.js', import.meta.url).href}` };

const KEPT = /^(store\/|spool\/(?!.*\/(script|stdin)$)|temporal\.db$|host-id$)/;
const COMPACT = fileURLToPath(new URL('compact.py', import.meta.url));
/** No system gives out this one, so a service that ends what is left of a saved command signals nobody. */
const NO_PID = '99999999';

function executions(service, query) {
  return withTemporal(service, async ({ workflow }) => {
    const found = [];
    for await (const each of workflow.list({ query })) found.push(each);
    return found.sort((a, b) => a.startTime - b.startTime);
  });
}

export async function workflowIds(service, query) {
  return [...new Set((await executions(service, query)).map(({ workflowId }) => workflowId))].sort();
}

const describe = (service, id) => withTemporal(service, ({ workflow }) => workflow.getHandle(id).describe());

/** A parked run may still be rolling over. */
export function awaitRest(service, id) {
  return eventually(`${id} to rest`, async () => {
    const { raw } = await describe(service, id);
    return raw.pendingActivities.length === 0 && !raw.pendingWorkflowTask;
  });
}

/** Of every execution, also those before a retry. */
export async function readHistories(service, ids) {
  const histories = {};
  for (const id of ids) {
    const { runId: latest } = await describe(service, id);
    const all = await eventually(`the index to show ${id}`, async () => {
      const found = await executions(service, `WorkflowId = "${id}"`);
      return found.some(({ runId }) => runId === latest) && found;
    });
    histories[id] = [];
    for (const { runId } of all)
      histories[id].push(JSON.parse(await workflow(service, 'show', id, '-r', runId, '-o', 'json')));
  }
  return histories;
}

/** The trees of a stopped service's home and of its site. */
export function readFolders(service, site, secrets = []) {
  execFileSync('python3', [COMPACT, join(service.home, 'temporal.db'), hostname()]);
  function portable(text, path) {
    if (/^spool\/.*\/claim$/.test(path)) return text.replace(/^\d+ (\S*) \d+/, `${NO_PID} $1 ${NO_PID}`);
    if (path === 'temporal.db') return text;
    const rebooted = text.replaceAll(bootId(), 'an-earlier-boot');
    return path.startsWith('store/') ? rebooted : rebooted.replaceAll(service.home, HOME_MARK);
  }
  const trees = {
    home: readTree(service.home, portable, KEPT),
    site: readTree(site, portable),
  };
  expect(Object.values(trees).flatMap((tree) => tracesOfThisMachine(service, secrets, tree))).toEqual([]);
  return trees;
}

/** The database holds every history uncompressed, so this covers them too. */
function tracesOfThisMachine(service, secrets, tree) {
  // A short host name occurs in any binary file by chance.
  const host = hostname().length < 8 ? `@${hostname()}` : hostname();
  const traces = [host, bootId(), service.token, ...secrets, dirname(service.home), process.cwd()];
  return Object.entries(tree).flatMap(([path, { bytes, link }]) =>
    traces.filter((trace) => (bytes ?? link)?.includes(trace)).map((trace) => `${path} holds ${trace}`),
  );
}
