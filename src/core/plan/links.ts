// Works out how steps depend on each other. It trusts no field's type, so it also serves a plan with errors.
import { isObject } from '../json.js';
import type { Links, PlanLinks } from './checked.js';
import { findCycles } from './cycles.js';
import type { Finding } from './issues.js';
import { type Named, NameReader, type Visible } from './names.js';
import type { Path } from './path.js';
import { SETTINGS } from './settings.js';
import { allDraftSteps, draftSteps, type Fields } from './tree.js';

const OF_THE_WORK = ['command', 'stdin', 'env', 'cwd', 'args', 'prompt', 'message', 'inputs'];
const AFTER_THE_WORK = ['accept', 'undo', 'until'];
/** The fields of a step in which references are filled in. */
export const REFERRING_FIELDS = [...OF_THE_WORK, 'forEach', 'probe', ...SETTINGS, 'accept', 'undo', 'output'];
const RESERVED = new Set(['inputs', 'item', '__proto__']);

/** A step that another names. `must`: it has to complete, and not only to end. */
interface Tie extends Named {
  field: string;
  must: boolean;
}

export function linkSteps(
  plan: Fields,
  known: ReadonlySet<string> = new Set(),
): PlanLinks & { findings: Finding[]; namesRun?: true } {
  const reader = new NameReader();
  const linked = linkPlan(reader, plan, [], known, false);
  return { ...linked, findings: reader.findings, ...(reader.namesRun && { namesRun: true }) };
}

/** A flow sees nothing of the one that calls it. */
function linkPlan(
  reader: NameReader,
  plan: Fields,
  at: Path,
  known: ReadonlySet<string>,
  inFinally: boolean,
): PlanLinks {
  const [steps, last] = [draftSteps(plan.steps), draftSteps(plan.finally)];
  const own = idsOf(reader, steps, [...at, 'steps']);
  const lastIds = idsOf(reader, last, [...at, 'finally'], own);
  const ids = new Set([...own, ...known]);
  const inputs = new Set(isObject(plan.inputs) ? Object.keys(plan.inputs) : []);
  const whyHidden = hiddenIn(plan);
  const visible: Visible = {
    steps: [ids],
    inputs,
    forEach: false,
    until: false,
    finally: inFinally,
    whyHidden,
  };
  for (const { id, at: place } of reader.inReferences(plan.env, [...at, 'env'], visible))
    reader.report(
      'unknown_reference',
      place,
      `a flow's "env" can refer only to inputs and to run; give ${id} to a step's own "env"`,
    );
  const { links } = linkList(reader, steps, [...at, 'steps'], visible);
  const reads = ['output', 'accept'].flatMap((field) => [
    ...reader.inReferences(plan[field], [...at, field], visible),
  ]);
  const linked = { links, reads: unique(reads.map(({ id }) => id)) };
  if (last.length === 0) return linked;
  const ending = { ...visible, steps: [new Set([...ids, ...lastIds])], finally: true };
  return { ...linked, finally: linkList(reader, last, [...at, 'finally'], ending, ids).links };
}

/** Links one list of steps. `ended` stand beside them, but have ended before. Also returns their ties to steps further out. */
function linkList(
  reader: NameReader,
  steps: Fields[],
  base: Path,
  visible: Visible,
  ended: ReadonlySet<string> = new Set(),
): { links: Links[]; outward: Tie[] } {
  const outward: Tie[] = [];
  const links = steps.map((step, index): Links => {
    const { previous } = reader;
    const { ties, inner } = tiesOf(reader, step, [...base, index], visible);
    const isOwn = ({ id, depth }: Tie): boolean => depth === 0 && id === step.id;
    for (const { id, at, field } of ties.filter(isOwn)) {
      const advice = step.until === undefined ? '' : ", and {{previous}} is the last round's";
      if (!AFTER_THE_WORK.includes(field))
        reader.report(
          'cycle',
          at,
          `"${id}" waits for itself; only accept and undo can read its output${advice}`,
        );
    }
    const others = ties.filter((tie) => !isOwn(tie));
    const outlives = step.type === 'merge' || step.join === 'any';
    for (const tie of others) if (tie.depth > 0) outward.push({ ...tie, must: tie.must && !outlives });
    const readsLastRound = step.until !== undefined && reader.previous > previous;
    const checksOwnOutput =
      readsLastRound || ties.some((tie) => isOwn(tie) && tie.field !== 'undo' && tie.condition !== 'status');
    return {
      ...linksOf(others, ended),
      ...(checksOwnOutput && { checksOwnOutput }),
      ...(inner && { inner }),
    };
  });
  reportCycles(reader, steps, links, base);
  return { links, outward };
}

