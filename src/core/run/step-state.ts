// The part of a run's state that is kept for each step.
import type { Links } from '../plan/checked.js';
import type { Effect, Step } from '../plan/schema.js';
import type { Json } from '../json.js';
import type { Settings } from '../plan/settings.js';
import type { Output, RunError } from '../view/schema.js';
import type { ToolCall } from './call.js';
import type { EndStatus, StepResult } from './scope.js';

/**
 * A stretch of a run in which each step does its work at most once. A retry, a revision of the plan, a
 * wind-down and a list's lost outputs being given each begin the next. Where a field of this type is absent, it is the first: 0.
 */
export type Epoch = number;

/**
 * Why work may be gone: its files were restored, it was done by the run that this one was forked from,
 * a `finally` step that names it did not end well, or it is an earlier round that was undone.
 */
export type Missing = 'restored' | 'forked' | 'cleaned' | 'undone';

/** Where a loop stands, and all that is kept of its earlier rounds. A group's opener holds the group's. */
export interface Loop {
  /** Its earlier rounds' undos carry this. */
  id: number;
  round: number;
  previous?: Output;
  /** The round in which it last ran out. A retry gives it its `maxIterations` anew. */
  spent?: number;
  /** How many effects of its earlier rounds still stand, and whether a fork could repeat any: one outside the run's files, or in those that it began with. */
  effects: number;
  outside?: true;
  /** The digests of the `once` actions among them. */
  actions?: string[];
  /** The count of the run's undos when the live round began. */
  undosBefore: number;
  /** As for `Work`. */
  doneIn?: Epoch;
  keptIn?: Epoch;
  allowedIn?: Epoch;
  missing?: Missing;
}

/** One finished execution of a step or an item. */
export interface Work {
  output: Output;
  entry?: string;
  effect?: Effect;
  /** It rests on its dependencies as they were then. */
  doneIn?: Epoch;
  /** A person chose to keep it, on its dependencies as they were then. */
  keptIn?: Epoch;
  /** The id of its `Undo`. */
  undo?: number;
  /** The step was defined otherwise when it did this. */
  redefined?: true;
  /** The digest of what the step did then, once the plan no longer says. */
  action?: string;
  /** It was found to have happened only after the plan had dropped its step. */
  unforeseen?: true;
  /** When a person last allowed the plan's steps to repeat it. */
  allowedIn?: Epoch;
  missing?: Missing;
  /** The run is a fork, and began with it. */
  inherited?: true;
  /** It is shown as stale. */
  stale?: true;
  /** The next try goes on from it to the checks, whatever its effect. */
  checksOnly?: true;
}

/** How to reverse one effect, with the values of its moment. */
export interface Undo {
  id: number;
  /** The step or item that had the effect, and the step of the plan that this belongs to. */
  step: string;
  node: string;
  call: Omit<ToolCall, 'position' | 'step'>;
  /** Steps that did work on top of the effect, and that a later plan no longer ties to it. */
  unhooked?: string[];
  /** The loop in one of whose earlier rounds the effect happened. */
  loop?: number;
  triedIn?: Epoch;
  /** The position of a call that began it and has not been heard from. */
  resumes?: string;
  /** It ran and failed, so nobody knows how much of the effect is left. */
  failed?: true;
  error?: RunError;
}

/** The latest time that something happened to a step, however far back, that a step rests on. */
export interface Cause {
  step: string;
  epoch: Epoch;
}

