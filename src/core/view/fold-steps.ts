// The steps of a run as its events leave them: a tree, in which a group holds its steps and a list its items.
import type { EventOf, RunEvent } from './events.js';
import { isGroup } from './nesting.js';
import type { Output, RunError, StepOutline, StepView } from './schema.js';

export class StepFold {
  private readonly steps = new Map<string, StepView>();
  /** In order, by parent. The plan's own steps are under undefined. */
  private readonly children = new Map<string | undefined, string[]>();

  get(id: string): StepView | undefined {
    return this.steps.get(id);
  }

  /** Each step, followed by all that is inside it. */
  all(parent?: string): StepView[] {
    return (this.children.get(parent) ?? [])
      .flatMap((id) => this.steps.get(id) ?? [])
      .flatMap((step) => (step.superseded ? [step] : [step, ...this.all(step.id)]));
  }

  adopt({ steps, kept }: EventOf<'plan.adopted'>): void {
    const listed = new Set(steps.map((step) => step.id));
    const frozen = new Set(kept);
    // A step that failed stays in sight, even once the plan has no place for it.
    const failed = this.all().filter(
      ({ id, status, parent }) => status === 'failed' && parent === undefined && !listed.has(id),
    );
    for (const step of failed) step.superseded = true;
    this.replace(undefined, steps, frozen);
    const order = this.children.get(undefined) ?? [];
    order.splice(order.findLastIndex((id) => frozen.has(id)) + 1, 0, ...failed.map(({ id }) => id));
  }

  place({ within, steps, kept }: EventOf<'steps.placed'>): void {
    if (within !== null) return this.replace(within, steps, new Set(kept));
    this.dropFinally();
    this.append(steps, new Set());
  }

  private replace(parent: string | undefined, outlines: StepOutline[], kept: Set<string>): void {
    this.children.set(parent, []);
    this.append(outlines, kept);
  }

  private append(outlines: StepOutline[], kept: Set<string>): void {
    for (const outline of outlines) {
      const { id, parent } = outline;
      const earlier = this.steps.get(id);
      const isKept = earlier !== undefined && kept.has(id);
      if (isKept) Object.assign(earlier, NO_OUTLINE, outline);
      else
        this.steps.set(id, {
          ...pending(outline),
          round: outline.round,
          tries: earlier?.tries ?? 0,
          checks: earlier?.checks ?? [],
        });
      // A group's steps follow in the list. A kept step's items do not.
      if (!isKept || isGroup(outline)) this.children.delete(id);
      if (!this.children.get(parent)?.push(id)) this.children.set(parent, [id]);
    }
  }

  private dropFinally(): void {
    for (const [parent, ids] of this.children)
      this.children.set(
        parent,
        ids.filter((id) => !this.steps.get(id)?.finally),
      );
  }

  retry(ids: string[]): void {
    const last = this.all().filter((step) => step.finally);
    for (const step of [...ids.flatMap((id) => this.steps.get(id) ?? []), ...last])
      this.steps.set(step.id, reopened(step));
  }

  /** A terminated run had no chance to close its own steps. */
  end(at: string, error: RunError | null): void {
    for (const step of this.steps.values()) {
      delete step.sleep;
      if (step.endedAt === null) Object.assign(step, { status: 'cancelled', endedAt: at });
      if (step.undo?.status === 'running') showUndo(step, { status: 'failed', error: error ?? undefined });
    }
  }

