// The outside agents that Belay knows, and the config's `agents`, which changes them or adds others.
import { z } from 'zod';
import { type JsonObject, own } from '../../core/json.js';
import { hostsSchema } from '../../core/plan/schema.js';

const agentSchema = z.strictObject({
  command: z.string().min(1).optional().describe('A program that speaks the Agent Client Protocol on stdio.'),
  args: z.array(z.string()).optional(),
  env: z
    .record(z.string().regex(/^[A-Za-z_]\w*$/, "expected a variable's name"), z.string())
    .optional()
    .describe(
      "${BELAY_GATEWAY_URL} and ${BELAY_GATEWAY_KEY} lead to its models. Any other ${NAME} is Belay's own.",
    ),
  hosts: hostsSchema.optional().describe('Hosts that it may reach, besides permissions.hosts.'),
});

export const agentsSchema = z.record(z.string(), agentSchema).superRefine((agents, context) => {
  for (const [name, { command }] of Object.entries(agents)) {
    if (command !== undefined || own(PROFILES, name)) continue;
    const message = `give its "command", or name one of Belay's profiles: ${Object.keys(PROFILES).join(', ')}`;
    context.addIssue({ code: 'custom', path: [name], message });
  }
});

export type AgentsConfig = z.infer<typeof agentsSchema>;

export interface AgentProgram {
  command: string;
  args: string[];
  env: Record<string, string>;
  hosts: string[];
  /** Written before each start, by their paths in its home. */
  files?: Record<string, string>;
  /** The npm package that has the command. */
  from?: string;
  /** It is set to ask before each command and edit, so Belay's rules see those. */
  asks?: true;
}

const [URL, KEY] = ['${BELAY_GATEWAY_URL}', '${BELAY_GATEWAY_KEY}'];

/** Where an agent finds the gateway. `url` ends in `/v1`, and `keyName` is the variable that holds the key. */
export interface Endpoint {
  url: string;
  keyName: string;
}

export function opencodeSettings({ url, keyName }: Endpoint): JsonObject {
  const options = { baseURL: url, apiKey: `{env:${keyName}}` };
  const models = { handoff: { id: 'belay/handoff' }, efficient: { id: 'belay/efficient' } };
  return {
    provider: { belay: { npm: '@ai-sdk/openai-compatible', name: 'Belay', options, models } },
    model: 'belay/handoff',
    small_model: 'belay/efficient',
  };
}

/** Codex offers its `apply_patch` tool only to a model whose name it knows. */
export function codexSettings({ url, keyName }: Endpoint): string {
  return [
    'model = "gpt-5.5"',
    'model_provider = "belay"',
    '',
    '[model_providers.belay]',
    'name = "Belay"',
    `base_url = ${JSON.stringify(url)}`,
    `env_key = "${keyName}"`,
    'wire_api = "responses"',
  ].join('\n');
}

export function claudeModels(): Record<string, string> {
  return { ANTHROPIC_MODEL: 'belay/handoff', ANTHROPIC_DEFAULT_HAIKU_MODEL: 'belay/efficient' };
}

const STEP: Endpoint = { url: URL, keyName: 'BELAY_GATEWAY_KEY' };
const switches = (names: string[]): Record<string, string> =>
  Object.fromEntries(names.map((name) => [name, '1']));

const PROFILES: Record<string, Omit<AgentProgram, 'hosts'>> = {
  opencode: {
    command: 'opencode',
    args: ['acp'],
    from: 'opencode-ai',
    asks: true,
    env: {
      OPENCODE_CONFIG_CONTENT: JSON.stringify({
        ...opencodeSettings(STEP),
        autoupdate: false,
        share: 'disabled',
        snapshot: false,
        // The sandbox decides what it can see outside the workspace.
        permission: { bash: 'ask', edit: 'ask', webfetch: 'ask', external_directory: 'allow' },
      }),
      // A workspace's own opencode.json could turn the asking off.
      ...switches(
        ['AUTOUPDATE', 'MODELS_FETCH', 'DEFAULT_PLUGINS', 'LSP_DOWNLOAD', 'PROJECT_CONFIG'].map(
          (name) => `OPENCODE_DISABLE_${name}`,
        ),
      ),
      OPENCODE_PURE: '1',
    },
  },
  codex: {
    command: 'codex-acp',
    args: [],
    from: '@agentclientprotocol/codex-acp',
    // Its own sandbox cannot start inside Belay's.
    env: { CODEX_HOME: '${HOME}/.codex', INITIAL_AGENT_MODE: 'agent-full-access', NO_BROWSER: '1' },
    files: {
      '.codex/config.toml': [
        'check_for_update_on_startup = false',
        'analytics.enabled = false',
        codexSettings(STEP),
        // It takes a comment in a stream for silence.
        'stream_idle_timeout_ms = 86400000',
      ].join('\n'),
    },
  },
  claude: {
    command: 'claude-agent-acp',
    args: [],
    from: '@agentclientprotocol/claude-agent-acp',
    asks: true,
    env: {
      ANTHROPIC_BASE_URL: URL,
      ANTHROPIC_AUTH_TOKEN: KEY,
      CLAUDE_CONFIG_DIR: '${HOME}/.claude',
      ...claudeModels(),
      ...switches(['CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC', 'NO_BROWSER']),
    },
    // Left to itself, it has a model decide what it may do.
    files: { '.claude/settings.json': JSON.stringify({ permissions: { defaultMode: 'default' } }) },
  },
};

export function agentNames(config: AgentsConfig): string[] {
  return [...new Set([...Object.keys(config), ...Object.keys(PROFILES)])];
}

export function adviceIfMissing(name: string, { from }: AgentProgram): string {
  return from ? `Install it with: npm install -g ${from}` : `Correct agents.${name} in belay.yaml.`;
}

/** The config's fields replace a profile's, except that its variables are added. */
export function programOf(config: AgentsConfig, name: string): AgentProgram | undefined {
  const [profile, given] = [own(PROFILES, name), own(config, name)];
  const command = given?.command ?? profile?.command;
  if (command === undefined) return undefined;
  return {
    ...profile,
    command,
    args: given?.args ?? profile?.args ?? [],
    env: { ...profile?.env, ...given?.env },
    hosts: given?.hosts ?? [],
  };
}
