import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import type { ToolProblem } from '../core/api/listings.js';
import { fromNative } from '../core/json-text.js';
import { isObject, type Json } from '../core/json.js';
import { suggest } from '../core/plan/nearest.js';
import { effectSchema } from '../core/plan/schema.js';
import { CallFailure } from '../core/run/call.js';
import { waitAtMost } from '../platform/waiting.js';
import { onDisk } from '../workspace/sandbox/paths.js';
import { BUILT_IN_TOOLS } from './built-in.js';
import { DEFINED, type ToolDefinition } from './define.js';
import type { Site, Tool, ToolContext } from './tool.js';

const LOAD_TIMEOUT_MS = 20_000;

const callable = <T>(): z.ZodType<T> =>
  z.custom<T>((value) => typeof value === 'function', 'expected a function');
const fields = {
  name: z
    .string()
    .regex(
      /^(?!.*__)[A-Za-z][\w-]{0,63}$/,
      'expected up to 64 letters, digits, _ and -, from a letter, without __',
    ),
  description: z.string().min(1),
  input: z.custom<z.ZodType>(
    (value) => value instanceof z.ZodType && jsonSchemaOf(value).type === 'object',
    'expected a zod 4 object schema, such as z.object({ text: z.string() }) with the z that belay exports',
  ),
  effect: effectSchema.default('once'),
  run: callable<ToolDefinition['run']>(),
  probe: callable<NonNullable<ToolDefinition['probe']>>().optional(),
};

export function jsonSchemaOf(input: z.ZodType): Record<string, Json> {
  const schema = z.toJSONSchema(input, { io: 'input', unrepresentable: 'any' });
  return z.record(z.string(), z.json()).parse(JSON.parse(JSON.stringify(schema)));
}

/** The built-in tools and those of the modules. A faulty module or tool is left out, with the reason. */
export async function loadLocalTools(modules: string[]): Promise<{ tools: Tool[]; problems: ToolProblem[] }> {
  const tools = [...BUILT_IN_TOOLS];
  const owners = new Map(tools.map(({ name }) => [name, 'a built-in tool']));
  const problems: ToolProblem[] = [];
  for (const source of new Set(modules)) {
    const report = (why: string): void =>
      void problems.push({ source, message: `The tool module ${source} ${why}` });
    const exported = await definitionsIn(source);
    if (typeof exported === 'string') report(exported);
    else {
      for (const tool of exported.map(toolOf)) {
        const owner = typeof tool === 'string' ? undefined : owners.get(tool.name);
        if (typeof tool === 'string') report(tool);
        else if (owner) report(`defines "${tool.name}", which is already the name of ${owner}. Rename it.`);
        else {
          owners.set(tool.name, `a tool in ${source}`);
          tools.push(tool);
        }
      }
    }
  }
  return { tools, problems };
}

/** The tools that a module exports, alone or in a list or an object, or else what is wrong with it. */
async function definitionsIn(file: string): Promise<Record<string, unknown>[] | string> {
  if (!existsSync(file)) return 'does not exist. Its path is relative to the config file.';
  const isDefined = (value: unknown): value is Record<string, unknown> => isObject(value) && DEFINED in value;
  const inside = (value: unknown): unknown[] =>
    typeof value === 'object' && value !== null && !isDefined(value) ? Object.values(value) : [value];
  try {
    const loaded = await waitAtMost<unknown>(LOAD_TIMEOUT_MS, import(pathToFileURL(file).href));
    if (loaded === undefined) throw new Error('it was still loading after 20s');
    const found = [...new Set(inside(loaded).flatMap(inside).filter(isDefined))];
    return found.length > 0 ? found : 'exports no tool. Export what defineTool returns.';
  } catch (error) {
    const hint = String(error).includes("package 'belay'") ? '. Install belay in that project.' : '';
    return `cannot be loaded: ${String(error)}${hint}`;
  }
}

function toolOf(definition: Record<string, unknown>): Tool | string {
  const { data, error } = z.object(fields).safeParse(definition);
  const known = Object.keys(fields);
  const faults = [
    ...(error?.issues ?? []).map(({ path, message }) => `${path.join('.')}: ${message}`),
    ...Object.keys(definition)
      .filter((key) => !known.includes(key))
      .map((key) => `unknown field "${key}"${suggest(key, known)}`),
  ];
  if (!data || faults.length > 0)
    return `has a faulty tool "${String(definition.name)}": ${faults.join('; ')}`;
  const { run, probe, ...rest } = data;
  const bare = ({ idempotencyKey, signal, workspace, copy }: ToolContext & Site): ToolContext => ({
    idempotencyKey,
    signal,
    workspace: onDisk(workspace, copy),
  });
  return {
    ...rest,
    origin: 'custom',
    run: async (input, context) => asJson(data.name, await run(input, bare(context))),
    probe:
      probe &&
      (async (input, context) => {
        try {
          return z.boolean().parse(await probe(input, bare(context)));
        } catch {
          return undefined;
        }
      }),
  };
}

function asJson(name: string, value: unknown): Json {
  try {
    return fromNative(value);
  } catch (error) {
    throw new CallFailure('tool_failed', `${name} ran, but returned what JSON cannot hold: ${String(error)}`);
  }
}