  add(event: RunEvent & { step: string }): void {
    const step = this.steps.get(event.step);
    if (!step) return;
    delete step.sleep;
    switch (event.type) {
      case 'step.started':
        return this.start(step, event);
      case 'step.expanded':
        return this.expand(step, event);
      case 'step.round_started':
        this.startAround(step, event.at);
        return this.clear(step, {
          ...pending(step),
          status: 'running',
          startedAt: step.startedAt,
          round: event.round,
        });
      case 'step.round_ended':
      case 'step.output_given': {
        const { output, truncated, blob, cut, unknown } = event;
        return showOutput(step, { output, truncated, blob, cut, unknown });
      }
      case 'step.sleeping':
        step.sleep = { before: event.before, until: event.until, event: event.event };
        break;
      case 'step.reopened':
        return void this.steps.set(step.id, reopened(step));
      case 'step.stale':
        step.stale = true;
        break;
      case 'step.kept':
      case 'step.completed': {
        const { seq, at, type, step: id, ...output } = event;
        showOutput(step, output);
        Object.assign(step, { status: 'completed', endedAt: at });
        break;
      }
      case 'step.failed':
        Object.assign(step, { status: 'failed', error: event.error, endedAt: event.at });
        break;
      case 'step.skipped':
        Object.assign(step, { status: 'skipped', output: null, reason: event.reason, endedAt: event.at });
        break;
      case 'step.cancelled':
        Object.assign(step, { status: 'cancelled', endedAt: event.at });
        break;
      case 'undo.started':
        return showUndo(step, { status: 'running' });
      case 'undo.completed':
        return showUndo(step, { status: 'completed' });
      case 'undo.failed':
        return showUndo(step, { status: 'failed', error: event.error });
      case 'undo.waived':
        return showUndo(step, undefined);
      default:
    }
  }

  private start(step: StepView, { at, round }: EventOf<'step.started'>): void {
    const startedAt = step.endedAt === null ? (step.startedAt ?? at) : at;
    this.steps.set(step.id, {
      ...reopened(step),
      status: 'running',
      startedAt,
      tries: step.tries + 1,
      round,
    });
    this.startAround(step, at);
  }

  /** After a retry, a group goes on without starting anew. */
  private startAround(step: StepView, at: string): void {
    let group = this.steps.get(step.parent ?? '');
    for (; group?.status === 'pending'; group = this.steps.get(group.parent ?? ''))
      Object.assign(group, { status: 'running', startedAt: at });
  }

  /** Nothing of the last round stays: not its tries and checks, and not the items of its lists. */
  private clear({ id }: StepView, anew: StepView): void {
    this.steps.set(id, anew);
    const inside = (this.children.get(id) ?? []).flatMap((each) => this.steps.get(each) ?? []);
    if (inside.some((step) => step.id.endsWith(']'))) this.children.delete(id);
    for (const step of inside) this.clear(step, pending(step));
  }

  private expand(
    { id: parent, type, deps, until, maxIterations, finally: isLast }: StepView,
    event: EventOf<'step.expanded'>,
  ): void {
    const items = Array.from({ length: event.items }, (_, index): StepOutline => {
      const item = event.values?.[index];
      return { id: `${parent}[${index}]`, type, deps, parent, item, until, maxIterations, finally: isLast };
    });
    this.replace(parent, items, new Set(event.kept?.map((index) => `${parent}[${index}]`)));
  }
}

const NO_OUTLINE = {
  description: undefined,
  until: undefined,
  maxIterations: undefined,
  maxParallel: undefined,
};

function pending(step: StepOutline): StepView {
  const { id, type, description, deps, parent, item, until, maxIterations, maxParallel } = step;
  const outline = {
    id,
    type,
    description,
    deps,
    parent,
    item,
    until,
    maxIterations,
    maxParallel,
    finally: step.finally,
  };
  return {
    ...outline,
    status: 'pending',
    output: null,
    error: null,
    tries: 0,
    startedAt: null,
    endedAt: null,
    checks: [],
  };
}

function reopened(step: StepView): StepView {
  return { ...pending(step), round: step.round, tries: step.tries, checks: step.checks };
}

function showOutput(step: StepView, output: Output): void {
  Object.assign(step, output);
  for (const key of ['truncated', 'blob', 'cut', 'unknown'] as const)
    if (output[key] === undefined) delete step[key];
}

function showUndo(step: StepView, undo: StepView['undo']): void {
  step.undo = undo;
  if (undo?.status === 'completed') step.undone = true;
  if (undo?.status === 'failed') step.undoFailed = true;
  else delete step.undoFailed;
}
