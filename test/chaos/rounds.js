import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { TARGETS } from './aim.js';
import { randomFrom } from './random.js';
import { killNow } from './site.js';

const PARTS = ['worker', 'api', 'temporal'];
/** Who dies together in a round. The deck is shuffled and dealt to its end, again and again. */
const DECK = [
  ['worker'],
  ['api'],
  ['temporal'],
  ['supervisor'],
  ['worker', 'supervisor'],
  ['worker', 'api'],
  ['worker', 'temporal'],
  ['api', 'temporal'],
  ['temporal', 'supervisor'],
  PARTS,
];
/** A round that kills everything comes first, so that even the shortest trial meets every part. */
const OPENING = [...PARTS, 'supervisor'];
/** Who dies with the worker in an aimed round. */
const AIMED = [['worker'], ['worker'], ['worker'], ['worker', 'api'], ['worker', 'temporal']];
/** The first aim is the one that comes soonest in the shortest run, so that a short trial stays short. */
const FIRST_AIM = { target: 'copy', kind: 'later', skip: 0, delayMs: 0 };
const SEARCH_MS = 3000;

/** The rounds of a seed, without end. An aimed one follows the opening, and then every second random one. */
export function* roundsOf(seed, { filesOnly }) {
  const aimed = aimedRounds(randomFrom(seed, 'aims'));
  if (filesOnly) yield* aimed;
  const random = randomFrom(seed, 'rounds');
  let dealt = 0;
  for (let deck = [OPENING]; ; deck = random.shuffle(DECK)) {
    for (const victims of deck) {
      yield roundOf(victims, random);
      if (victims === OPENING) yield { victims: ['worker'], downMs: 0, aim: FIRST_AIM };
      else if (++dealt % 2 === 0) yield aimed.next().value;
    }
  }
}

/** `again` is a second kill, that long after the restart. */
function roundOf(victims, random) {
  const restarted = victims.filter((name) => PARTS.includes(name));
  const again = restarted.length > 0 && random.between(0, 1) === 1;
  return {
    victims,
    calmMs: random.between(0, 1500),
    downMs: random.between(0, 1000),
    again: again ? { name: random.pick(restarted), afterMs: random.between(0, 3000) } : undefined,
  };
}

function* aimedRounds(random) {
  for (;;) {
    for (const target of random.shuffle(Object.keys(TARGETS))) {
      const [kind, times] = random.pick(Object.entries(TARGETS[target]));
      const half = !['snapshot', 'copy'].includes(target) && random.between(0, 2) > 0;
      yield {
        victims: random.pick(AIMED),
        downMs: random.between(0, 1000),
        aim: { target, kind, half, skip: random.between(0, times - 1), delayMs: random.between(0, 60) },
      };
    }
  }
}

/** Plays one round, and returns its kills and the moment of its last restart. One that misses its aim kills nobody. */
export async function play(
  { victims, calmMs, downMs, again, aim },
  { parts, findSupervisor, supply, freeze },
) {
  const kills = [];
  async function kill(name) {
    const starting = !parts[name].readyAtMs;
    if (await parts[name].kill()) kills.push({ name, starting });
  }

  const run = aim && supply.launch(aim.kind, aim.target);
  const caught = await (aim ? freeze(run, parts.worker.lastPid, aim) : sleep(calmMs));
  if (aim && !caught) return { kills, restarted: [], missed: aim.target };
  const found = victims.includes('supervisor') ? await findSupervisor() : undefined;
  if (found && killNow(found.pid)) {
    found.run.exposures.push(found.step);
    kills.push({ name: 'supervisor', starting: false });
  }
  const restarted = victims.filter((name) => PARTS.includes(name));
  await Promise.all(restarted.map(kill));
  run?.scenario.meddle?.();
  await sleep(downMs);
  for (const name of restarted) parts[name].start();
  if (again) {
    await sleep(again.afterMs);
    await kill(again.name);
    parts[again.name].start();
  }
  return { kills, restarted, restartAtMs: Date.now(), inside: aim?.target, halfWritten: caught?.halfWritten };
}

/** Finds a living supervisor of a step that can settle its loss unaided. */
export async function supervisorFinder(site, supply, seed) {
  const { Spool } = await site.load('src/workspace/command/spool.js');
  const { readSupervisor } = await site.load('src/workspace/command/marks.js');
  const { isRunning } = await site.load('src/platform/processes.js');
  const spool = new Spool(join(site.home, 'spool'));
  const random = randomFrom(seed, 'supervisors');
  return async () => {
    for (const deadline = Date.now() + SEARCH_MS; Date.now() < deadline; await sleep(100)) {
      const steps = supply.live().flatMap((run) => run.scenario.exposed.map((step) => ({ run, step })));
      for (const { run, step } of random.shuffle(steps)) {
        for (const folder of await spool.folders(run.id, step)) {
          const supervisor = readSupervisor(folder)?.supervisor;
          if (supervisor && isRunning(supervisor)) return { run, step, pid: supervisor.pid };
        }
      }
    }
    return undefined;
  };
}
