import type { Readable } from 'node:stream';
import type { CommandsQuery, StepCommands } from '../../core/api/commands.js';
import type {
  Applied,
  ApplyRequest,
  Changes,
  DiffQuery,
  ForkRequest,
  Restored,
  RestoreRequest,
} from '../../core/api/files.js';
import type {
  FlowEntry,
  InboxGate,
  Page,
  PageQuery,
  Pruned,
  RunFilter,
  StartedRun,
  ToolListing,
} from '../../core/api/listings.js';
import type { Period } from '../../core/api/period.js';
import type {
  DecideRequest,
  PruneRequest,
  RetryRequest,
  RunSettings,
  StartRequest,
  SteerRequest,
} from '../../core/api/requests.js';
import type { SendRequest, Sent } from '../../core/api/send.js';
import type { Expense } from '../../core/api/usage.js';
import type { Json, JsonObject } from '../../core/json.js';
import type { Validation } from '../../core/plan/checked.js';
import type { RunEvent } from '../../core/view/events.js';
import type { LogPiece, PlanRevision, TranscriptMessage } from '../../core/view/records.js';
import type { RetryPreview } from '../../core/view/retry-preview.js';
import type { GateView, RunSummary, RunView } from '../../core/view/schema.js';
import type { Printed } from '../../workspace/command/logs.js';

export interface WholeOutput {
  format: 'text' | 'json';
  body: Readable;
}

/** Everything that can be asked of Belay, whatever the transport. Each method throws a `RequestError`. `by` is who asks. */
export interface Runs {
  /** `created` is false when the id and the request repeat an earlier start. `untrustedInputs` names those that no person gave. */
  start(
    request: StartRequest,
    by: string,
    untrustedInputs?: string[],
  ): Promise<{ run: StartedRun; created: boolean }>;
  /** With `waitMs`, holds the answer until the run waits or ends. */
  get(id: string, options?: { waitMs?: number; signal?: AbortSignal }): Promise<RunView>;
  list(filter: RunFilter): Promise<Page<RunSummary>>;
  /** The model calls that runs made in a period. */
  expenses(period: Period): Promise<Expense[]>;
  /** A run's inputs, none of them as a preview. */
  inputs(id: string): Promise<JsonObject | null>;
  settings(id: string): Promise<RunSettings | null>;
  /** The events after number `after`, in batches, live, until the run's last one or the abort. */
  events(id: string, after: number, signal: AbortSignal): AsyncIterable<RunEvent[]>;
  /** The same, with what the commands print after event number `logsAfter` set among them. */
  eventsWithLogs(
    id: string,
    options: { after: number; logsAfter: number; signal: AbortSignal },
  ): AsyncIterable<RunEvent[] | LogPiece>;
  /** A step's whole output, or the run's. */
  output(id: string, step?: string): Promise<WholeOutput>;
  /** What a step's commands have printed, both streams. With `follow`, goes on until the step ends. */
  logs(
    id: string,
    step: string,
    options: { follow: boolean; signal: AbortSignal },
  ): Promise<AsyncIterable<Printed>>;
  /** The end of what the step's newest command has printed. */
  logTail(id: string, step: string): Promise<Readable>;
  commands(id: string, step: string, query: CommandsQuery): Promise<StepCommands>;
  inbox(query: PageQuery): Promise<Page<InboxGate>>;
  /** `applied` is false when the decision was signalled but no worker has judged it yet. */
  decide(
    id: string,
    gate: string,
    request: DecideRequest,
    by: string,
  ): Promise<{ applied: boolean; gate: GateView }>;
  /** Asks the run to stop, and answers with its view after a short wait for the end. */
  cancel(id: string, by: string): Promise<RunView>;
  retry(id: string, request: RetryRequest, by: string): Promise<RunView>;
  /** What that retry would do. Nothing changes. */
  previewRetry(id: string, request: RetryRequest): Promise<RetryPreview>;
  /** The run's own changes to files, or one step's. It needs no worker. */
  changes(id: string, query: PageQuery & { step?: string }): Promise<Changes>;
  /** The same as a patch, which need not be text in any one encoding. */
  diff(id: string, query: DiffQuery): Promise<Buffer>;
  /** Takes an ended run's changes back. */
  restore(id: string, request: RestoreRequest, by: string): Promise<Restored>;
  /** Merges an ended run's copy into the user's folder. */
  apply(id: string, request: ApplyRequest, by: string): Promise<Applied>;
  fork(id: string, request: ForkRequest, by: string): Promise<{ run: RunView; created: boolean }>;
  /** Removes old ended runs from the store, this machine's spool and Temporal. */
  prune(request: PruneRequest): Promise<Pruned>;
  /** `applied` is false when the message was signalled but no worker has taken it up yet. */
  steer(id: string, request: SteerRequest, by: string): Promise<{ applied: boolean }>;
  /** Gives an event to a step that waits for it, or else has the run keep it. */
  send(id: string, event: SendRequest, by: string): Promise<Sent>;
  transcript(id: string, conversation: string): Promise<TranscriptMessage[]>;
  revisions(id: string): Promise<PlanRevision[]>;
  validate(plan: Json, origin?: StartRequest['origin']): Promise<Validation>;
  flows(): Promise<FlowEntry[]>;
  /** Connects to every MCP server. */
  tools(): Promise<ToolListing>;
  /** Whether Temporal answers. */
  ready(): Promise<boolean>;
}
