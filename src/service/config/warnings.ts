import { formatPath } from '../../core/plan/path.js';
import type { Problem } from '../../core/plan/schema.js';
import { ruleFault } from '../../tools/permissions/misspelled.js';
import type { Tool } from '../../tools/tool.js';
import type { Config } from './config.js';

/** What is valid in the config and surely wrong, given the tools that are known so far. */
export function configWarnings(config: Config, tools: readonly Tool[]): Problem[] {
  const { file, source, mcp, agents } = config;
  if (file === null || !source) return [];
  const known = { tools, servers: Object.keys(mcp) };
  const rules = (['deny', 'ask', 'allow'] as const).flatMap((list) =>
    (source.permissions?.[list] ?? []).flatMap((text, index) => {
      const fault = ruleFault(list, text, known);
      const path = formatPath(['permissions', list, index]);
      return fault ? { code: 'void_rule', path, message: `the ${list} rule "${text}" ${fault}` } : [];
    }),
  );
  const tildes = Object.entries({ mcp, agents }).flatMap(([key, programs]) =>
    Object.entries<{ env?: Record<string, string> }>(programs).flatMap(([name, { env = {} }]) =>
      Object.keys(env)
        .filter((variable) => env[variable]?.startsWith('~/'))
        .map((variable) => ({
          code: 'unexpanded_variable',
          path: formatPath([key, name, 'env', variable]),
          message: `no shell expands the ~ in ${name}'s ${variable}; write the path out`,
        })),
    ),
  );
  return [...source.locate([...rules, ...tildes]), ...source.warnings].map((one) => ({ ...one, file }));
}
