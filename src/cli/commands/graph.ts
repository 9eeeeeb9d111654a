import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import type { Context } from '../context.js';
import { BadFile, usageError } from '../failure.js';
import { checkFlowFile } from '../flow-file.js';
import { type GraphStep, mermaid } from '../mermaid.js';
import { examples } from '../options.js';
import { printData, printJson } from '../output.js';

export function graphCommand(belay: Command, context: Context): void {
  belay
    .command('graph')
    .description("print a flow's or a run's steps as a Mermaid flowchart")
    .argument('<file-or-run>', "a .yaml, .yml, .json or .toml file, or a run's id")
    .addHelpText('after', examples('belay graph release.yaml', 'belay graph k7m2x9qf4d > run.mmd'))
    .action(async (target: string) => {
      const isFile = /\.(ya?ml|json|toml)$/i.test(target);
      const chart = mermaid(await (isFile ? stepsOfFile : stepsOfRun)(context, target));
      if (context.json) printJson({ mermaid: chart });
      else await printData(chart);
    });
}

async function stepsOfFile(context: Context, file: string): Promise<GraphStep[]> {
  if (!existsSync(file)) throw usageError(`There is no file ${file}.`);
  const { checked, errors } = await checkFlowFile(file, context.place, 'service');
  if (!checked) throw new BadFile(file, errors);
  return checked.plan.steps.map((step, index) => {
    const { needs = [], after = [] } = checked.links[index] ?? {};
    return { ...step, deps: [...needs, ...after] };
  });
}

async function stepsOfRun(context: Context, id: string): Promise<GraphStep[]> {
  const [client, { stepSchema }] = await Promise.all([context.client(), import('../../core/plan/schema.js')]);
  const [{ steps }, { items }] = await Promise.all([client.get(id), client.revisions(id)]);
  if (steps.length === 0) throw usageError(`Run ${id} has no steps, so there is nothing to draw.`);
  const defined = items.flatMap(({ plan }) => stepSchema.array().safeParse(plan.steps).data ?? []);
  const definitions = new Map(defined.map((step) => [step.id, step]));
  return steps
    .filter(({ parent }) => parent === undefined)
    .map((step) => ({ ...definitions.get(step.id), ...step }));
}
