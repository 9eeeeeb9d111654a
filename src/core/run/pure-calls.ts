// The calls that only work out values. They need no journal, so they may be made any number of times.
import type { Json, JsonObject } from '../json.js';
import type { Plan } from '../plan/schema.js';
import type { Settings } from '../plan/settings.js';
import type { Output } from '../view/schema.js';
import type { CallScope, StepResult } from './scope.js';

/** Works out a step's condition, its items, its settings or its message. */
export interface PrepareCall {
  kind: 'prepare';
  scope: CallScope;
  when?: string;
  forEach?: Json;
  settings?: Settings;
  message?: string;
}

export type Prepared =
  | { kind: 'ready'; message?: string; settings?: Settings }
  | { kind: 'skipped' }
  /** An item is null where the step's condition is false for it. */
  | { kind: 'items'; items: (Output | null)[] };

/** Builds one output from others. */
export interface ComposeCall {
  kind: 'compose';
  shape:
    /** A part has `items` if it fanned out and failed. */
    | { as: 'merge' | 'list'; parts: (StepResult & { items?: StepResult[] })[] }
    | { as: 'template'; template: Json; scope: CallScope }
    | { as: 'expression'; source: string; scope: CallScope }
    /** A called flow's. */
    | { as: 'inputs'; given: JsonObject; declared: Plan['inputs']; scope: CallScope }
    | { as: 'value'; value: Json };
}
