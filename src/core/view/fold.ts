import { Activity } from './activity.js';
import type { EventOf, RunEvent } from './events.js';
import { foldFiles, isFilesEvent } from './fold-files.js';
import { interventionOf } from './interventions.js';
import { withApproval } from './quorum.js';
import type { GateView, RunView, StepOutline, StepView } from './schema.js';
import { Spending } from './spending.js';

type Rest = Omit<RunView, 'steps' | 'gates' | 'progress' | 'usage' | 'notices'>;

/** Builds the view of a run from its events, at a constant cost for each. */
export class RunFold {
  private run: Rest | undefined;
  private readonly steps = new Map<string, StepView>();
  private readonly gates = new Map<string, GateView>();
  private readonly itemCounts = new Map<string, number>();
  private readonly spending = new Spending();
  private readonly activity = new Activity();
  private order: string[] = [];

  add(event: RunEvent): void {
    if (event.type === 'run.started') this.run = started(event);
    const run = this.head();
    run.seq = event.seq;
    this.activity.add(event);
    const intervention = interventionOf(event, run.interventions);
    if (intervention) run.interventions.push(intervention);
    if (event.type === 'plan.adopted') this.adopt(run, event);
    else if (event.type === 'check.started') return;
    else if (event.type === 'check.ended') (this.steps.get(event.step ?? '') ?? run).checks.push(event.check);
    else if (isFilesEvent(event)) run.files = foldFiles(run.files, event);
    else if ('agent' in event) this.spending.add(event);
    else if ('gate' in event) this.addToGate(event);
    else if ('step' in event) this.addToStep(event);
    else this.addToRun(run, event);
  }

  view(): RunView {
    const run = this.head();
    const gates = [...this.gates.values()].map((gate) => ({ ...gate }));
    const open = gates.filter((gate) => gate.status === 'open');
    const waiting = new Set(open.map((gate) => gate.step));
    const steps = this.order
      .flatMap((id) => this.withItems(id))
      .map((step): StepView => {
        const status = step.endedAt === null && waiting.has(step.id) ? 'waiting' : step.status;
        return { ...step, status, usage: this.spending.of(step.id), checks: [...step.checks] };
      });
    this.activity.describe(steps, open, run);
    const doing = this.activity.ofRun(run);
    const live = steps.filter((step) => !step.superseded);
    const ended = live.filter((step) => step.endedAt !== null).length;
    const progress =
      run.status === 'completed' ? 100 : Math.min(99, Math.floor((100 * ended) / (live.length || 1)));
    const status = run.status === 'running' && open.length > 0 ? 'waiting' : run.status;
    const [usage, notices] = [this.spending.usage(), this.spending.notices()];
    return {
      ...run,
      ...(doing && { doing }),
      status,
      progress,
      steps,
      gates,
      usage,
      notices,
      checks: [...run.checks],
      interventions: [...run.interventions],
    };
  }

  private head(): Rest {
    if (!this.run) throw new Error("A run's events begin with run.started");
    return this.run;
  }

  private withItems(id: string): StepView[] {
    const items = Array.from({ length: this.itemCounts.get(id) ?? 0 }, (_, index) => `${id}[${index}]`);
    const shown = this.steps.get(id)?.superseded ? [id] : [id, ...items];
    return shown.flatMap((each) => this.steps.get(each) ?? []);
  }

  private adopt(run: Rest, { revision, rationale, author, steps, kept }: EventOf<'plan.adopted'>): void {
    run.plan = { revision, rationale, author };
    const listed = new Set(steps.map((step) => step.id));
    const frozen = new Set(kept);
    // A step that failed stays in sight, even once the plan has no place for it.
    const failed = this.order
      .flatMap((id) => this.steps.get(id) ?? [])
      .filter(({ id, status }) => status === 'failed' && !listed.has(id));
    for (const step of failed) step.superseded = true;
    this.order = [...listed];
    this.order.splice(this.order.findLastIndex((id) => frozen.has(id)) + 1, 0, ...failed.map(({ id }) => id));
    for (const step of steps) {
      const earlier = this.steps.get(step.id);
      if (earlier && frozen.has(step.id)) {
        Object.assign(earlier, { description: undefined }, step);
        continue;
      }
      const { tries = 0, checks = [] } = earlier ?? {};
      this.steps.set(step.id, { ...pending(step), tries, checks });
      this.itemCounts.delete(step.id);
    }
  }

