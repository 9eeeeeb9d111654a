// What a run and its workers tell each other about files.
import type { ApplyMode } from '../../plan/schema.js';
import type { ChangesSubject } from '../../view/files.js';

/** What a run was asked to do about its files. */
export interface FilesSpec {
  /** Absent: only where a model can write. */
  snapshots?: boolean;
  isolate?: { apply: ApplyMode; protect?: string[] };
  /** Of a fork or a follow-up: the files that its copy begins with. */
  from?: { run: string; snapshot: string };
}

/** How far a run has got with its files. A run that takes no snapshots has none. */
export interface FilesState {
  /** Its first snapshot is taken beside the first steps while it is `opening`, and before any while it is `awaited`. */
  status: 'opening' | 'awaited' | 'open' | 'failed';
  touched: string[];
  warnings: string[];
}

/** What every call of such a run knows. */
export interface RunFiles {
  /** What a call does to the user's folder is recorded. With `required`, it does not run otherwise. */
  snapshots: 'required' | 'wanted' | 'off';
  /** The run works in a copy. */
  copy?: { protect?: string[] };
}

/** A step's own copy of the run's files. It lasts as long as its agent's conversation. */
export interface StepCopy {
  name: string;
  /** An earlier attempt's copy. This one begins with the same files. */
  like?: string;
  protect?: string[];
}

export type FilesTask =
  /** Takes the run's first snapshot. */
  | { do: 'open'; from?: FilesSpec['from'] }
  /** Fails as a check does if a protected file has changed. */
  | { do: 'guard' }
  /** Merges a step's copy into the run's files, or else those into the copy. */
  | { do: 'merge' }
  /** Ends the background processes of an agent's session. */
  | { do: 'stop'; session: string }
  /** With a `session`, it does that first. */
  | { do: 'discard'; session?: string }
  /** Sums up what the run's copy holds for the user's folder. */
  | { do: 'review' }
  | { do: 'apply'; hash: string };

export type FilesCall = FilesTask & {
  kind: 'files';
  /** Tells this call from others of its run, and stays the same when it is made again. */
  position: string;
  step: string | null;
  copy?: StepCopy;
};

export interface Touched {
  /** The first of them. */
  paths: string[];
  count: number;
}

/** `escaped`: in the user's folder, though the call worked in a copy. */
export type Changed = Touched & { snapshot: string; escaped?: true };

/** What a call leaves behind, however it ends. */
export interface Traces {
  changed?: Changed[];
  warnings?: string[];
  /** It may have changed something other than the files. */
  outside?: true;
  /** It may have left a process running. */
  background?: true;
}

export type Review = Omit<ChangesSubject, 'revisable'>;

export type FilesOutcome = { traces?: Traces } & (
  | { kind: 'opened' }
  | { kind: 'passed' }
  /** Null if there is nothing to apply. An `apply` answers this too, if it meets a conflict. */
  | { kind: 'reviewed'; review: Review | null }
  | { kind: 'applied'; touched: Touched; branches: string[] }
);

/** The input of the workflow `files`: a request about an ended run, which is in its bucket, or the end of a pruned one's files. */
export type Errand =
  | { do: 'restore' | 'apply'; run: string; id: string }
  | { do: 'drop'; repository: string; owner: string }
  | { do: 'drop_scratch'; name: string };
