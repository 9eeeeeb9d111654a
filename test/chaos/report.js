import { availableParallelism } from 'node:os';
import { TARGETS } from './aim.js';
import { spread } from './recovery.js';

const TARGET_MEDIAN_MS = 5000;

export function summarise({ rounds, violations, ...counts }, setting) {
  const kills = rounds.flatMap((round) => round.kills);
  const timesOf = (some) => spread(some.flatMap((round) => round.timesMs));
  const outageOf = ({ restarted }) => restarted.join('+');
  const outages = [...new Set(rounds.map(outageOf))].filter(Boolean).sort();
  const all = timesOf(rounds);
  return {
    passed: violations.length === 0,
    ...setting,
    kills: {
      total: kills.length,
      ...Object.fromEntries(
        ['worker', 'api', 'temporal', 'supervisor'].map((name) => [
          name,
          kills.filter((kill) => kill.name === name).length,
        ]),
      ),
      duringStartUp: kills.filter((kill) => kill.starting).length,
    },
    aimed: {
      ...Object.fromEntries(
        Object.keys(TARGETS).map((name) => [name, rounds.filter(({ inside }) => inside === name).length]),
      ),
      halfWritten: rounds.filter(({ halfWritten }) => halfWritten).length,
      missed: rounds.filter(({ missed }) => missed).length,
    },
    ...counts,
    recoveryMs: {
      all,
      ...Object.fromEntries(
        outages.map((name) => [name, timesOf(rounds.filter((round) => outageOf(round) === name))]),
      ),
    },
    meetsTarget: all.median !== null && all.median <= TARGET_MEDIAN_MS,
    cores: availableParallelism(),
    load: spread(rounds.map((round) => round.load)),
    violations,
  };
}

export function describe(summary) {
  const { seed, build, seconds, kills, aimed, runs, effects, probes, rollOvers, failedStarts, load } =
    summary;
  const inSeconds = (ms) => (ms === null ? '-' : `${(ms / 1000).toFixed(1)} s`);
  const row = (name, ...cells) => name.padEnd(22) + cells.map((cell) => String(cell).padStart(9)).join('');
  return [
    `Seed ${seed}, build ${build}, ${seconds} s.`,
    `${kills.total} kills: ${kills.worker} worker, ${kills.api} API, ${kills.temporal} Temporal, ` +
      `${kills.supervisor} supervisor; ${kills.duringStartUp} of them during start-up.`,
    `The worker died inside: ${Object.keys(TARGETS)
      .map((name) => `${name} ${aimed[name]}`)
      .join(', ')}; ` +
      `${aimed.halfWritten} times with files half written. ${aimed.missed} aimed rounds missed.`,
    `${runs} runs (${summary.queued} queued), ${effects} effects, ${probes} probes, ${rollOvers} roll-overs, ` +
      `${failedStarts} starts that failed while Temporal was away.`,
    '',
    row('Restart to progress', 'samples', 'median', '90%', 'worst'),
    ...Object.entries(summary.recoveryMs).map(([name, { samples, median, p90, worst }]) =>
      row(name, samples, ...[median, p90, worst].map(inSeconds)),
    ),
    `The target of a ${inSeconds(TARGET_MEDIAN_MS)} median is ${summary.meetsTarget ? 'met' : 'missed'}. ` +
      `Load average on ${summary.cores} cores: median ${load.median}, worst ${load.worst}.`,
    '',
    ...summary.violations.map(({ kind, message }) => `${kind}: ${message}`),
    summary.passed ? 'No violations.' : `${summary.violations.length} violations.`,
  ].join('\n');
}
