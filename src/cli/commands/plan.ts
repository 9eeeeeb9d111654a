import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { type Command, Option } from 'commander';
import { writeJson } from '../../core/json-text.js';
import type { Plan } from '../../core/plan/schema.js';
import type { RunView } from '../../core/view/schema.js';
import type { Context } from '../context.js';
import { describeGate, howToDecide, openGates } from '../describe-gate.js';
import { describeStop } from '../describe-run.js';
import { EXIT, problemLine, usageError } from '../failure.js';
import { dollars, examples, onUnavailableOption, repeated } from '../options.js';
import { note, printData, printJson } from '../output.js';
import type { StartOptions } from '../start-request.js';
import { indent, plural, table, valueText } from '../text.js';
import { canAsk, confirm } from '../watch/prompt.js';

type PlanOptions = StartOptions & { from?: string; out?: string; force?: boolean; inputs?: boolean };

export function planCommand(belay: Command, context: Context): void {
  belay
    .command('plan')
    .description("plan a goal without running it, or take a run's plan, and give it as a flow")
    .argument('[goal]', 'the goal, in quotes')
    .addOption(
      new Option('--from <run>', 'take the latest plan of this run').conflicts([
        'budgetUsd',
        'onUnavailable',
        'context',
        'tool',
        'workspace',
      ]),
    )
    .option('-o, --out <file>', 'write the flow to this .yaml, .yml or .json file')
    .option('--inputs', "turn the plan's paths, names, numbers and URLs into inputs, with those as defaults")
    .option('--no-inputs', 'leave them, and do not ask')
    .option('--force', 'replace that file if it exists')
    .option('--budget-usd <dollars>', 'the most that planning may cost', dollars)
    .addOption(onUnavailableOption())
    .option('--context <text>', 'extra text for the planner')
    .option('--tool <name>', 'a tool that the plan may use; repeatable (default: all)', repeated)
    .option('--workspace <folder>', "the folder to plan for (default: the config's first workspace)")
    .addHelpText(
      'after',
      examples('belay plan "Release 1.2.0" --out release.yaml', 'belay plan --from k7m2x9qf4d'),
    )
    .action(async (goal: string | undefined, options: PlanOptions) => {
      const { from, out } = options;
      if ((goal === undefined) === (from === undefined))
        throw usageError('Give either a goal in quotes or --from RUN.');
      if (out !== undefined) checkTarget(out, options);
      const [client, { flowOf }] = await Promise.all([context.client(), import('../saved-flow.js')]);
      const run = await (from === undefined ? planGoal(context, { ...options, goal }) : client.get(from));
      const found = await flowOf(client, run);
      if (!found) return explainNoPlan(context, run);
      if ('plan' in found)
        return deliver(context, run, await offerInputs(context, run, found.plan, options), options);
      note(`The goal needs no plan${out === undefined ? '' : `, so ${out} was not written`}. The answer:`);
      if (context.json) printJson({ run: run.id, answer: found.answer });
      else await printData(`${valueText(found.answer, 2)}\n`);
    });
}

/** Refuses before the planner is paid. */
function checkTarget(out: string, { force }: PlanOptions): void {
  if (!/\.(ya?ml|json)$/i.test(out)) throw usageError(`--out takes a .yaml, .yml or .json file, not ${out}.`);
  if (!existsSync(dirname(out))) throw usageError(`There is no folder ${dirname(out)} to write ${out} in.`);
  if (!force && existsSync(out)) throw usageError(`${out} exists. To replace it, add --force.`);
}

async function planGoal(context: Context, options: StartOptions): Promise<RunView> {
  const [client, { startRequest }] = await Promise.all([context.client(), import('../start-request.js')]);
  let run = await client.start({ ...(await startRequest(context, undefined, options)), planOnly: true });
  note(`Planning, as run ${run.id}.`, 'dim');
  const told = new Set<string>();
  while (run.status === 'running') {
    run = await client.get(run.id, { wait: '15s' });
    for (const { message } of run.notices) {
      if (!told.has(message)) note(message, 'yellow');
      told.add(message);
    }
  }
  return run;
}

function explainNoPlan(context: Context, run: RunView): void {
  if (run.status === 'running') throw usageError(`Run ${run.id} has no plan yet. Try again shortly.`);
  if (context.json) printJson(run);
  context.exitStatus = run.endedAt === null ? EXIT.waiting : EXIT.failed;
  if (run.endedAt !== null) return note(describeStop(run), 'red');
  for (const gate of openGates(run)) note(`${describeGate(gate)}\n${howToDecide(context, run.id, gate)}`);
  note(`After deciding: ${context.hint('plan', [], ['--from', run.id])}`, 'yellow');
}

async function offerInputs(
  context: Context,
  run: RunView,
  plan: Plan,
  { inputs }: PlanOptions,
): Promise<Plan> {
  if (inputs === false) return plan;
  const { plan: general, literals } = (await import('../flow-inputs.js')).withInputs(plan, run.goal);
  if (literals.length === 0) {
    if (inputs) note('The plan has no value that could be an input.');
    return plan;
  }
  note(inputs ? 'These values are now inputs:' : 'These values could be inputs:');
  note(indent(table(literals.map(({ name, value, uses }) => [name, String(value), plural(uses, 'place')]))));
  if (inputs) return general;
  if (canAsk() && !context.json)
    return (await confirm('Make them inputs, with these defaults?')) ? general : plan;
  note(`To make them so: ${context.hint('plan', [], ['--from', run.id, '--inputs'])}`);
  return plan;
}

async function deliver(context: Context, run: RunView, plan: Plan, options: PlanOptions): Promise<void> {
  const { out, force } = options;
  const [client, { flowText }] = await Promise.all([context.client(), import('../saved-flow.js')]);
  if (out !== undefined) {
    const text = /\.json$/i.test(out) ? `${writeJson(plan, 2)}\n` : flowText(plan);
    await writeFile(out, text, { flag: force ? 'w' : 'wx' }).catch((error: Error) => {
      const again = context.hint('plan', [], ['--from', run.id]);
      throw usageError(`Cannot write ${out}: ${error.message}. The plan is kept: ${again}`);
    });
    note(`Wrote ${plural(plan.steps.length, 'step')} to ${out}. Run it: ${context.hint('run', [out])}`);
  }
  const { errors } = await client.validate(plan);
  if (context.json) printJson({ run: run.id, plan, file: out, errors });
  else if (out === undefined) await printData(flowText(plan));
  if (errors.length === 0) return;
  note('The flow needs editing before it can run:', 'yellow');
  for (const problem of errors) note(problemLine(problem, out));
  context.exitStatus = EXIT.failed;
}
