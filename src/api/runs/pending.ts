// A decision is a signal in the run's history before any worker has judged it, so every API process can see it.
import { z } from 'zod';
import type { Json, JsonObject } from '../../core/json.js';
import { planSchema, type Problem } from '../../core/plan/schema.js';
import { type JudgeCall, STATE_VERSION } from '../../core/run/call.js';
import { objectionToAnswers } from '../../core/run/gates/approval.js';
import { editNeeded } from '../../core/run/gates/decisions.js';
import { objectionTo, objectionToEdit } from '../../core/run/gates/signal.js';
import type { Decision } from '../../core/run/gate-state.js';
import { needsSeveralMore, type Objection, withApproval } from '../../core/view/quorum.js';
import type { GateView, OpenedGate, RunView } from '../../core/view/schema.js';
import { readRecord, recordText } from '../../platform/store/records.js';
import { type Bucket, digest, type Store } from '../../platform/store/store.js';
import { narrowed, toolsOf } from '../../worker/calls/granted-tools.js';
import { judgeAnswers, judgeArguments, judgeValue } from '../../worker/calls/judge.js';
import type { RunsDeps } from './deps.js';
import type { Reading } from './timeline.js';

const markSchema = z.object({ run: z.string() });
/** A run that waits is read every second or two, and checking an edit is not cheap. */
const objections = new WeakMap<Decision, Objection | undefined>();

/** Why the run would ignore this decision on an open gate, as far as that can be told without a worker. */
export async function foreseeObjection(
  deps: RunsDeps,
  reading: Reading,
  gate: OpenedGate,
  decision: Decision,
): Promise<Objection | undefined> {
  const objection = objectionTo(decision, gate);
  if (objection || decision.decision === 'reject') return objection;
  if (gate.answers) return objectionToAnswers(gate, answersIn(gate, decision));
  const edit = decision.edit ?? (gate.fields && {});
  const errors = edit === undefined ? lackOfEdit(gate) : await problemsOfEdit(deps, reading, gate, edit);
  return errors.length === 0 ? undefined : objectionToEdit(errors);
}

/** With their defaults. Undefined if the gate asks for none, or they do not fit. */
export function answersIn({ fields }: OpenedGate, { edit }: Decision): JsonObject | undefined {
  const judged = fields && judgeAnswers(fields, edit ?? {});
  return judged?.kind === 'valid' && judged.edit.of === 'approval' ? judged.edit.answers : undefined;
}

function lackOfEdit(gate: OpenedGate): Problem[] {
  const message = editNeeded(gate);
  return message === undefined ? [] : [{ code: 'missing_field', path: 'edit', message }];
}

/** The decisions that a worker will apply to a gate, unless it finds a fault that only it can see. */
export interface Pending {
  /** Approvals that will leave it open. */
  partial: Decision[];
  /** The gate once it has counted those. */
  foreseen: GateView;
  /** The decision that will end it. */
  final?: Decision;
}

export async function foreseeDecisions(deps: RunsDeps, reading: Reading, gate: GateView): Promise<Pending> {
  const partial: Decision[] = [];
  let foreseen = gate;
  for (const decision of reading.unjudged.filter((each) => each.gate === gate.id && gate.status === 'open')) {
    if (!objections.has(decision))
      objections.set(decision, await foreseeObjection(deps, reading, foreseen, decision));
    if (objections.get(decision)) continue;
    if (decision.decision === 'reject' || !needsSeveralMore(foreseen))
      return { partial, foreseen, final: decision };
    partial.push(decision);
    const at = new Date(decision.atMs).toISOString();
    foreseen = withApproval(foreseen, { ...decision, at, answers: answersIn(gate, decision) });
  }
  return { partial, foreseen };
}

/** The last of those decisions. */
export async function pendingOn(
  deps: RunsDeps,
  reading: Reading,
  gate: GateView,
): Promise<Decision | undefined> {
  const { partial, final } = await foreseeDecisions(deps, reading, gate);
  return final ?? partial.at(-1);
}

export function withPending<Gate extends GateView>(gate: Gate, pending: Decision | undefined): Gate {
  if (!pending) return gate;
  const { decision, by, comment, edit, remember, atMs } = pending;
  return { ...gate, pending: { decision, by, comment, edit, remember, at: new Date(atMs).toISOString() } };
}

/** The run's gates, each with its pending decision if it has one. */
export async function gatesOf(deps: RunsDeps, reading: Reading): Promise<GateView[]> {
  const { gates } = reading.log.view();
  if (reading.unjudged.length === 0) return gates;
  return Promise.all(gates.map(async (gate) => withPending(gate, await pendingOn(deps, reading, gate))));
}

/** Temporal's index does not show signals, so a mark in the store tells the inbox which histories to read. */
export function markPending({ store }: RunsDeps, run: string): Promise<void> {
  return marksIn(store).write(`runs/${digest(run)}`, recordText({ run }));
}

/** The marked runs that still have a decision to judge. The other marks are removed. */
export async function markedRuns({ store, timelines }: RunsDeps): Promise<string[]> {
  const marks = marksIn(store);
  const runs: string[] = [];
  for (const name of await marks.list('runs')) {
    const mark = await readRecord(marks, `runs/${name}`, markSchema);
    const reading = mark && (await timelines.of(mark.run).find());
    if (mark && reading?.unjudged.length) runs.push(mark.run);
    else await marks.remove(`runs/${name}`);
  }
  return runs;
}

function marksIn(store: Store): Bucket {
  return store.bucket('inbox', 'pending decisions');
}

const planSubjectSchema = z.object({
  plan: planSchema
    .pick({ budget: true, inputs: true, snapshots: true, isolate: true, apply: true, concurrency: true })
    .strip(),
  diff: z.object({ frozen: z.array(z.string()) }).optional(),
});

/**
 * What a worker would find wrong with an edit, by the worker's own code. Finding nothing promises nothing:
 * only a worker knows whether its permissions deny an edited call.
 */
async function problemsOfEdit(
  deps: RunsDeps,
  { log, execution }: Reading,
  gate: OpenedGate,
  edit: Json,
): Promise<Problem[]> {
  const { temporal, store, toolbox } = deps;
  if (gate.kind === 'tool') {
    const { tool: name = 'bash' } = gate.subject;
    if (name === 'bash') return judgeArguments('command', edit);
    // Asking for a tool that is not known yet would start its server.
    const known = (await toolbox.list()).find((info) => info.name === name);
    const tool = known && (await toolbox.get(known.name));
    return tool ? judgeArguments(tool, edit) : [];
  }
  const view = log.view();
  const spec = await temporal.specOf(view.id, execution);
  if (!spec) return [];
  const run = { id: view.id, workspace: spec.workspace, tools: spec.tools, grant: spec.grant };
  const bounds = gate.kind === 'plan' ? boundsOf(view, gate) : undefined;
  const about = (['undo', 'output', 'repeat'] as const).find((each) => each === gate.subject.about);
  const verdict = await judgeValue(
    deps,
    { kind: 'judge', gate: gate.kind, edit, fields: gate.fields, bounds, about, run, version: STATE_VERSION },
    async () => narrowed(await deps.rules(), await toolsOf(store, run)),
  );
  return verdict.kind === 'invalid' ? verdict.errors : [];
}

/** The gate shows all that binds the edit of its plan, but for the run's limit on steps. */
function boundsOf({ goal, budget }: RunView, { subject }: OpenedGate): JudgeCall['bounds'] {
  const { plan, diff } = planSubjectSchema.parse(subject);
  return { ...plan, frozen: diff?.frozen ?? [], maxSteps: goal === null ? undefined : budget.maxSteps };
}
