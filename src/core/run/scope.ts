import type { Output, RunError } from '../view/schema.js';

export type EndStatus = 'completed' | 'failed' | 'skipped' | 'cancelled';

export interface StepResult {
  id: string;
  status: EndStatus;
  output: Output | null;
  error: RunError | null;
  /** In a check or an undo: this is the step itself. */
  own?: true;
}

/** The values that a call's references may read. */
export interface CallScope {
  inputs: Output;
  item?: Output;
  /** `index`, `iteration`, `previous` and `run`. A step's id wins over these. */
  named?: Record<string, Output>;
  /** References name each by the last part of its id. Of two with one name, the later wins. */
  steps: StepResult[];
  /** In a called flow: the run's inputs from which each of its own was made, or null if it holds an untrusted value. */
  inputsFrom?: Record<string, string[] | null>;
  /** A path into a skipped step gives null. */
  joinsAny?: true;
  /** Numbers in text are read as doubles, and a cut output as it is: the values with which the call began. */
  lossy?: true;
}

/** The output of work that happened out of Belay's sight. It is not empty: nothing may act on it. */
export const UNKNOWN_OUTPUT: Output = { output: null, unknown: true };
