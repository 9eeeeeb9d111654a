import type { ToolInfo, ToolProblem } from '../core/api/listings.js';
import { isObject, type JsonObject } from '../core/json.js';
import type { Surroundings } from '../workspace/command/environment.js';
import { jsonSchemaOf, loadLocalTools } from './custom.js';
import { type ServerConfig, serverOf } from './mcp/schema.js';
import { McpServer } from './mcp/server.js';
import type { Tool } from './tool.js';

/** Every tool that a run may call. Modules are loaded, and servers started, when first needed. */
export interface Toolbox {
  /** Connects to every server first, but does not wait again for one that timed out. */
  list(): Promise<ToolInfo[]>;
  /** Rejects with a `CallFailure` if the tool's server cannot be reached to list it. */
  get(name: string): Promise<Tool | undefined>;
  /** Tries every module and server, and gives those whose tools cannot be used, each with the reason. */
  problems(): Promise<ToolProblem[]>;
  close(): Promise<void>;
}

export interface Known {
  tools: Tool[];
  problems: ToolProblem[];
}

export interface OpenToolbox extends Toolbox {
  /** Connects to these servers, or to all as `list` does. A failure shows in `known`. */
  reach(servers?: string[]): Promise<void>;
  /** What is known so far. It connects to nothing. */
  known(): Promise<Known>;
}

interface ToolSettings {
  /** The folder that servers start in. */
  dir: string;
  mcp: Record<string, ServerConfig>;
  /** The paths of the tool modules. */
  tools: string[];
}

export function openToolbox(config: ToolSettings, surroundings: Surroundings): OpenToolbox {
  const place = { dir: config.dir, surroundings };
  const servers = Object.entries(config.mcp).map(([name, settings]) => new McpServer(name, settings, place));
  let loading: Promise<Known> | undefined;
  const local = (): Promise<Known> => (loading ??= loadLocalTools(config.tools));

  async function reach(names?: string[]): Promise<void> {
    const wanted = servers.filter(({ name }) => names?.includes(name) ?? true);
    const attempts = wanted.map(async (server) => {
      const attempt = server.connect().catch(() => undefined);
      if (names || !server.failure?.timedOut) await attempt;
    });
    await Promise.all(attempts);
  }

  async function known(): Promise<Known> {
    const { tools, problems } = await local();
    const failures = servers.flatMap(({ name, failure }) =>
      failure ? { source: `mcp.${name}`, message: failure.message } : [],
    );
    return {
      tools: [...tools, ...servers.flatMap((server) => server.tools ?? [])],
      problems: [...problems, ...failures],
    };
  }

  return {
    reach,
    known,
    list: async () => (await reach().then(known)).tools.map(infoOf),
    problems: async () => (await reach().then(known)).problems,
    async get(name) {
      const server = servers.find((candidate) => candidate.name === serverOf(name));
      if (server && !server.tools) await server.connect();
      return (server?.tools ?? (await local()).tools).find((tool) => tool.name === name);
    },
    async close() {
      await Promise.all(servers.map((server) => server.close()));
    },
  };
}

const NOISE = ['$schema', 'minLength', 'maxLength', 'propertyNames'];
const infos = new WeakMap<Tool, ToolInfo>();

/** Kept, because each run asks for it at its start. */
export function infoOf(tool: Tool): ToolInfo {
  const { name, description, effect, origin = 'built_in', inputSchema, input, instructions } = tool;
  const info = infos.get(tool) ?? {
    name,
    description,
    effect,
    origin,
    inputSchema:
      inputSchema ?? (origin === 'built_in' ? withoutNoise(jsonSchemaOf(input)) : jsonSchemaOf(input)),
    ...(instructions && { instructions }),
  };
  infos.set(tool, info);
  return info;
}

/** Every request pays for a built-in tool's schema. What no sensible call comes near is still checked, but not shown. */
function withoutNoise(schema: JsonObject): JsonObject {
  const kept = Object.entries(schema).filter(
    ([key, value]) =>
      !NOISE.includes(key) && !(typeof value === 'number' && Math.abs(value) === Number.MAX_SAFE_INTEGER),
  );
  return Object.fromEntries(kept.map(([key, value]) => [key, isObject(value) ? withoutNoise(value) : value]));
}
