import { existsSync } from 'node:fs';
import { workDirOf } from '../../workspace/sandbox/protected.js';
import { git } from '../../workspace/snapshots/git.js';
import { whyNoSnapshots } from '../../workspace/snapshots/root.js';
import type { Check, Finding } from './finding.js';

/** The first that can be told to ignore the user's settings, with GIT_CONFIG_GLOBAL. */
const OLDEST_GIT = '2.32';
const WITHOUT = 'so runs have no snapshots and cannot be isolated';

export const snapshotsCheck: Check = {
  name: 'snapshots',
  fix: 'Check that git runs, and that each workspace can be read.',
  async run({ config, home, env }) {
    const printed = await git(home, ['--version']).then(
      ({ output }) => output.toString(),
      () => '',
    );
    const found = gitFinding(printed);
    if (found.status !== 'ok') return [found];
    const findings: Finding[] = [
      { status: 'ok', message: `${found.message}; kept in ${workDirOf(home, env)}` },
    ];
    for (const workspace of config.workspaces.filter((dir) => existsSync(dir))) {
      const why = await whyNoSnapshots(workspace);
      if (why === undefined) continue;
      const fix = 'List the folders of your projects in "workspaces".';
      findings.push({ status: 'warning', message: `${why} Runs there have no snapshots.`, fix });
    }
    return findings;
  },
};

/** Judges what `git --version` printed. */
export function gitFinding(printed: string): Finding {
  const version = /^git version (\d+(\.\d+)*)/.exec(printed)?.[1];
  const fix = `Install git ${OLDEST_GIT} or later.`;
  if (version === undefined)
    return { status: 'warning', message: `git is not on the PATH, ${WITHOUT}.`, fix };
  return version.localeCompare(OLDEST_GIT, 'en', { numeric: true }) >= 0
    ? { status: 'ok', message: `git ${version}` }
    : { status: 'warning', message: `git ${version} is too old, ${WITHOUT}.`, fix };
}
