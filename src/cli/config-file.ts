// Checks a config file and the flows that it registers, with no service.
import { existsSync } from 'node:fs';
import { basename, relative, resolve } from 'node:path';
import { RequestError } from '../core/api/request-error.js';
import { isObject } from '../core/json.js';
import type { Problem } from '../core/plan/schema.js';
import { readDocument } from '../platform/documents/document.js';
import { flowFiles } from '../platform/documents/flow.js';
import { type Config, loadConfig } from '../service/config/config.js';
import { configWarnings } from '../service/config/warnings.js';
import { checkTriggers } from '../service/wiring/registry.js';
import { loadLocalTools } from '../tools/custom.js';
import type { Context } from './context.js';

interface ConfigCheck {
  errors: Problem[];
  warnings: Problem[];
  /** The files of its flows, named from the current folder. None if the config cannot be read. */
  flows: string[];
}

/** The file that `--config` or BELAY_CONFIG names, or one called `belay` that has no steps. */
export async function isConfigFile(
  file: string,
  { cwd, env, configFile }: Context['place'],
): Promise<boolean> {
  const named = configFile || env.BELAY_CONFIG;
  if (named && resolve(cwd, named) === resolve(cwd, file)) return true;
  return /^belay\.(ya?ml|json|toml)$/i.test(basename(file)) && !(await hasSteps(resolve(cwd, file)));
}

export async function hasSteps(path: string): Promise<boolean> {
  const document = await readDocument(path).catch(() => undefined);
  return isObject(document?.value) && 'steps' in document.value;
}

export async function checkConfigFile(file: string, { cwd, env }: Context['place']): Promise<ConfigCheck> {
  let config: Config;
  try {
    config = await loadConfig({ cwd, env, file });
  } catch (error) {
    if (!(error instanceof RequestError) || error.errors.length === 0) throw error;
    return { errors: error.errors, warnings: [], flows: [] };
  }
  const problem = (path: string, message: string): Problem => ({ code: 'invalid_value', path, message });
  const { tools, problems } = await loadLocalTools(config.tools);
  const errors = problems.map(({ source, message }) =>
    problem(`tools[${config.tools.indexOf(source)}]`, message),
  );
  const flows = await flowFiles(config.flows).catch((error: Error) => {
    errors.push(problem('flows', error.message));
    return new Map<string, string>();
  });

  // An empty file is a config too, and is no document.
  const document = await readDocument(resolve(cwd, file)).catch(() => undefined);
  const folders = config.workspaces.map((dir, index): [string, string] => [`workspaces[${index}]`, dir]);
  if (isObject(document?.value) && 'flows' in document.value) folders.push(['flows', config.flows]);
  // Only warnings, since the config may be meant for another machine.
  const warnings = folders.flatMap(([path, dir]) =>
    existsSync(dir) ? [] : [problem(path, `there is no folder ${dir}`)],
  );
  if (!errors.some(({ path }) => path === 'flows')) {
    const triggers = await checkTriggers(config, env);
    errors.push(...triggers.errors);
    warnings.push(...triggers.secrets);
  }
  return {
    errors: document?.locate(errors) ?? errors,
    warnings: [
      ...(document?.locate(warnings) ?? warnings),
      ...configWarnings(config, tools).map((warning) => ({ ...warning, file })),
    ],
    flows: [...flows.values()].map((path) => relative(cwd, path)),
  };
}