  private addToRun(run: Rest, event: RunEvent): void {
    switch (event.type) {
      case 'run.parked':
      case 'run.resumed':
        run.parked = event.type === 'run.parked';
        break;
      case 'run.queued':
        delete run.holds;
        run.queued = { key: event.key, holders: event.holders, place: event.place };
        break;
      case 'run.dequeued':
        delete run.queued;
        run.holds = event.key;
        break;
      case 'phase.changed':
        run.phase = event.phase;
        break;
      case 'budget.changed':
        run.budget = event.budget;
        break;
      case 'run.completed': {
        const { seq, at, type, ...output } = event;
        delete run.unknown;
        Object.assign(run, output, { status: 'completed', stopReason: 'completed' });
        return this.end(run, at);
      }
      case 'run.failed':
      case 'run.cancelled':
        run.status = event.type === 'run.failed' ? 'failed' : 'cancelled';
        run.stopReason = event.stopReason;
        run.error = event.error;
        return this.end(run, event.at);
      case 'run.retried':
        Object.assign(run, { status: 'running', stopReason: null, error: null, endedAt: null });
        run.workspace = event.workspace ?? run.workspace;
        if (event.planFile !== undefined) run.planFile = event.planFile ?? undefined;
        if (event.inputs)
          Object.assign(run, { inputs: event.inputs, truncatedInputs: event.truncatedInputs });
        for (const step of event.steps.flatMap((id) => this.steps.get(id) ?? []))
          this.steps.set(step.id, reopened(step));
        break;
      default:
    }
  }

  /** A terminated run had no chance to close its own steps and gates. */
  private end(run: Rest, at: string): void {
    this.spending.end();
    Object.assign(run, { phase: 'ended', parked: false, endedAt: at });
    delete run.queued;
    delete run.holds;
    for (const gate of this.gates.values()) if (gate.status === 'open') gate.status = 'closed';
    for (const step of this.steps.values()) {
      if (step.endedAt === null) Object.assign(step, { status: 'cancelled', endedAt: at });
      if (step.undo?.status === 'running')
        showUndo(step, { status: 'failed', error: run.error ?? undefined });
    }
  }

  private addToStep(event: RunEvent & { step: string }): void {
    const step = this.steps.get(event.step);
    if (!step || ('earlier' in event && event.earlier)) return;
    this.spending.end(step.id);
    switch (event.type) {
      case 'step.started':
        this.steps.set(step.id, {
          ...reopened(step),
          status: 'running',
          startedAt: step.endedAt === null ? (step.startedAt ?? event.at) : event.at,
          tries: step.tries + 1,
        });
        break;
      case 'step.expanded':
        return this.expand(step, event);
      case 'step.reopened':
        return void this.steps.set(step.id, reopened(step));
      case 'step.stale':
        step.stale = true;
        break;
      case 'step.output_given': {
        const { seq, at, type, step: id, ...output } = event;
        delete step.unknown;
        return void Object.assign(step, output);
      }
      case 'step.kept':
      case 'step.completed': {
        const { seq, at, type, step: id, ...output } = event;
        Object.assign(step, output, { status: 'completed', endedAt: at });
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

  private expand({ id: parent, type, deps }: StepView, event: EventOf<'step.expanded'>): void {
    this.itemCounts.set(parent, event.items);
    const kept = new Set(event.kept);
    for (let index = 0; index < event.items; index++) {
      if (kept.has(index)) continue;
      const id = `${parent}[${index}]`;
      const { tries = 0, checks = [] } = this.steps.get(id) ?? {};
      this.steps.set(id, { ...pending({ id, type, deps }), parent, tries, checks });
    }
  }

  private addToGate(event: RunEvent & { gate: string | null }): void {
    if (event.type === 'gate.opened') {
      const { seq, at, type, gate: id, ...shown } = event;
      this.gates.set(id, { id, ...shown, ...UNDECIDED, openedAt: at });
    }
    const gate = this.gates.get(event.gate ?? '');
    if (!gate) return;
    if (event.type === 'gate.partly_approved' || event.type === 'gate.approved')
      Object.assign(gate, withApproval(gate, event));
    if (event.type === 'gate.expired') gate.status = 'expired';
    if (event.type === 'gate.closed') gate.status = 'closed';
    if (event.type === 'gate.approved' || event.type === 'gate.rejected') {
      gate.status = event.type === 'gate.approved' ? 'approved' : 'rejected';
      Object.assign(gate, {
        decidedBy: event.by,
        decidedAt: event.at,
        comment: event.comment,
        edit: event.edit,
        remember: event.remember,
      });
    }
  }
}

export const UNDECIDED = { status: 'open', decidedBy: null, decidedAt: null, comment: null } as const;

function started({ seq, at, type, inputsBlob, ...head }: EventOf<'run.started'>): Rest {
  return {
    ...head,
    startedBy: head.startedBy ?? null,
    inputs: head.inputs ?? null,
    interventions: [],
    status: 'running',
    phase: 'planning',
    parked: false,
    stopReason: null,
    error: null,
    output: null,
    plan: null,
    checks: [],
    startedAt: at,
    endedAt: null,
    seq,
  };
}

function pending({ id, type, description, deps }: StepOutline): StepView {
  const blank = { output: null, error: null, tries: 0, startedAt: null, endedAt: null, checks: [] };
  return { id, type, description, deps, status: 'pending', ...blank };
}

function reopened(step: StepView): StepView {
  return { ...pending(step), parent: step.parent, tries: step.tries, checks: step.checks };
}

function showUndo(step: StepView, undo: StepView['undo']): void {
  step.undo = undo;
  if (undo?.status === 'completed') step.undone = true;
  if (undo?.status === 'failed') step.undoFailed = true;
  else delete step.undoFailed;
}
