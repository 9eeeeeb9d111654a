import assert from 'node:assert/strict';
import { eachBuild, load, megabytes, memoryBytes, range, ratio } from '../measure.js';
import { bashChain, calcChain } from '../plans.js';
import { startService } from '../service.js';

const AT_ONCE = 5;
/** A command and two calculations, whose result is 2. */
const SMALL = {
  steps: [...calcChain(2).steps, { ...bashChain(1).steps[0], id: 'command' }],
  output: '{{s1}}',
};

/** Counts Belay's process, the API and the worker together. The embedded server's is shown beside it. */
async function memory({ builds, quick }) {
  const quarter = quick ? 75 : 250;
  async function measure(site) {
    const service = await startService(site);
    const resident = [];
    for (const quarters of [1, 2, 3, 4]) {
      let left = quarter;
      async function work() {
        while (left-- > 0) assert.equal((await service.run(SMALL)).output, 2);
      }
      await Promise.all(range(AT_ONCE).map(work));
      const [own, server] = service.pids.map((pid) => memoryBytes(pid, 'VmRSS'));
      resident.push(own);
      const sizes = `${megabytes(own)} resident (Temporal: ${megabytes(server)})`;
      console.log(`  ${site.name}, ${quarters * quarter} runs: ${sizes}, ${load()}`);
    }
    ratio('at the end / half way', resident[3] / resident[1], 1.05);
    return { resident: resident[3] };
  }
  await eachBuild(builds, measure, { resident: 0.7 });
}

export const rows = { memory };
