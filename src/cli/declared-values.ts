// A flow's inputs and an approval's answers, from flags and from a person at the terminal.
import { createInterface } from 'node:readline';
import { type Json, type JsonObject, own } from '../core/json.js';
import type { Input } from '../core/plan/schema.js';
import { describeInput } from '../core/view/inputs.js';
import { usageError } from './failure.js';
import { note } from './output.js';
import { oneLine, valueText } from './text.js';

type Declared = Record<string, Input>;

/** A name that is not declared is passed on with its text, for the service to refuse. */
export async function readPairs(flag: string, pairs: string[], declared: Declared): Promise<JsonObject> {
  const { parseInput } = await import('../core/plan/inputs.js');
  const values = new Map<string, Json>();
  for (const pair of pairs) {
    const [, name, text = ''] = /^([^=]+)=(.*)$/s.exec(pair) ?? [];
    if (name === undefined) throw usageError(`${flag} takes NAME=VALUE, not "${pair}".`);
    if (values.has(name))
      throw usageError(`${flag} ${name} is given twice. Write a list as JSON: ${name}='["a","b"]'.`);
    values.set(name, parseInput(text, own(declared, name)?.type));
  }
  return Object.fromEntries(values);
}

/** Those that have neither a value nor a default. */
export function missingFrom(declared: Declared, given: JsonObject = {}): Declared {
  return Object.fromEntries(
    Object.entries(declared).filter(([name, input]) => (own(given, name) ?? input.default) === undefined),
  );
}

/** Such as `env (one of staging, prod; default staging): Where to deploy`. */
export function describeDeclared(name: string, input: Input): string {
  const fallback = input.default === undefined ? '' : `; default ${valueText(input.default)}`;
  return `${name} (${describeInput(input)}${fallback})${input.description ? `: ${input.description}` : ''}`;
}

/** Asks for each value until it fits. Enter takes a default. Undefined after Ctrl-D, or once `withdrawn`. */
export async function askForValues(
  declared: Declared,
  withdrawn?: AbortSignal,
): Promise<JsonObject | undefined> {
  const { misfit, parseInput } = await import('../core/plan/inputs.js');
  if (withdrawn?.aborted || process.stdin.readableEnded) return undefined;
  const terminal = createInterface({ input: process.stdin, output: process.stderr, signal: withdrawn });
  terminal.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  const lines = terminal[Symbol.asyncIterator]();

  async function ask(name: string, input: Input): Promise<Json | undefined> {
    note(oneLine(describeDeclared(name, input), 1000));
    terminal.setPrompt(`${oneLine(name)}: `);
    for (;;) {
      terminal.prompt();
      const line = await lines.next();
      if (line.done) return void note('');
      const value = line.value === '' ? input.default : parseInput(line.value, input.type);
      const wrong = misfit(value, input);
      if (wrong === undefined) return value;
      note(oneLine(wrong, 1000), 'yellow');
    }
  }

  const values: [string, Json][] = [];
  for (const [name, input] of Object.entries(declared)) {
    const value = await ask(name, input);
    if (value === undefined) return undefined;
    values.push([name, value]);
  }
  terminal.close();
  return Object.fromEntries(values);
}
