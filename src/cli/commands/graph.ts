import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import type { Links, PlanLinks } from '../../core/plan/checked.js';
import type { Step } from '../../core/plan/schema.js';
import { definedAs, isInside } from '../../core/plan/step-id.js';
import { holderOf, type StepHolder } from '../../core/plan/tree.js';
import { childrenIn, isGroup } from '../../core/view/nesting.js';
import type { StepView } from '../../core/view/schema.js';
import type { Context } from '../context.js';
import { BadFile, usageError } from '../failure.js';
import { checkFlowFile } from '../flow-file.js';
import { type GraphStep, mermaid } from '../mermaid.js';
import { examples } from '../options.js';
import { printData, printJson } from '../output.js';

/** Of a group with `forEach`, each drawn with all its steps. */
const MOST_OPEN_ITEMS = 6;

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
  return stepsOfPlan(checked.plan, checked);
}

/** A plan's steps at every depth, as it defines them. */
function stepsOfPlan(plan: StepHolder, links?: PlanLinks, parent?: string): GraphStep[] {
  const prefix = parent === undefined ? '' : `${parent}/`;
  const listed = (steps: Step[] = [], ties: Links[] = []): GraphStep[] =>
    steps.flatMap((step, index) => {
      const { needs = [], after = [], inner } = ties[index] ?? {};
      const id = prefix + step.id;
      const holder = holderOf(step);
      const deps = [...needs, ...after].map((dep) => prefix + dep);
      return [{ ...step, id, parent, deps }, ...(holder ? stepsOfPlan(holder, inner, id) : [])];
    });
  const last = listed(plan.finally, links?.finally).map((step): GraphStep => ({ ...step, finally: true }));
  return [...listed(plan.steps, links?.links), ...last];
}

async function stepsOfRun(context: Context, id: string): Promise<GraphStep[]> {
  const [client, { planSchema }, { linkSteps }] = await Promise.all([
    context.client(),
    import('../../core/plan/schema.js'),
    import('../../core/plan/links.js'),
  ]);
  const [{ steps }, { items }] = await Promise.all([client.get(id), client.revisions(id)]);
  if (steps.length === 0) throw usageError(`Run ${id} has no steps, so there is nothing to draw.`);
  const plans = items.flatMap(({ plan }) => planSchema.safeParse(plan).data ?? []);
  const definitions = new Map(
    plans.flatMap((plan) => stepsOfPlan(plan, linkSteps(plan))).map((step) => [step.id, step]),
  );
  const inside = childrenIn(steps);

  function drawn(step: StepView): GraphStep[] {
    const { forEach, ...def } = definitions.get(definedAs(step.id)) ?? {};
    const self = { ...def, ...step, parent: step.parent, ...(!step.id.endsWith(']') && { forEach }) };
    if (!isGroup(step) || step.superseded) return [self];
    const children = inside(step.id);
    if (children.length === 0) return [self, ...planned(step)];
    if (self.forEach === undefined) return [self, ...children.flatMap(drawn)];
    const unusual = children.filter(
      ({ status }) => status !== 'completed' && status !== 'pending' && status !== 'skipped',
    );
    const opened = new Set([...new Set([...unusual, ...children])].slice(0, MOST_OPEN_ITEMS));
    const description =
      children.length > opened.size
        ? `${opened.size} of ${children.length} items are drawn`
        : self.description;
    return [
      { ...self, description, until: undefined },
      ...children.filter((item) => opened.has(item)).flatMap(drawn),
    ];
  }

  /** A group whose items are not known shows its steps as they are written. */
  function planned({ id: list }: StepView): GraphStep[] {
    const defined = definedAs(list);
    const moved = (name: string): string => list + name.slice(defined.length);
    return [...definitions.values()]
      .filter((step) => isInside(step.id, defined))
      .map((step) => ({
        ...step,
        id: moved(step.id),
        parent: moved(step.parent ?? ''),
        deps: step.deps.map(moved),
      }));
  }

  return steps.filter(({ parent }) => parent === undefined).flatMap(drawn);
}
