import { hasRole } from '../../api/access/roles.js';
import { OWN_TOKEN_NAME, type Tokens } from '../../api/access/tokens.js';
import type { StepRules } from '../../core/plan/step-checks.js';
import { BUILT_IN_TOOLS } from '../../tools/built-in.js';
import { loadLocalTools } from '../../tools/custom.js';
import { serverOf } from '../../tools/mcp/schema.js';
import { privateUrlFault } from '../../tools/permissions/private-url.js';
import { commandProblem } from '../../tools/shell/bind.js';
import type { Known } from '../../tools/toolbox.js';
import { agentNames } from '../../worker/outside/profiles.js';
import type { Config } from '../config/config.js';

/** What a plan is checked against. The names of an MCP server that nobody has tried yet are let through. */
export function planRules({ tools, problems }: Known, servers: string[] = [], tokens?: Tokens): StepRules {
  const failureOf = (server: string): string | undefined =>
    problems.find(({ source }) => source === `mcp.${server}`)?.message;
  const listed = new Set(tools.map(({ name }) => serverOf(name)));
  const untried = servers.filter((server) => !listed.has(server) && failureOf(server) === undefined);
  const ofModules = problems.filter(({ source }) => !source.startsWith('mcp.')).map(({ message }) => message);
  return {
    tools: new Map(tools.map((tool) => [tool.name, tool])),
    openTools: (name) => untried.includes(serverOf(name)),
    whyMissing: (name) => (serverOf(name) ? failureOf(serverOf(name)) : ofModules.join(' ')),
    checkCommand: commandProblem,
    tokens: tokens && approversAmong(tokens),
  };
}

function approversAmong(tokens: Tokens): StepRules['tokens'] {
  const callers = Object.entries(tokens).map(([name, { role }]) => ({ name, roles: [role].flat() }));
  return new Map([
    [OWN_TOKEN_NAME, { mayApprove: true }],
    ...callers.map((caller) => [caller.name, { mayApprove: hasRole(caller, 'approver') }] as const),
  ]);
}

/** The models, the outside agents and the private addresses that a step may name. */
export function rulesOf(config: Config): Pick<StepRules, 'models' | 'agents' | 'whyDenied'> {
  return {
    models: modelsIn(config),
    agents: agentNames(config.agents),
    whyDenied: (url) => privateUrlFault(config.permissions, url),
  };
}

/** Undefined where the config leaves the tiers to a worker's keys. */
function modelsIn({ models, catalog }: Config): StepRules['models'] {
  if (models.capable.length === 0) return undefined;
  return [...new Set([...models.capable, ...models.efficient, ...Object.keys(catalog)])];
}

/** The rules with the built-in tools alone. */
export function localPlanRules(): StepRules {
  return planRules({ tools: BUILT_IN_TOOLS, problems: [] });
}

/** The rules where no service is running: modules are loaded, but no server is started. */
export async function configuredPlanRules(config: Config): Promise<StepRules> {
  const { tools, mcp, tokens } = config;
  return { ...planRules(await loadLocalTools(tools), Object.keys(mcp), tokens), ...rulesOf(config) };
}
