import { Activity } from './activity.js';
import type { EventOf, RunEvent } from './events.js';
import { foldFiles, isFilesEvent } from './fold-files.js';
import { StepFold } from './fold-steps.js';
import { foldInterventions } from './interventions.js';
import { childrenIn } from './nesting.js';
import { withApproval } from './quorum.js';
import type { GateView, RunView, StepView } from './schema.js';
import { foremost, type Sleeping } from './waits.js';
import { Spending } from './spending.js';

type Rest = Omit<RunView, 'steps' | 'gates' | 'progress' | 'usage' | 'notices'>;

/** Builds the view of a run from its events, at a constant cost for each. */
export class RunFold {
  private run: Rest | undefined;
  private readonly steps = new StepFold();
  private readonly gates = new Map<string, GateView>();
  private readonly spending = new Spending();
  private readonly activity = new Activity((id) => this.steps.get(id));

  add(event: RunEvent): void {
    if (event.type === 'run.started') this.run = started(event);
    const run = this.head();
    run.seq = event.seq;
    this.activity.add(event);
    foldInterventions(run.interventions, event);
    if (event.type === 'plan.adopted') this.adopt(run, event);
    else if (event.type === 'steps.placed') this.steps.place(event);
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
    const steps = this.steps.all().map((step): StepView => {
      const status = step.endedAt === null && waiting.has(step.id) ? 'waiting' : step.status;
      // After a retry, only its start tells whether a loop goes on or begins anew.
      const round = step.startedAt === null ? undefined : step.round;
      return { ...step, status, round, usage: this.spending.of(step.id), checks: [...step.checks] };
    });
    this.activity.describe(steps, open, run);
    markUndoneInside(steps);
    const doing = this.activity.ofRun(run);
    const sleeping = doing ? undefined : sleepingOf(steps);
    const live = steps.filter((step) => !step.superseded && !step.finally);
    const ended = live.filter((step) => step.endedAt !== null).length;
    const progress =
      run.status === 'completed' ? 100 : Math.min(99, Math.floor((100 * ended) / (live.length || 1)));
    const status = run.status === 'running' && open.length > 0 ? 'waiting' : run.status;
    const [usage, notices] = [this.spending.usage(), this.spending.notices()];
    return {
      ...run,
      ...(doing && { doing }),
      ...(sleeping && { sleeping }),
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

  /** One step as its own events have left it, at a constant cost. */
  step(id: string): StepView | undefined {
    return this.steps.get(id);
  }

  private head(): Rest {
    if (!this.run) throw new Error("A run's events begin with run.started");
    return this.run;
  }

  private adopt(run: Rest, event: EventOf<'plan.adopted'>): void {
    const { revision, rationale, author } = event;
    run.plan = { revision, rationale, author };
    this.steps.adopt(event);
  }

  private addToStep(event: RunEvent & { step: string }): void {
    if (!this.steps.get(event.step) || ('earlier' in event && event.earlier)) return;
    this.spending.end(event.step);
    this.steps.add(event);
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
        this.steps.retry(event.steps);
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
    this.steps.end(at, run.error);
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

function markUndoneInside(steps: StepView[]): void {
  if (!steps.some(({ undone }) => undone)) return;
  const inside = childrenIn(steps);
  // A step comes before those inside it.
  for (const step of steps.toReversed()) {
    const parts = inside(step.id).filter(({ status }) => status !== 'skipped');
    if (step.status !== 'completed' || !parts.some(({ undone, undoneInside }) => undone ?? undoneInside))
      continue;
    step.undoneInside = parts.every(({ undone, undoneInside }) => undone ?? undoneInside === 'all')
      ? 'all'
      : 'some';
  }
}

function sleepingOf(steps: StepView[]): Sleeping | undefined {
  const sleepers = steps.flatMap(({ id, sleep }) => (sleep ? [{ ...sleep, step: id }] : []));
  const first = foremost(sleepers.sort((a, b) => Date.parse(a.until) - Date.parse(b.until)));
  if (!first) return undefined;
  const inside = childrenIn(steps);
  const works = ({ id, status, waitsFor, sleep }: StepView): boolean =>
    status === 'running' &&
    !sleep &&
    waitsFor === undefined &&
    inside(id).every(({ endedAt }) => endedAt !== null);
  return steps.some(works) ? undefined : { ...first, others: sleepers.length - 1 };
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
