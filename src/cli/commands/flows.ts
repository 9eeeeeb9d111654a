import type { Command } from 'commander';
import type { FlowEntry } from '../../core/api/listings.js';
import { suggest } from '../../core/plan/nearest.js';
import { inertJson } from '../../platform/inert-text.js';
import type { Context } from '../context.js';
import { EXIT, noteWarning, problemLine, usageError } from '../failure.js';
import { examples } from '../options.js';
import { note, print, printJson } from '../output.js';
import { indent, oneLine, table } from '../text.js';

type Input = FlowEntry['inputs'][string];

export function flowsCommand(belay: Command, context: Context): void {
  belay
    .command('flows')
    .description('list the registered flows, or show one with its inputs')
    .argument('[flow]', "a flow's name")
    .addHelpText('after', examples('belay flows', 'belay flows release', 'belay flows --json'))
    .action(async (name: string | undefined) => {
      const page = await (await context.client()).flows();
      if (name === undefined) return context.json ? printJson(page) : list(page.items);
      const flow = page.items.find((each) => each.name === name);
      const names = page.items.map((each) => each.name);
      if (!flow) throw usageError(`There is no flow "${name}"${suggest(name, names)}`);
      if (context.json) printJson(flow);
      else show(context, flow);
      if (flow.errors.length > 0) context.exitStatus = EXIT.badInput;
    });
}

function list(flows: FlowEntry[]): void {
  if (flows.length === 0)
    return note('No flow is registered. Put one in the folder "flows", or let `belay init` write one.');
  const rows = flows.map(({ name, description = '', inputs, errors }) => {
    const names = Object.entries(inputs).map(([key, input]) => (isRequired(input) ? key : `[${key}]`));
    return [
      oneLine(name),
      oneLine(names.join(' '), 40),
      errors.length > 0 ? '(broken)' : oneLine(description, 80),
    ];
  });
  print(table([['FLOW', 'INPUTS', 'DESCRIPTION'], ...rows]));
  // A flow's problem is also that of each flow that calls it.
  const lines = flows.flatMap(({ name, file = name, errors }) =>
    errors.map((problem) => problemLine({ file, ...problem })),
  );
  for (const line of new Set(lines)) note(line, 'yellow');
}

function show(context: Context, { name, file, description, inputs, errors, warnings }: FlowEntry): void {
  print(file === undefined ? name : `${name} (${file})`, 'bold');
  for (const problem of errors) note(problemLine(problem, file), 'red');
  for (const warning of warnings) noteWarning(warning, file);
  if (errors.length > 0) return;
  if (description !== undefined) print(indent(description.trimEnd()));
  const entries = Object.entries(inputs);
  const rows = entries.map(([key, input]) =>
    [key, input.type, rulesOf(input), input.description ?? ''].map((cell) => oneLine(cell, 500)),
  );
  if (rows.length > 0) print(`\n${table([['INPUT', 'TYPE', 'VALUE', 'DESCRIPTION'], ...rows])}`);
  const given = entries.flatMap(([key, input]) => (isRequired(input) ? ['--input', `${key}=VALUE`] : []));
  print(`\nTo run it: ${context.hint('run', [], ['--flow', name, ...given])}`);
}

function isRequired(input: Input): boolean {
  return input.default === undefined;
}

function rulesOf(input: Input): string {
  const { enum: choices, minimum, maximum, pattern } = input;
  return [
    isRequired(input) ? 'required' : `default ${inertJson(input.default)}`,
    choices && `one of ${choices.map((choice) => inertJson(choice)).join(', ')}`,
    minimum !== undefined && `at least ${minimum}`,
    maximum !== undefined && `at most ${maximum}`,
    pattern !== undefined && `matching ${pattern}`,
  ]
    .filter(Boolean)
    .join('; ');
}
