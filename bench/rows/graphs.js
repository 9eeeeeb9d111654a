import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { GENERATED_GRAPHS } from '../generated-graphs.js';
import { NotMeasured, ratio, show, timed } from '../measure.js';
import { bashChain } from '../plans.js';
import { startService } from '../service.js';

const SMALL_STEPS = 500;

function readGraphs(data) {
  const folder = data && join(data, 'dags');
  if (!folder || !existsSync(folder)) throw new NotMeasured('it needs a DATA_DIR that holds dags/');
  return readdirSync(folder)
    .filter((name) => name.endsWith('.json'))
    .map((name) => JSON.parse(readFileSync(join(folder, name), 'utf8')))
    .filter((graph) => graph.tasks);
}

/** Each task as a sleep, scaled so that the longest path takes `seconds`. */
function planOf({ tasks }, seconds) {
  const byId = new Map(tasks.map((task, index) => [task.id, { ...task, step: `t${index}` }]));
  const endOf = (id) => {
    const task = byId.get(id);
    return (task.end ??= task.seconds + Math.max(0, ...task.parents.map(endOf)));
  };
  const scale = seconds / Math.max(...tasks.map(({ id }) => endOf(id)));
  const steps = [...byId.values()].map((task) => ({
    id: task.step,
    type: 'bash',
    command: `sleep ${(task.seconds * scale).toFixed(3)}`,
    deps: task.parents.map((id) => byId.get(id).step),
  }));
  return { maxParallel: steps.length, steps };
}

function graphs(choose, target) {
  return async ({ builds, data, quick }) => {
    const seconds = quick ? 3 : 30;
    const chosen = choose(data).slice(0, quick ? 1 : undefined);
    for (const site of builds) {
      if (builds.length > 1) console.log(`  ${site.name}`);
      const service = await startService(site, {}, [], { BELAY_MAX_COMMANDS: '1000' });
      await service.run(bashChain(5));
      for (const graph of chosen) {
        const plan = planOf(graph, seconds);
        const result = await timed(service.pids, () => service.run(plan));
        show(`${graph.name.split('-')[0]}, ${graph.tasks.length} steps`, result);
        ratio(`wall / critical path of ${seconds} s`, result.wallMs / 1000 / seconds, target);
      }
      await site.tidy();
    }
  };
}

export const rows = {
  graphs: graphs((data) => readGraphs(data).filter(({ tasks }) => tasks.length <= SMALL_STEPS), 1.1),
  'generated-graphs': graphs(() => GENERATED_GRAPHS, 1.1),
  'large-graph': graphs((data) => readGraphs(data).filter(({ tasks }) => tasks.length > SMALL_STEPS), 1.5),
};
