import { Argument, type Command } from 'commander';
import type { Endpoint } from '../../worker/outside/profiles.js';
import type { Context } from '../context.js';
import { usageError } from '../failure.js';
import { examples } from '../options.js';
import { note, print, printJson } from '../output.js';
import { shellQuote } from '../text.js';

const AGENTS = ['opencode', 'codex', 'claude', 'openai'] as const;
const CODEX_NAMES = "'gpt-*-mini': efficient, 'gpt-*': handoff";

/** `file` is null for lines of a shell. No key is ever printed: the settings name its variable. */
interface Settings {
  file: string | null;
  text: string;
}

export function connectCommand(belay: Command, context: Context): void {
  belay
    .command('connect')
    .description("print the settings that point a coding agent at Belay's gateway")
    .addArgument(new Argument('<agent>', "openai is for any that reads OpenAI's variables").choices(AGENTS))
    .option('--token <name>', "the config's token that it is to use (default: the only runner's)")
    .addHelpText('after', examples('belay connect codex', 'eval "$(belay connect claude --token laptop)"'))
    .action(async (agent: (typeof AGENTS)[number], { token }: { token?: string }) => {
      const { url, isServed } = await findGateway(context);
      const keyName = await keyNameOf(context, token);
      const endpoint = { url: `${url}/gateway/v1`, keyName: keyName ?? 'BELAY_AGENT_KEY' };
      const settings = await settingsOf(agent, endpoint);
      if (context.json) return printJson({ agent, ...endpoint, ...settings });
      note(settings.file === null ? 'Run this where you start it:' : `Merge this into ${settings.file}:`);
      print(settings.text);
      if (keyName === undefined) {
        const entry = `agent: { tokenEnv: ${endpoint.keyName}, role: runner, usdPerDay: 20 }`;
        note(
          `It needs a token. Name one with --token, or add this under "tokens" in belay.yaml:\n  ${entry}`,
        );
      }
      if (agent === 'codex')
        note(
          `Codex uses OpenAI's model names, so belay.yaml needs:\n  gateway: { models: { ${CODEX_NAMES} } }`,
        );
      note(`${endpoint.keyName} must hold the same secret for the agent and for the service.`);
      if (!isServed) note(`The gateway needs a service that stays: ${context.hint('serve')}`, 'yellow');
    });
}

/** It starts no service, since one in the background would exit when idle. */
async function findGateway({ place }: Context): Promise<{ url: string; isServed: boolean }> {
  if (place.env.BELAY_URL) return { url: place.env.BELAY_URL.replace(/\/$/, ''), isServed: true };
  const { liveService, resolveHome } = await import('../../service/home/home.js');
  const live = liveService(resolveHome(place));
  if (live && !live.background) return { url: live.url, isServed: true };
  const { readSettings } = await import('../../service/config/settings.js');
  return { url: `http://127.0.0.1:${readSettings(place.env).ports[0]}`, isServed: false };
}

async function keyNameOf({ place }: Context, name: string | undefined): Promise<string | undefined> {
  const { loadConfig } = await import('../../service/config/config.js');
  const tokens = Object.entries((await loadConfig({ ...place, file: place.configFile })).tokens);
  const chosen = tokens.filter(([each, { role }]) =>
    name ? each === name : [role].flat().join() === 'runner',
  );
  if (name && chosen.length === 0)
    throw usageError(`There is no token "${name}" under "tokens" in belay.yaml.`);
  return chosen.length === 1 ? (chosen[0]?.[1].tokenEnv ?? 'BELAY_AGENT_KEY') : undefined;
}

async function settingsOf(agent: (typeof AGENTS)[number], endpoint: Endpoint): Promise<Settings> {
  const { claudeModels, codexSettings, opencodeSettings } = await import('../../worker/outside/profiles.js');
  const exports = (keyVariable: string, values: Record<string, string>): Settings => ({
    file: null,
    text: [
      ...Object.entries(values).map(([name, value]) => `export ${name}=${shellQuote(value)}`),
      `export ${keyVariable}="$${endpoint.keyName}"`,
    ].join('\n'),
  });
  switch (agent) {
    case 'opencode':
      return {
        file: '~/.config/opencode/opencode.json',
        text: JSON.stringify(opencodeSettings(endpoint), null, 2),
      };
    case 'codex':
      return { file: '~/.codex/config.toml', text: codexSettings(endpoint) };
    case 'claude':
      return exports('ANTHROPIC_AUTH_TOKEN', {
        ANTHROPIC_BASE_URL: endpoint.url.replace(/\/v1$/, ''),
        ...claudeModels(),
      });
    case 'openai':
      return exports('OPENAI_API_KEY', { OPENAI_BASE_URL: endpoint.url, OPENAI_MODEL: 'belay/handoff' });
  }
}
