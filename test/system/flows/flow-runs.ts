import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { bash, eventsOf } from '../../support/runs.js';
import { eventually, type TestService } from '../../support/service.js';

export { bash };

export const group = (id: string, steps: object[], more = {}) => ({ id, type: 'group', steps, ...more });
export const value = (id: string, expr: string, more = {}) => ({ id, type: 'value', expr, ...more });

export const byId = (run) => Object.fromEntries(run.steps.map((step) => [step.id, step]));

/** A command that ends only once the file exists, so that a test decides the order and the clock does not. */
export const awaitFile = (name: string) => `until test -e ${name}; do sleep 0.05; done`;

/** Starts a run in a folder of its own, so that concurrent tests share no files. */
export async function begin(service: TestService, request) {
  const dir = request.workspace ?? mkdtempSync(join(service.dir, 'run-'));
  const { client } = service;
  const { id } = await client.start({ ...request, workspace: dir });
  const until = (what: string, holds) =>
    eventually(what, async () => {
      const run = await client.get(id);
      if (holds(run)) return run;
      if (run.endedAt) throw new Error(`The run ended before ${what}: ${JSON.stringify(run.error)}`);
    });
  const events = () => eventsOf(client, id);
  return {
    id,
    dir,
    until,
    events,
    has: (file: string) => existsSync(join(dir, file)),
    read: (file: string) => readFileSync(join(dir, file), 'utf8'),
    parked: () => until('it waited at a gate', (run) => run.parked),
    ended: () => events().then(() => client.get(id)),
  };
}

/** Runs a plan to its end. */
export async function finish(service: TestService, plan, request = {}) {
  const started = await begin(service, { plan, ...request });
  const run = await started.ended();
  return { ...started, run, steps: byId(run) };
}
