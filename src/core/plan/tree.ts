// A plan's steps at every depth: those of its groups, of the flows that it calls, and of `finally`.
import { isObject, type JsonObject } from '../json.js';
import type { Path } from './path.js';
import type { FlowStep, GroupStep, Plan, Step } from './schema.js';

export type Fields = Record<string, unknown>;
export type StepHolder = Pick<Plan, 'steps' | 'finally'>;

export function holdsSteps(def: Step): def is GroupStep | FlowStep {
  return def.type === 'group' || def.type === 'flow';
}

/** What has the steps inside this one: a group itself, or the flow that it calls. */
export function holderOf(def: Step): StepHolder | undefined {
  return def.type === 'group' ? def : def.type === 'flow' ? def.definition : undefined;
}

export function innerSteps(def: Step): Step[] {
  return holderOf(def)?.steps ?? [];
}

/** Each step with its path, a group before its steps. */
export function* allSteps(plan: StepHolder, base: Path = []): Generator<[Step, Path]> {
  for (const list of ['steps', 'finally'] as const) {
    for (const [index, step] of (plan[list] ?? []).entries()) {
      const at = [...base, list, index];
      yield [step, at];
      if (step.type === 'group') yield* allSteps(step, at);
      if (step.type === 'flow' && step.definition) yield* allSteps(step.definition, [...at, 'definition']);
    }
  }
}

/** A list of steps as it was written, whatever is wrong with it. */
export function draftSteps(list: unknown): Fields[] {
  return Array.isArray(list) ? list.map((step): Fields => (isObject(step) ? step : {})) : [];
}

export interface DraftStep<T = Fields> {
  step: T;
  at: Path;
  /** The groups and flow steps around it, outermost first. */
  within: T[];
}

/** `allSteps` for a plan that no schema has read: it may have errors, or come from an event. */
export function allDraftSteps(holder: JsonObject): Generator<DraftStep<JsonObject>>;
export function allDraftSteps(holder: Fields, base?: Path, within?: Fields[]): Generator<DraftStep>;
export function* allDraftSteps(holder: Fields, base: Path = [], within: Fields[] = []): Generator<DraftStep> {
  for (const list of ['steps', 'finally']) {
    for (const [index, step] of draftSteps(holder[list]).entries()) {
      const at = [...base, list, index];
      yield { step, at, within };
      if (step.type === 'group') yield* allDraftSteps({ steps: step.steps }, at, [...within, step]);
      if (step.type === 'flow' && isObject(step.definition))
        yield* allDraftSteps(step.definition, [...at, 'definition'], [...within, step]);
    }
  }
}
