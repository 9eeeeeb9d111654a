import { statSync } from 'node:fs';
import which from 'which';
import { makeKeyring } from '../../api/access/keyring.js';
import { flowFiles, loadFlow } from '../../platform/documents/flow.js';
import { describeStore } from '../../platform/store/open.js';
import { readSettings } from '../../service/config/settings.js';
import { configWarnings } from '../../service/config/warnings.js';
import { planRules, rulesOf } from '../../service/wiring/plan-rules.js';
import { checkTriggers } from '../../service/wiring/registry.js';
import { adviceIfMissing, programOf } from '../../worker/outside/profiles.js';
import { NO_SANDBOX } from '../../workspace/sandbox/explain.js';
import { checkSandbox } from '../../workspace/sandbox/index.js';
import { problemLine } from '../failure.js';
import { plural } from '../text.js';
import type { Check, Finding } from './finding.js';
import { modelsCheck } from './models.js';
import { snapshotsCheck } from './snapshots.js';
import { temporalCheck, upgradeCheck } from './temporal.js';

const settingsCheck: Check = {
  name: 'settings',
  fix: 'Correct that variable or token, and run this again.',
  run({ config, env }) {
    readSettings(env);
    const absent = config.workspaces.filter(
      (dir) => !statSync(dir, { throwIfNoEntry: false })?.isDirectory(),
    );
    const { warnings } = makeKeyring(env.BELAY_TOKEN || undefined, config.tokens, env);
    const findings = [
      ...absent.map((dir) =>
        failed(`The workspace ${dir} is not a folder.`, 'Make it, or take it out of "workspaces".'),
      ),
      ...warnings.map((warning): Finding => ({ status: 'warning', ...warning })),
    ];
    const tokens = plural(Object.keys(config.tokens).length, 'named token');
    return orWell(findings, `${plural(config.workspaces.length, 'workspace')}, ${tokens}`);
  },
};

const storeCheck: Check = {
  name: 'store',
  fix: 'Set BELAY_STORE_URL to a running PostgreSQL database, or unset it to keep files in the home.',
  run: async ({ env }) => (env.BELAY_STORE_URL ? [{ status: 'ok', message: await describeStore(env) }] : []),
};

const sandboxCheck: Check = {
  name: 'sandbox',
  fix: 'Check that the folders on the PATH can be read.',
  async run(context) {
    const found = await checkSandbox(context);
    if (found.works) return [{ status: 'ok', message: `${found.program} works` }];
    return [{ status: 'warning', message: `${NO_SANDBOX}: ${found.why}.`, fix: found.fix }];
  },
};

const toolsCheck: Check = {
  name: 'tools',
  fix: 'Check the tool modules and MCP servers that the config names.',
  async run({ toolbox }) {
    const tools = await toolbox.list();
    const findings = (await toolbox.problems()).map(({ source, message }) =>
      failed(`${source}: ${message}`, 'Correct that module or server, or take it out of the config.'),
    );
    return orWell(findings, `${plural(tools.length, 'tool')}; every module and MCP server loads`);
  },
};

/** It follows `toolsCheck`, which has asked the MCP servers for their tools. */
const spellingCheck: Check = {
  name: 'config',
  fix: 'Correct it, and run this again.',
  async run({ config, toolbox }) {
    return configWarnings(config, (await toolbox.known()).tools).map((warning) => ({
      status: 'warning',
      message: problemLine(warning),
      fix: this.fix,
    }));
  },
};

const agentsCheck: Check = {
  name: 'agents',
  fix: 'Correct "agents" in the config.',
  async run({ config, env }) {
    const names = Object.keys(config.agents);
    const findings: Finding[] = [];
    for (const name of names) {
      const program = programOf(config.agents, name);
      if (!program || (await which(program.command, { path: env.PATH, nothrow: true }))) continue;
      findings.push(
        failed(`${name}: ${program.command} is not on the PATH.`, adviceIfMissing(name, program)),
      );
    }
    return names.length > 0 ? orWell(findings, names.join(', ')) : [];
  },
};

const flowsCheck: Check = {
  name: 'flows',
  fix: 'Point "flows" in the config at a folder that can be read.',
  async run({ config, toolbox }) {
    const files = [...(await flowFiles(config.flows)).values()];
    const rules = planRules(await toolbox.known(), Object.keys(config.mcp), config.tokens);
    const { whyDenied } = rulesOf(config);
    const findings: Finding[] = [];
    for (const file of files) {
      const { errors, warnings } = await loadFlow(file, { ...rules, whyDenied, flows: config.flows });
      const [first] = [...errors, ...warnings];
      if (!first) continue;
      const status = errors.length > 0 ? 'failed' : 'warning';
      findings.push({
        status,
        message: problemLine(first, file),
        fix: '`belay validate` lists all its problems.',
      });
    }
    return orWell(findings, `${plural(files.length, 'flow')} in ${config.flows}`);
  },
};

const triggersCheck: Check = {
  name: 'triggers',
  fix: 'Correct the trigger, and run this again.',
  async run({ config, env }) {
    const count = Object.keys(config.triggers).length;
    if (count === 0) return [];
    const { errors, secrets } = await checkTriggers(config, env);
    const findings = [...errors, ...secrets].map((problem) =>
      failed(
        problemLine(problem, config.file ?? undefined),
        '`belay serve` does not start until this is mended.',
      ),
    );
    return orWell(findings, plural(count, 'trigger'));
  },
};

/** The checks that need a config, in the order in which they are shown. */
export const CHECKS: Check[] = [
  settingsCheck,
  temporalCheck,
  upgradeCheck,
  storeCheck,
  sandboxCheck,
  snapshotsCheck,
  modelsCheck,
  toolsCheck,
  spellingCheck,
  agentsCheck,
  flowsCheck,
  triggersCheck,
];

function failed(message: string, fix: string): Finding {
  return { status: 'failed', message, fix };
}

function orWell(findings: Finding[], message: string): Finding[] {
  return findings.length > 0 ? findings : [{ status: 'ok', message }];
}
