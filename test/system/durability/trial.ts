import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isRunning, processStart } from '../../../src/platform/processes.js';
import { digest } from '../../../src/platform/store/store.js';
import { readSupervisor } from '../../../src/workspace/command/marks.js';
import { Spool } from '../../../src/workspace/command/spool.js';
import { eventually } from '../../support/eventually.js';
import { bash, eventsOf } from '../../support/runs.js';
import { withTemporal } from '../../support/temporal.js';

export { bash, withTemporal };

let trials = 0;

/** Shell text that says it has reached `name`, and stays there until the test releases it. */
export const hold = (name = 'hold') =>
  `touch ${name}.reached; until [ -e ${name}.released ] || [ ! -e ${name}.reached ]; do sleep 0.2; done`;

export const gone = (pid) => eventually(`process ${pid} to end`, () => processStart(pid) === undefined);

/** One run in a folder of its own, and the means to watch and disturb it. */
export async function startTrial(service, steps, { plan = {}, ...request } = {}) {
  const { client } = service;
  const id = request.id ?? `trial-${++trials}`;
  const dir = request.workspace ?? join(service.dir, id);
  mkdirSync(dir, { recursive: true });
  await client.start({ id, workspace: dir, plan: steps && { steps, ...plan }, ...request });
  const view = (what, holds) =>
    eventually(`${id} ${what}`, async () => {
      const run = await client.get(id, { wait: '5s' }).catch((error) => {
        // Other tests can keep the shared Temporal server from answering in time. The API then says to ask again.
        if (error.status !== 503) throw error;
      });
      return run && holds(run) && run;
    });

  return {
    id,
    dir,
    /** The run's folder in the store. */
    bucket: join(service.home, 'store', 'runs', digest(id)),
    reached: (name = 'hold') =>
      eventually(`${id} to reach ${name}`, () => existsSync(join(dir, `${name}.reached`))),
    release: (name = 'hold') => writeFileSync(join(dir, `${name}.released`), ''),
    lines: (name = 'ledger') =>
      existsSync(join(dir, name)) ? readFileSync(join(dir, name), 'utf8').split('\n').slice(0, -1) : [],
    /** The run once it has ended, or nothing but a decision can move it. */
    settled: () => view('to end or park', (run) => run.endedAt !== null || run.parked),
    /** The supervisor and the job of the command that is running, in any step or in this one. */
    running: (step?) =>
      eventually(`a command of ${id}`, async () =>
        (await new Spool(join(service.home, 'spool')).folders(id, step))
          .map(readSupervisor)
          .find((claim) => typeof claim === 'object' && isRunning(claim.supervisor)),
      ),
    async decide(decision, edit?) {
      const { gates } = await view('to open a gate', (run) => run.status === 'waiting');
      return client.decide(id, gates.find((gate) => gate.status === 'open').id, { decision, edit });
    },
    events: () => eventsOf(client, id),
  };
}

/** The history of each execution of a run, from its first through every continue-as-new. */
export function historiesOf(service, id) {
  return withTemporal(service, async ({ workflow }) => {
    const histories = [];
    let execution = (await workflow.getHandle(id).describe()).raw.workflowExecutionInfo.firstRunId;
    while (execution) {
      const history = await workflow.getHandle(id, execution).fetchHistory();
      histories.push(history);
      execution = history.events.at(-1).workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId;
    }
    return histories;
  });
}

export async function resetToFirstTask(service, id) {
  const reset = ['workflow', 'reset', '-w', id, '--type', 'FirstWorkflowTask', '--reason', 'a test'];
  expect(await service.temporal(reset)).toMatchObject({ code: 0 });
}
