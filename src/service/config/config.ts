import { homedir } from 'node:os';
import { dirname, resolve } from 'node:path';
import type { Tokens } from '../../api/access/tokens.js';
import { checkAsWritten } from '../../api/triggers/check.js';
import type { TriggerConfig } from '../../api/triggers/schema.js';
import { RequestError } from '../../core/api/request-error.js';
import { startRequestSchema } from '../../core/api/requests.js';
import { rounded } from '../../core/exact-number.js';
import { parseLoosely } from '../../core/plan/loose.js';
import type { Entry } from '../../core/plan/normalise.js';
import { valueAt } from '../../core/plan/path.js';
import type { ApplyMode, Budget } from '../../core/plan/schema.js';
import type { HandoffSettings } from '../../models/contract.js';
import type { Choice } from '../../models/gateway/model-names.js';
import { DEFAULT_HANDOFF } from '../../models/handoff.js';
import { checkProviders } from '../../models/schema.js';
import { type Document, readDocument, refusal } from '../../platform/documents/document.js';
import type { ServerConfig } from '../../tools/mcp/schema.js';
import { meantRules } from '../../tools/permissions/misspelled.js';
import { type Permissions, permissionsOf } from '../../tools/permissions/schema.js';
import type { AgentsConfig } from '../../worker/outside/profiles.js';
import type { WebhookConfig } from '../../worker/webhooks/schema.js';
import { type ConfigSource, findConfig } from './path.js';
import { type CatalogEntry, type ConfigFile, configSchema, type ProviderConfig } from './schema.js';

/** The settings with their defaults filled in. Every path is absolute. */
export interface Config {
  file: string | null;
  /** The config file's folder, else the current one. */
  dir: string;
  providers: Record<string, ProviderConfig>;
  models: { capable: string[]; efficient: string[] };
  catalog: Record<string, CatalogEntry>;
  handoff: HandoffSettings;
  gateway: { models: Record<string, Choice> };
  /** Absent: the usual files. */
  instructions?: string[];
  budget: Budget;
  permissions: Permissions;
  /** For goals only, like `apply`. */
  isolate: boolean;
  apply: ApplyMode;
  tokens: Tokens;
  webhooks: WebhookConfig[];
  triggers: Record<string, TriggerConfig>;
  agents: AgentsConfig;
  mcp: Record<string, ServerConfig>;
  /** The tool modules. */
  tools: string[];
  flows: string;
  workspaces: string[];
  temporal: { cli?: string };
  /** What `configWarnings` needs of the file as it was written. */
  source?: Pick<Document, 'locate' | 'warnings'> & Pick<ConfigFile, 'permissions'>;
}

/** Having no config file, or an empty one, is fine. A faulty one is a RequestError that lists every problem. */
export async function loadConfig(source: ConfigSource): Promise<Config> {
  const file = findConfig(source);
  const dir = file === null ? resolve(source.cwd) : dirname(file);
  const document = file === null ? undefined : await readUnlessEmpty(file);
  const settings = file !== null && document ? settingsIn(file, document) : {};
  const expand = (path: string): string => path.replace(/^~(?=\/|$)/, () => source.env.HOME ?? homedir());
  const absolute = (path: string): string => resolve(dir, expand(path));
  for (const program of [...Object.values(settings.agents ?? {}), ...Object.values(settings.mcp ?? {})])
    program.command &&= expand(program.command);
  for (const server of Object.values(settings.mcp ?? {})) server.cwd &&= expand(server.cwd);
  const permissions = permissionsOf(settings.permissions);
  // A guard also keeps its written form, so reading it as it was meant can only tighten.
  const guards = (rules: string[]): string[] => [
    ...new Set(rules.flatMap((rule) => [...meantRules(rule, Boolean(settings.tools?.length)), rule])),
  ];
  const { capable = [], efficient = [] } = settings.models ?? {};
  const cli = settings.temporal?.cli;
  return {
    file,
    dir,
    providers: settings.providers ?? {},
    models: {
      capable: capable.length > 0 ? capable : efficient,
      efficient: efficient.length > 0 ? efficient : capable,
    },
    catalog: settings.catalog ?? {},
    handoff: { ...DEFAULT_HANDOFF, ...settings.handoff },
    gateway: { models: settings.gateway?.models ?? {} },
    budget: settings.budget ?? {},
    permissions: { ...permissions, ask: guards(permissions.ask), deny: guards(permissions.deny) },
    instructions: settings.instructions,
    isolate: settings.isolate ?? false,
    apply: settings.apply ?? 'ask',
    tokens: settings.tokens ?? {},
    webhooks: settings.webhooks ?? [],
    triggers: settings.triggers ?? {},
    agents: settings.agents ?? {},
    mcp: settings.mcp ?? {},
    tools: (settings.tools ?? []).map(absolute),
    flows: absolute(settings.flows ?? 'flows'),
    workspaces: (settings.workspaces ?? ['.']).map(absolute),
    temporal: cli === undefined ? {} : { cli: absolute(cli) },
    source: document && { locate: document.locate, warnings: document.warnings, permissions },
  };
}

function readUnlessEmpty(file: string): Promise<Document | undefined> {
  return readDocument(file).catch((error: unknown) => {
    if (error instanceof RequestError && error.errors[0]?.code === 'empty_file') return undefined;
    throw error;
  });
}

function settingsIn(file: string, document: Document): ConfigFile {
  const respell = (entry: Entry): Entry[] => (entry.key === '$schema' ? [] : [entry]);
  const { value, errors } = parseLoosely(configSchema.superRefine(checkProviders), rounded(document.value), {
    written: document.written,
    respell,
  });
  if (!value) throw refusal(file, document.locate(errors));
  const triggers = Object.entries(value.triggers ?? {});
  const mistakes = triggers.flatMap(([name, trigger]) => [...checkAsWritten(name, trigger)]);
  if (mistakes.length > 0) throw refusal(file, document.locate(mistakes));
  for (const [name, trigger] of triggers) {
    // An input is the user's own value, in which 1.10 is not 1.1.
    const exact = valueAt(document.value, ['triggers', name, 'inputs']);
    trigger.inputs &&= startRequestSchema.shape.inputs.safeParse(exact).data ?? trigger.inputs;
  }
  return value;
}
