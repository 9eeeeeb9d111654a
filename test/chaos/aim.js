// Finds the moment at which the worker is in the middle of a snapshot, a copy, a merge, an apply or a restore.
// It looks from outside: at the worker's children and at the work directory.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** For each target, the scenarios that meet it, and how often each is sure to. */
export const TARGETS = {
  snapshot: { restored: 7, gated: 5, parallel: 6 },
  copy: { gated: 1, later: 1, forked: 2, parallel: 3 },
  merge: { parallel: 2 },
  apply: { gated: 1, later: 1, forked: 1 },
  restore: { restored: 2 },
};

const POLL_MS = 3;
const PATIENCE_MS = 120_000;
const SNAPSHOT_VERBS = /\0(ls-files|update-index|write-tree)\0/;

export async function makeAimer(site) {
  const { fileStore } = await site.load('src/platform/store/file-store.js');
  const { ORIGIN } = await site.load('src/worker/files/records.js');
  const { intentOf, pathsOf } = await site.load('src/worker/files/site.js');
  const store = fileStore(join(site.home, 'store'));
  const workDir = join(site.home, 'work');

  /** What the worker is doing of this kind for a run. `halfWritten`: some files have changed, and others not yet. */
  function sightings(target, pid, origin) {
    const { repository, calls, dir } = pathsOf(workDir, origin);
    if (target === 'snapshot') {
      const children = textOf(`/proc/${pid}/task/${pid}/children`).split(' ').filter(Boolean);
      return children
        .filter((child) => SNAPSHOT_VERBS.test(textOf(`/proc/${child}/cmdline`)))
        .filter((child) => textOf(`/proc/${child}/environ`).includes(`GIT_DIR=${repository}`))
        .map((name) => ({ name }));
    }
    if (target === 'copy') {
      const names = namesIn(join(dir, 'copies')).flatMap((copy) => namesIn(join(dir, 'copies', copy)));
      return names.filter((name) => name.includes('draft-')).map((name) => ({ name }));
    }
    const open = [calls, join(dir, 'calls.json')].flatMap(
      (file) => JSON.parse(textOf(file) || '{}').open ?? [],
    );
    return open
      .filter(({ by, owner, paths }) => by === target && owner === origin.owner && paths.length > 1)
      .map(({ name, owner }) => {
        const [plan, marks = ''] = textOf(intentOf({ deps: { workDir }, owner }, name)).split('\n');
        return { name, halfWritten: marks.length > 1 && marks.length < JSON.parse(plan).writes.length };
      });
  }

  /**
   * Stops the worker inside the target, and gives what it was doing. Undefined if the run ended first.
   * It lets `skip` of them pass, and then waits for `delayMs` or, with `half`, until some files are written.
   */
  return async function freeze(run, pid, { target, skip, delayMs, half }) {
    const origins = new Map();
    const look = () => [...origins.values()].flatMap((origin) => sightings(target, pid, origin));
    const seenAtMs = new Map();
    const isDue = ({ name, halfWritten = true }) =>
      [...seenAtMs.keys()].indexOf(name) >= skip &&
      (half ? halfWritten : target === 'snapshot' || Date.now() >= seenAtMs.get(name) + delayMs);
    for (
      const deadline = Date.now() + PATIENCE_MS;
      !run.done && Date.now() < deadline;
      await sleep(POLL_MS)
    ) {
      for (const id of [run.id, run.scenario.fork].filter((each) => each && !origins.has(each))) {
        const origin = await ORIGIN.read(store.run(id));
        if (origin) origins.set(id, origin);
      }
      const found = look();
      for (const { name } of found) if (!seenAtMs.has(name)) seenAtMs.set(name, Date.now());
      if (!found.some(isDue)) continue;
      process.kill(pid, 'SIGSTOP');
      await sleep(POLL_MS);
      const caught = look().find(isDue);
      if (caught) return caught;
      process.kill(pid, 'SIGCONT');
    }
    return undefined;
  };
}

/** All of these come and go. */
function unlessGone(read, nothing) {
  try {
    return read();
  } catch (error) {
    if (['ENOENT', 'ESRCH', 'EACCES'].includes(error.code)) return nothing;
    throw error;
  }
}

function textOf(file) {
  return unlessGone(() => readFileSync(file, 'utf8'), '');
}

function namesIn(dir) {
  return unlessGone(() => readdirSync(dir), []);
}
