// What the client shares with the service. These types are public, so they need nothing of Node.
import type { JsonObject } from '../json.js';
import type { Effect, Plan, Problem } from '../plan/schema.js';
import type { GateView, RunStatus, RunSummary, RunView } from '../view/schema.js';

export interface Page<T> {
  items: T[];
  /** The `cursor` of the next page. */
  next: string | null;
}

export interface PageQuery {
  limit?: number;
  cursor?: string;
}

export interface RunFilter extends PageQuery {
  status?: RunStatus;
  flow?: string;
  workItem?: string;
  /** A part of the id, goal, flow or work item, in any case. */
  q?: string;
  /** Runs that started from this moment on: `2030-01-31` (UTC), `2030-01-31T12:00:00Z`, or `7d` ago. */
  since?: string;
  /** Runs that started before this moment. */
  until?: string;
}

export interface InboxGate extends GateView {
  run: string;
  /** What its run is for. A 0.1.0 service sends none. */
  summary?: Pick<RunSummary, 'goal' | 'flow' | 'workItem' | 'startedBy'>;
}

/** A registered flow. One whose file is broken is listed with its errors. */
export interface FlowEntry {
  name: string;
  /** Its path on the service's machine. A 0.1.0 service sends none. */
  file?: string;
  description?: string;
  inputs: NonNullable<Plan['inputs']>;
  errors: Problem[];
  warnings: Problem[];
}

/** The answer to a start. */
export interface StartedRun extends RunView {
  /** What is surely wrong with the plan, which runs all the same. A 0.1.0 service sends none. */
  warnings?: Problem[];
}

/** A tool as a run records it at its start, and as models and people are told of it. */
export interface ToolInfo {
  name: string;
  description: string;
  effect: Effect;
  origin: 'built_in' | 'mcp' | 'custom';
  inputSchema: JsonObject;
  /** What its MCP server tells models about using its tools. */
  instructions?: string;
}

/** Why a module's or a server's tools cannot be used. `source` is the module's path, or `mcp.NAME`. */
export interface ToolProblem {
  source: string;
  message: string;
}

export interface ToolListing extends Page<ToolInfo> {
  problems: ToolProblem[];
}

/** The runs that were removed, or would be. `bytes` is what they take in the store. */
export interface Pruned {
  dryRun: boolean;
  runs: { id: string; endedAt: string; bytes: number }[];
  /** Old enough, and kept because their copies have changes that were never applied. */
  spared?: string[];
  bytes: number;
}