/** What a step, or one item of it, has done so far. */
export interface StepState {
  id: string;
  /** The step as defined; for an item, the step that fanned out. */
  node: string;
  status: 'pending' | 'running' | EndStatus;
  /** What it does when it is next woken. `wait` ends a wait, `repeat` begins a round and `retry` a try. */
  stage: 'prepare' | 'work' | 'check' | 'gather' | 'until' | 'wait' | 'repeat' | 'retry';
  /** Rises with every try and undo, and never resets: a call's key is made from it. */
  try: number;
  failures: number;
  checksPassed: number;
  /** The tokens of the checks that were approved with this try's command. */
  checksApproved?: string[];
  gatesOpened: number;
  /** `queued` for a slot, or `holding` one. */
  slot?: 'queued' | 'holding';
  /** Calls that go on once the step has a slot again. */
  held?: string[];
  item?: Output;
  items?: { count: number; open: number };
  /** Of a group with `forEach`, whose items are groups: as `items` and `former`. */
  groups?: { count: number; former: string[] };
  /** A step inside it has failed, so nothing more starts there. */
  failing?: RunError;
  /** Of a list with `maxParallel`: the items before `end` have been let in, and `open` of them have not ended. */
  window?: { end: number; open: number };
  /** It waits for earlier items of a step with `maxParallel`. */
  beyondWindow?: true;
  loop?: Loop;
  /** It has a timer. */
  asleep?: true;
  /** The event that it took. */
  event?: { name: string; data: Json };
  /** Its settings that hold references, filled in for this try. */
  settings?: Settings;
  /** Of an opener: why its group was skipped. */
  reason?: string;
  /** Items that its list no longer has, and that take their work with them if they come back. */
  former?: string[];
  /** It has no place in the plan: a former item, or what a replaced step did. */
  aside?: true;
  /** The step's own call succeeded, whatever its checks say. */
  work?: Work;
  /** A call that was cut short, as it was made and would be undone. Nobody has yet said whether it took effect. */
  interrupted?: Pick<Work, 'redefined' | 'action' | 'missing'> & {
    call: ToolCall;
    undo?: Undo['call'];
    madeIn?: Epoch;
    /** It was made in a later round of a loop that has started over. */
    bygone?: true;
  };
  /** The position of an interrupted call. With the same values, the next call takes over its key. */
  resumes?: string;
  /** A call or a gate is finding out what became of its earlier work or undo. */
  settling?: true;
  /** One of its calls may have changed something other than the run's files. */
  outside?: true;
  /** Its agent's latest try that failed, of which the next is told, and the copy in which it worked. */
  failedTry?: { copy?: string; error: RunError };
  error?: RunError;
  undone?: true;
  /** The output that it had before it was reopened. */
  lastOutput?: Output;
  /** Results that it started on, of steps that were reopened while it ran. It goes on with these. */
  startedOn?: StepResult[];
  /** It is pending only to be looked at again, so it does not count as work that is still to run. */
  incidental?: true;
  /** When it joined the plan, last began to work, was last undone, and last gave another output than before. */
  addedIn?: Epoch;
  ranIn?: Epoch;
  undoneIn?: Epoch;
  changedIn?: Epoch;
  /** When a restore last took its changes to files back, which counts as undoing it. */
  restoredIn?: Epoch;
  /** The undo of an earlier effect that ran after its own, and may have taken that too. */
  overtaken?: Cause;
  /** When work that it had finished was last set to run again. */
  repeatedIn?: Epoch;
}

/** A node is a step as the plan defines it, with its place in the graph. */
export interface StepNode {
  def: Step;
  links: Links;
  author: 'person' | 'model';
  /** Steps that must end before this one starts, and have not yet. */
  blockers: number;
  dependants: string[];
  /** Steps that name this one only in `when`. */
  watchers: string[];
  released: boolean;
  /** Why a dependency keeps this step from running. */
  spoiled?: string;
  /** It was kept from before, and lets its dependants go only once it has been found to stand. */
  unvetted?: true;
  /** A dependency that a revision replaced while this step was frozen. Without it, the step cannot run again. */
  cutOffFrom?: string;
  definedIn?: Epoch;
  /** What ran again, was undone or was given new dependencies before it. `listed` reaches it only through its `forEach` list. */
  restsOn?: { ran?: Cause; listed?: Cause; undone?: Cause; rewired?: Cause };
  /** When the oldest approval before it was given. Absent if there is none. */
  approvedIn?: Epoch;
  /** Work that is still to run rests on it. */
  feedsWork?: true;
}
