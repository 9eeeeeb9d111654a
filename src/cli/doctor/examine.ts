import { errorMessage } from '../../core/text.js';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { loadConfig } from '../../service/config/config.js';
import { ownSecretsOf } from '../../service/config/own-secrets.js';
import { diskFault, diskSpace } from '../../service/home/disk.js';
import { type Invocation, resolveHome } from '../../service/home/home.js';
import { openToolbox } from '../../tools/toolbox.js';
import { hasSteps } from '../config-file.js';
import { CHECKS } from './checks.js';
import type { Finding } from './finding.js';

/** One command's output can take this much, in the spool and in the store. */
const LOW_DISK_MB = 128;
const OLDEST_NODE = '20.20.0';
const LIKE_A_CONFIG = /^\.?belay([.-]config|rc)?(\.(ya?ml|jsonc?|toml))+(\.txt)?$|^\.belayrc$/i;

/** Runs every check, with no service. A config that cannot be read ends the examination. */
export async function* examine({
  cwd,
  env,
  configFile,
}: Invocation): AsyncGenerator<Finding & { check: string }> {
  yield { check: 'node', ...nodeFinding(process.versions.node) };
  let config;
  try {
    config = await loadConfig({ cwd, env, file: configFile });
  } catch (error) {
    yield { check: 'config', ...failure(error, 'Correct it and run this again: the other checks need it.') };
    return;
  }
  yield { check: 'config', status: 'ok', message: config.file ?? 'no belay.yaml, so the defaults apply' };
  if (!configFile && !env.BELAY_CONFIG)
    for (const finding of await ignoredConfigs([cwd, config.dir], config.file))
      yield { check: 'config', ...finding };
  const home = resolveHome({ cwd, env, configFile });
  yield { check: 'home', ...homeFinding(home) };

  const toolbox = openToolbox(config, { env, ownSecrets: ownSecretsOf(config) });
  try {
    for (const check of CHECKS) {
      try {
        for (const finding of await check.run({ config, home, env, toolbox }))
          yield { check: check.name, ...finding };
      } catch (error) {
        yield { check: check.name, ...failure(error, check.fix) };
      }
    }
  } finally {
    await toolbox.close();
  }
}

/** Files in these folders that are named almost like a config, and so are never found. */
export async function ignoredConfigs(dirs: string[], used: string | null): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const dir of new Set(dirs)) {
    for (const name of await readdir(dir).catch(() => [])) {
      const path = join(dir, name);
      if (!LIKE_A_CONFIG.test(name) || path === used || (await hasSteps(path))) continue;
      const message = `${path} is ignored: Belay reads only the nearest belay.yaml, or else belay.yml.`;
      findings.push({
        status: 'warning',
        message,
        fix: 'Move its settings there, or name it with --config or BELAY_CONFIG.',
      });
    }
  }
  return findings;
}

function homeFinding(home: string): Finding {
  const fault = diskFault(home);
  if (fault) return { status: 'failed', ...fault };
  const freeMb = Math.floor(diskSpace(home).freeBytes / 2 ** 20);
  if (freeMb === 0 || freeMb >= LOW_DISK_MB) return { status: 'ok', message: home };
  const fix = 'Free some space there, or remove old runs with `belay prune`.';
  return { status: 'warning', message: `The disk that holds ${home} has only ${freeMb} MB free.`, fix };
}

export function nodeFinding(version: string): Finding {
  return version.localeCompare(OLDEST_NODE, 'en', { numeric: true }) >= 0
    ? { status: 'ok', message: version }
    : { status: 'failed', message: `Node ${version} is too old.`, fix: `Install ${OLDEST_NODE} or later.` };
}

function failure(error: unknown, fix: string): Finding {
  return { status: 'failed', message: errorMessage(error), fix };
}
