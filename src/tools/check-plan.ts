// Reads and validates plans for a service, which has other work meanwhile. One that may take long goes to a thread.
import type { ArgumentSchema } from '../core/plan/arguments.js';
import { isObject } from '../core/json.js';
import type { Validation } from '../core/plan/checked.js';
import type { StepRules } from '../core/plan/step-checks.js';
import { validatePlan } from '../core/plan/validate.js';
import { type FlowOptions, loadFlow, loadPlan } from '../platform/documents/flow.js';
import { needThread, threaded } from '../platform/threads.js';
import { isQuickToAnalyse } from './shell/analyse.js';
import { commandProblem } from './shell/bind.js';

/** Of a plan as JSON. A file counts four times, since it has to be parsed too. */
const QUICK_CHARS = 128 * 1024;
const FILE_WEIGHT = 4;
/** A pattern is compiled with a copy of what it repeats for each time. */
const REPEAT = /\{(?:\d+,)?(\d+),?\}/g;
const QUICK_REPEATS = 200;

type Source = { path: string } | { plan: unknown };
type Options = Omit<FlowOptions, 'written' | 'called' | 'onText'>;

/** The options that can be copied, with the names of each tool's arguments. */
type Copied = Omit<Options, 'tools' | 'checkCommand' | 'openTools' | 'whyMissing' | 'whyDenied'> & {
  tools: [name: string, keys: string[]][];
  checksCommands: boolean;
};

/** The others, which a thread borrows. */
interface Questions extends Required<Pick<StepRules, 'openTools' | 'whyMissing' | 'whyDenied'>> {
  parse: (tool: string, args: unknown) => ReturnType<ArgumentSchema['safeParse']>;
}

/** Only with `flows` may a `plan` call other flows. */
export function checkPlan(source: Source, options: Options): Promise<Validation> {
  const { tools, checkCommand, openTools, whyMissing, whyDenied, ...rest } = options;
  const copied: Copied = {
    ...rest,
    tools: [...tools].map(([name, { input }]) => [
      name,
      isObject(input.shape) ? Object.keys(input.shape) : [],
    ]),
    checksCommands: checkCommand !== undefined,
  };
  return checkAnywhere(undefined, source, copied, {
    openTools: (name) => openTools?.(name) ?? false,
    whyMissing: (name) => whyMissing?.(name),
    whyDenied: (url) => whyDenied?.(url),
    parse: (tool, args) => ({
      error: { issues: tools.get(tool)?.input.safeParse(args).error?.issues ?? [] },
    }),
  });
}

const checkAnywhere = threaded(import.meta.url, { check }, { what: 'Checking the plan' });

export async function check(
  source: Source,
  copied: Copied,
  { parse, ...asked }: Questions,
): Promise<Validation> {
  let [chars, repeats] = [0, 0];
  function weigh(text: string, weight: number): void {
    if ((chars += text.length * weight) > QUICK_CHARS) return needThread();
    for (const [, times] of text.matchAll(REPEAT)) repeats += Number(times);
    if (repeats > QUICK_REPEATS) needThread();
  }
  const schemaOf = (name: string, keys: string[]): ArgumentSchema => ({
    safeParse: (args) => parse(name, args),
    shape: Object.fromEntries(keys.map((key) => [key, true])),
  });
  const options: FlowOptions = {
    ...copied,
    ...asked,
    tools: new Map(copied.tools.map(([name, keys]) => [name, { input: schemaOf(name, keys) }])),
    checkCommand: copied.checksCommands ? problemOf : undefined,
    onText: (text) => weigh(text, FILE_WEIGHT),
  };
  if ('path' in source) return loadFlow(source.path, options);
  weigh(JSON.stringify(source.plan ?? null), 1);
  const { flows } = options;
  return flows === undefined
    ? validatePlan(source.plan, options)
    : loadPlan(source.plan, { ...options, flows });
}

function problemOf(command: string): string | undefined {
  if (!isQuickToAnalyse(command)) needThread();
  return commandProblem(command);
}
