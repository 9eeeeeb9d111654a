import { readdirSync, readFileSync } from 'node:fs';
import { loadavg } from 'node:os';

const TICK_MS = 10;

/** A row lacks something that it needs. That is reported, and is no failure. */
export class NotMeasured extends Error {}

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const range = (length) => Array.from({ length }, (_, index) => index);
export const load = () => `load ${loadavg()[0].toFixed(1)}`;
export const megabytes = (bytes) => `${(bytes / 2 ** 20).toFixed(2)} MB`;

/** The fields of /proc/PID/stat after the name. A process that has just gone has none. */
function statOf(pid) {
  try {
    return readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ').map(Number);
  } catch {
    return [];
  }
}

/** User and system time of the processes and their descendants, living or waited for. */
function cpuMs(pids) {
  const all = readdirSync('/proc').map(Number).filter(Boolean);
  const stats = new Map(all.map((pid) => [pid, statOf(pid)]));
  const counts = (pid) => pids.includes(pid) || (stats.has(pid) && counts(stats.get(pid)[1]));
  const ticks = all.filter(counts).flatMap((pid) => stats.get(pid).slice(11, 15));
  return TICK_MS * ticks.reduce((sum, count) => sum + count, 0);
}

/** `field` is VmRSS for the resident memory now, or VmHWM for its peak. */
export function memoryBytes(pid, field) {
  const [, kilobytes] = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'));
  return 1024 * Number(kilobytes);
}

/** The CPU time is that of this process and of `pids`, to which `work` may add those that it starts. */
export async function timed(pids, work) {
  const spent = () => cpuMs([process.pid, ...pids]);
  const [cpu, wall] = [spent(), performance.now()];
  const value = await work();
  return { wallMs: performance.now() - wall, cpuMs: spent() - cpu, value };
}

/**
 * Times each side once a round, each round starting with another side. Prints and gives the medians.
 * `after` follows each turn, and is not timed.
 */
export async function interleave(sides, { rounds, pids = [], after }) {
  const names = Object.keys(sides);
  const samples = Object.fromEntries(names.map((name) => [name, []]));
  for (const round of range(rounds)) {
    for (const turn of range(names.length)) {
      const name = names[(round + turn) % names.length];
      samples[name].push(await timed(pids, sides[name]));
      await after?.();
    }
  }
  return Object.fromEntries(
    names.map((name) => {
      const [walls, cpus] = ['wallMs', 'cpuMs'].map((key) => samples[name].map((sample) => sample[key]));
      const result = { wallMs: median(walls), cpuMs: median(cpus) };
      const spread = `${Math.min(...walls).toFixed(0)} to ${Math.max(...walls).toFixed(0)} ms in ${rounds}`;
      show(name, result, rounds > 1 ? spread : '');
      return [name, result];
    }),
  );
}

export function show(name, { wallMs, cpuMs }, remark = '') {
  const [wall, cpu] = [wallMs, cpuMs].map((ms) => `${ms.toFixed(0)} ms`.padStart(9));
  console.log(`  ${name.padEnd(34)} wall ${wall}  CPU ${cpu}  ${load()}  ${remark}`.trimEnd());
}

export function ratio(what, times, target) {
  const verdict = target === undefined ? '' : ` (target ${target}x: ${times <= target ? 'met' : 'missed'})`;
  console.log(`  ${what}: ${times.toFixed(2)}x${verdict}`);
}

/** The target is on wall time. */
export function compare(results, side, baseline, target) {
  const [ours, theirs] = [results[side], results[baseline]];
  ratio(
    `${side} / ${baseline}: CPU ${(ours.cpuMs / theirs.cpuMs).toFixed(2)}x, wall`,
    ours.wallMs / theirs.wallMs,
    target,
  );
}

/** Measures each build in turn, and ends what that started. `measure(site)` gives named numbers, of which less is better. */
export async function eachBuild(builds, measure, targets = {}) {
  const results = [];
  for (const site of builds) {
    results.push(await measure(site));
    await site.tidy();
  }
  const [ours, theirs = {}] = results;
  for (const what in theirs)
    ratio(`${what}, Belay / the other build`, ours[what] / theirs[what], targets[what]);
}
