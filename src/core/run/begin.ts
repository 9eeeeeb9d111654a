import type { CheckedPlan } from '../plan/checked.js';
import type { ShownInputs } from '../view/inputs.js';
import { STATE_VERSION } from './call.js';
import { authorOfGiven, propose, startPlanning } from './planning/proposal.js';
import { emit, type RunSpec, type RunState } from './state.js';

/** The state of a new run, which has a plan or else a goal. */
export function begin(spec: RunSpec, plan: CheckedPlan | null, nowMs: number, shown?: ShownInputs): RunState {
  const state = blankState(spec, nowMs, shown);
  if (plan) propose(state, { kind: 'planned', plan, author: authorOfGiven(spec) });
  else startPlanning(state, spec.goal ?? '');
  return state;
}

/** A run that has started, and has nothing to do yet. */
export function blankState(spec: RunSpec, nowMs: number, shown?: ShownInputs): RunState {
  const state: RunState = {
    version: STATE_VERSION,
    spec,
    nowMs,
    startedAt: new Date(nowMs).toISOString(),
    phase: 'planning',
    plan: null,
    proposal: null,
    epoch: 0,
    nodes: {},
    steps: {},
    counts: { steps: 0, ended: 0, started: 0, calls: 0, gates: 0, tries: 0, undos: 0 },
    due: { now: [], slot: [], writeLock: [] },
    writeLock: null,
    slotsTaken: 0,
    calls: {},
    queue: [],
    flying: 0,
    sleepers: [],
    conversations: {},
    unsettledUses: {},
    passedModels: [],
    ledger: {
      spent: { microUsd: 0, tokens: 0, modelCalls: 0 },
      reserved: { microUsd: 0, tokens: 0, modelCalls: 0 },
      waiting: [],
      priced: true,
    },
    replanning: {
      triggers: [],
      round: null,
      count: 0,
      failedPlans: [],
      guidance: [],
      unwatched: [],
      onHold: [],
    },
    cancels: [],
    gates: {},
    openGates: 0,
    endedGates: {},
    expiries: [],
    budgetGate: null,
    overBudget: [],
    undos: [],
    checksPassed: 0,
    clock: { usedMs: 0, sinceMs: nowMs },
    halt: null,
    closing: false,
    result: null,
    seq: 0,
    published: 0,
    outbox: [],
  };
  const { id, source, goal, flow, workItem, workspace, queue, budget, startedBy = null } = spec;
  const given = {
    startedBy,
    origin: spec.origin,
    planFile: spec.planFile,
    forkedFrom: spec.forkedFrom,
    follows: spec.follows,
    accept: spec.accept.length > 0 ? spec.accept : undefined,
    planOnly: spec.planOnly || undefined,
    ...shown,
    inputsBlob: spec.inputs.blob,
  };
  emit(state, { type: 'run.started', id, source, goal, flow, workItem, workspace, queue, budget, ...given });
  return state;
}
