// What validation makes of a plan.
import type { Plan, Problem } from './schema.js';

/** How one step is tied to the others. No list holds its own id. `../ID` is a step outside its group. */
export interface Links {
  /** Must complete first: `deps` in written order, then the steps that its references name. */
  needs: string[];
  /** Named only in `when`: must have ended, however. */
  after: string[];
  /** Like `needs`, for steps that have ended before it can start: those outside its group, or before `finally`. */
  outer?: string[];
  /** Whose outputs its references and its condition read. */
  reads: string[];
  /** Those of `reads` that it can start without knowing: it only shows them, tests their status or undoes by them. */
  unneeded?: string[];
  /** Those of `reads` that only give it its list. */
  listOnly?: string[];
  /** Its checks, its `until` or its next round read its own output. */
  checksOwnOutput?: true;
  /** Of a group or a called flow. */
  inner?: PlanLinks;
}

/** `links[i]` belongs to `steps[i]`, and `finally[i]` likewise. */
export interface PlanLinks {
  links: Links[];
  finally?: Links[];
  /** Those of the steps that its own `output`, `accept` and `until` read. */
  reads: string[];
}

/** `checked` is set only without errors, and only such a plan has warnings: they never stop a run. */
export interface Validation {
  checked?: CheckedPlan;
  errors: Problem[];
  warnings: Problem[];
}

/** A plan that passed validation. Each flow that it calls is in it, as that step's `definition`. */
export interface CheckedPlan extends PlanLinks {
  plan: Plan;
  /** It names `run`, and so gets a scratch folder. */
  namesRun?: true;
}
