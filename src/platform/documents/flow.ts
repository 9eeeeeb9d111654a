import { readdir, realpath } from 'node:fs/promises';
import { basename, dirname, join, parse, resolve, sep } from 'node:path';
import { RequestError } from '../../core/api/request-error.js';
import { LIMITS } from '../../core/limits.js';
import type { Validation } from '../../core/plan/checked.js';
import { suggest } from '../../core/plan/nearest.js';
import type { Problem } from '../../core/plan/schema.js';
import { type FlowCall, type ValidateOptions, validatePlan } from '../../core/plan/validate.js';
import { type Document, readDocument } from './document.js';

const EXTENSIONS = ['.yaml', '.yml', '.json', '.toml'];

export interface FlowOptions extends ValidateOptions {
  /** The folder of the registered flows. Without it, a call of one is left for a service to check. */
  flows?: string;
  /** Sees the text of each file before it is parsed. */
  onText?: (text: string) => void;
}

/** Reads and validates a flow file. Whatever is wrong with it comes back in `errors` or `warnings`, with line and column. */
export function loadFlow(path: string, options: FlowOptions): Promise<Validation> {
  return new FlowReader(options).read(path, []);
}

/** Validates a plan that came with a request. It has no folder, so a `file` that it calls is among the registered flows' files. */
export function loadPlan(raw: unknown, options: FlowOptions & { flows: string }): Promise<Validation> {
  return new FlowReader(options).check(raw, undefined, []);
}

/** The path of a registered flow, or why there is none. */
export async function findFlow(dir: string, name: string): Promise<{ path: string } | string> {
  const files = await flowFiles(dir);
  const path = files.get(name);
  const hint = files.size === 0 ? `; there are no flow files in ${dir}` : suggest(name, [...files.keys()]);
  return path === undefined ? `there is no flow "${name}"${hint}` : { path };
}

/** Reads a flow and all that it calls, each file once. `callers` are the real paths of the flows that lead to one. */
class FlowReader {
  private readonly called = new Map<string, Validation>();

  constructor(private readonly options: FlowOptions) {}

  async read(path: string, callers: string[]): Promise<Validation> {
    const place = (problems: Problem[], locate: Document['locate']): Problem[] => [
      ...locate(problems.filter(({ file }) => file === undefined)).map((problem) =>
        callers.length > 0 ? { ...problem, file: path } : problem,
      ),
      ...problems.filter(({ file }) => file !== undefined),
    ];
    try {
      const { value, locate, written, warnings: misread } = await readDocument(path, this.options.onText);
      const result = await this.check(value, written, [...callers, await realpath(path)]);
      const warnings = result.checked ? [...misread, ...result.warnings] : [];
      return { ...result, errors: place(result.errors, locate), warnings: place(warnings, locate) };
    } catch (error) {
      if (error instanceof RequestError) return { errors: place(error.errors, (same) => same), warnings: [] };
      throw error;
    }
  }

  /** The first pass learns which flows it calls. */
  async check(
    raw: unknown,
    written: Document['written'] | undefined,
    callers: string[],
  ): Promise<Validation> {
    const keyOf = ({ by, name }: FlowCall): string => `${by} ${name}`;
    const calls = new Map<string, FlowCall>();
    const first = validatePlan(raw, {
      ...this.options,
      written,
      called: (call) => void calls.set(keyOf(call), call),
    });
    if (calls.size === 0) return first;
    const found = new Map<string, Validation | string | undefined>();
    for (const [key, call] of calls) found.set(key, await this.follow(call, callers));
    return validatePlan(raw, { ...this.options, written, called: (call) => found.get(keyOf(call)) });
  }

  private async follow(call: FlowCall, callers: string[]): Promise<Validation | string | undefined> {
    const found = await this.find(call, callers.at(-1));
    if (typeof found !== 'object') return found;
    const real = await realpath(found.path).catch(() => undefined);
    if (real === undefined) return `there is no file ${found.path}`;
    if (callers.includes(real)) {
      const circle = [...callers.slice(callers.indexOf(real)), real].map((path) => basename(path));
      return `a flow cannot call itself: ${circle.join(' -> ')}; repeat steps with "until"`;
    }
    if (callers.length > LIMITS.groupDepth)
      return `groups and called flows nest at most ${LIMITS.groupDepth} deep`;
    const read = this.called.get(real) ?? (await this.read(found.path, callers.length > 0 ? callers : ['']));
    this.called.set(real, read);
    return read;
  }

  private async find(
    { by, name }: FlowCall,
    caller: string | undefined,
  ): Promise<{ path: string } | string | undefined> {
    const { flows } = this.options;
    if (by === 'file' && caller) return { path: resolve(dirname(caller), name) };
    if (flows === undefined) return undefined;
    if (by === 'flow') return findFlow(flows, name);
    const path = resolve(flows, name);
    return path.startsWith(resolve(flows) + sep)
      ? { path }
      : `a plan in a request can call only files in ${flows}; send any other flow as the step's "definition"`;
  }
}

/** The flows of a folder, sorted by name. Of two files with one name, the earlier of EXTENSIONS wins. */
export async function flowFiles(dir: string): Promise<Map<string, string>> {
  const entries = await readdir(dir, { withFileTypes: true }).catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT') return [];
    throw new RequestError('invalid', `cannot list the flows in ${dir}: ${error.message}`);
  });
  const files = entries
    .filter((entry) => !entry.isDirectory() && !entry.name.startsWith('.'))
    .map((entry) => parse(entry.name))
    .map(({ name, base, ext }) => ({ name, base, rank: EXTENSIONS.indexOf(ext.toLowerCase()) }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => (a.name === b.name ? b.rank - a.rank : a.name < b.name ? -1 : 1));
  return new Map(files.map(({ name, base }) => [name, join(dir, base)]));
}