/** All the steps that a step names. A group has the ties of its own steps to those outside it. */
function tiesOf(
  reader: NameReader,
  step: Fields,
  at: Path,
  around: Visible,
): { ties: Tie[]; inner?: PlanLinks } {
  const withItem = { ...around, forEach: around.forEach || step.forEach !== undefined };
  const visible = { ...withItem, until: around.until || step.until !== undefined };
  const innerSteps = step.type === 'group' ? draftSteps(step.steps) : [];
  const inside = { ...visible, steps: [idsOf(reader, innerSteps, [...at, 'steps']), ...visible.steps] };
  const ties: Tie[] = [];
  const innerReads: string[] = [];
  const add = (field: string, names: Iterable<Named>, must = true): void => {
    for (const named of names) ties.push({ ...named, field, must });
  };
  const fromInside = <T extends Named>(names: Iterable<T>): T[] =>
    [...names].flatMap((named) => {
      if (named.depth === 0) innerReads.push(named.id);
      return named.depth === 0 ? [] : [{ ...named, depth: named.depth - 1 }];
    });

  add('deps', reader.inDeps(step.deps, [...at, 'deps'], around));
  for (const field of REFERRING_FIELDS) {
    const read = (from: Visible): Iterable<Named> => reader.inReferences(step[field], [...at, field], from);
    const isAfterwards = field === 'output' || field === 'accept';
    add(field, isAfterwards ? fromInside(read(inside)) : read(field === 'forEach' ? around : visible));
  }
  add('expr', reader.inCondition(step.expr, [...at, 'expr'], visible, 'expression'));
  add('when', reader.inCondition(step.when, [...at, 'when'], withItem), false);
  add('until', fromInside(reader.inCondition(step.until, [...at, 'until'], inside)), false);
  // As in `when`, a step whose status is all that an expression reads need only have ended.
  for (const tie of ties) if (tie.condition === 'status') tie.must = false;

  if (step.type === 'flow' && isObject(step.definition))
    return {
      ties,
      inner: linkPlan(reader, step.definition, [...at, 'definition'], new Set(), around.finally),
    };
  if (step.type !== 'group') return { ties };
  const { links, outward } = linkList(reader, innerSteps, [...at, 'steps'], inside);
  for (const tie of fromInside(outward))
    ties.push({ ...tie, field: tie.field === 'deps' ? 'deps' : 'steps' });
  return { ties, inner: { links, reads: unique(innerReads) } };
}

function linksOf(ties: Tie[], ended: ReadonlySet<string>): Links {
  const pathOf = ({ id, depth }: Tie): string => '../'.repeat(depth) + id;
  const paths = (test: (tie: Tie) => boolean): string[] => unique(ties.filter(test).map(pathOf));
  const isBeside = ({ id, depth }: Tie): boolean => depth === 0 && !ended.has(id);
  const needs = paths((tie) => tie.must && isBeside(tie));
  const needed = new Set(needs);
  const uses = new Map<string, string[]>();
  for (const tie of ties.filter(({ field }) => field !== 'deps'))
    uses.set(pathOf(tie), [
      ...(uses.get(pathOf(tie)) ?? []),
      tie.condition === 'status' ? 'status' : tie.field,
    ]);
  const reads = [...uses.keys()];
  const onlyIn = (...fields: string[]): string[] =>
    reads.filter((id) => uses.get(id)?.every((field) => fields.includes(field)));
  const outer = paths((tie) => tie.must && !isBeside(tie));
  const unneeded = onlyIn('message', 'status', 'undo', 'steps');
  const listOnly = onlyIn('forEach', 'when', 'status').filter((id) => uses.get(id)?.includes('forEach'));
  return {
    needs,
    after: paths((tie) => isBeside(tie) && !needed.has(tie.id)),
    reads,
    ...(outer.length > 0 && { outer }),
    ...(unneeded.length > 0 && { unneeded }),
    ...(listOnly.length > 0 && { listOnly }),
  };
}

function unique(ids: string[]): string[] {
  return [...new Set(ids)];
}

function idsOf(reader: NameReader, steps: Fields[], base: Path, taken?: ReadonlySet<string>): Set<string> {
  const indexOf = new Map<string, number>();
  for (const [index, { id }] of steps.entries()) {
    if (typeof id !== 'string') continue;
    const [at, first] = [[...base, index, 'id'], indexOf.get(id)];
    const other = first === undefined ? taken?.has(id) && 'one of "steps"' : `step number ${first + 1}`;
    if (RESERVED.has(id)) reader.report('reserved_id', at, `"${id}" is reserved; choose another id`);
    else if (other) reader.report('duplicate_id', at, `${other} already has the id "${id}"; choose another`);
    if (first === undefined) indexOf.set(id, index);
  }
  return new Set(indexOf.keys());
}

/** Explains a name that the plan has, but out of sight. */
function hiddenIn(plan: Fields): Visible['whyHidden'] {
  let reasons: Map<unknown, string> | undefined;
  const reasonOf = (id: unknown, holder: Fields | undefined): string =>
    holder
      ? `"${String(id)}" is inside "${String(holder.id)}", and only its "output" is seen from outside`
      : `"${String(id)}" is in "finally", which runs after every other step`;
  return (id) =>
    (reasons ??= new Map(
      [...allDraftSteps(plan)].map(({ step, within }) => [step.id, reasonOf(step.id, within.at(-1))]),
    )).get(id);
}

function reportCycles(reader: NameReader, steps: Fields[], links: Links[], base: Path): void {
  const edges = new Map<string, string[]>();
  for (const [index, { needs, after }] of links.entries()) {
    const id = steps[index]?.id;
    if (typeof id === 'string') edges.set(id, [...(edges.get(id) ?? []), ...needs, ...after]);
  }
  for (const [first = '', ...rest] of findCycles(edges)) {
    const at = [...base, steps.findIndex(({ id }) => id === first)];
    reader.report('cycle', at, `these steps wait for each other: ${[first, ...rest, first].join(' -> ')}`);
  }
}
