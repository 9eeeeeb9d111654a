import type { CommandsQuery, StepCommands } from '../core/api/commands.js';
import type {
  Applied,
  ApplyRequest,
  Changes,
  DiffQuery,
  ForkRequest,
  Restored,
  RestoreRequest,
} from '../core/api/files.js';
import type {
  FlowEntry,
  InboxGate,
  Page,
  PageQuery,
  Pruned,
  RunFilter,
  StartedRun,
  ToolListing,
} from '../core/api/listings.js';
import type {
  DecideRequest,
  PruneRequest,
  RetryRequest,
  RunSettings,
  StartRequest,
  SteerRequest,
} from '../core/api/requests.js';
import type { SendRequest, Sent } from '../core/api/send.js';
import type { ModelListing, ServiceInfo } from '../core/api/service-info.js';
import type { TriggerView } from '../core/api/trigger.js';
import type { UsageQuery, UsageReport } from '../core/api/usage.js';
import { formatDuration, parseDuration } from '../core/duration.js';
import type { Json, JsonObject } from '../core/json.js';
import type { Problem } from '../core/plan/schema.js';
import type { RunEvent } from '../core/view/events.js';
import type { PlanRevision, TranscriptMessage } from '../core/view/records.js';
import type { RetryPreview } from '../core/view/retry-preview.js';
import type { GateView, RunSummary, RunView } from '../core/view/schema.js';
import { BelayError } from './error.js';
import { ScheduleClient } from './schedules.js';
import { signInLink } from './sign-in-link.js';
import { type EventOptions, readEvents, readLogs } from './streams.js';
import { type ClientOptions, Transport } from './transport.js';

export { BelayError };

/** Shorter than the idle timeouts of fetch and of common proxies. */
const LONGEST_HOLD_MS = 50_000;

/** Belay's REST API. Every failure is a `BelayError`. */
export class BelayClient {
  readonly #transport: Transport;
  readonly schedules: ScheduleClient;

  constructor(options: ClientOptions) {
    this.#transport = new Transport(options);
    this.schedules = new ScheduleClient(this.#transport);
  }

  /** With an `id`, the same request again returns the same run. */
  start(request: StartRequest): Promise<StartedRun> {
    return this.#transport.json({ path: '/v1/runs', body: request, once: request.id === undefined });
  }

  /** With `wait`, such as `30s`, answers once the run waits at a gate or ends, or that time has passed. */
  async get(id: string, { wait, signal }: { wait?: string; signal?: AbortSignal } = {}): Promise<RunView> {
    const path = runPath(id);
    const waitMs = wait === undefined ? undefined : parseDuration(wait);
    if (waitMs === undefined) return this.#transport.json({ path, query: { wait }, signal });
    const deadline = Date.now() + waitMs;
    for (let leftMs = waitMs; ; leftMs = deadline - Date.now()) {
      const hold = formatDuration(Math.max(1, Math.min(leftMs, LONGEST_HOLD_MS)));
      const run = await this.#transport.json<RunView>({ path, query: { wait: hold }, signal });
      if (run.status !== 'running' || leftMs <= LONGEST_HOLD_MS) return run;
    }
  }

  /** Live runs first, then those that ended last. Pass a page's `next` as `cursor` for the following one. */
  list(filter: RunFilter = {}): Promise<Page<RunSummary>> {
    return this.#transport.json({ path: '/v1/runs', query: { ...filter } });
  }

  /** What the model calls of runs and of the gateway cost, by day unless `by` says otherwise. */
  usage(query: UsageQuery = {}): Promise<UsageReport> {
    return this.#transport.json({ path: '/v1/usage', query: { ...query } });
  }

  /** A run's whole inputs. Its view may show long ones as previews. */
  inputs(id: string): Promise<JsonObject | null> {
    return this.#transport.json({ path: `${runPath(id)}/inputs` });
  }

  /** What the run's request set beside its work, such as `budget` and `tools`. Null for a run of 0.1.0. */
  settings(id: string): Promise<RunSettings | null> {
    return this.#transport.json({ path: `${runPath(id)}/settings` });
  }

  /** The events after number `after`, live. Resumes a dropped connection; ends after the last event or the abort. */
  events(id: string, options: EventOptions = {}): AsyncIterable<RunEvent> {
    return readEvents(this.#transport, runPath(id), options);
  }

  /** A step's whole output, or the run's. */
  output(id: string, step?: string): Promise<Json> {
    const path = `${step === undefined ? runPath(id) : stepPath(id, step)}/output`;
    return this.#transport.send({ path }, async (response) => {
      const text = new TextDecoder('utf-8', { ignoreBOM: true }).decode(await response.arrayBuffer());
      return response.headers.get('content-type')?.startsWith('application/json')
        ? (this.#transport.parse(text) as Json)
        : text;
    });
  }

  /** What a step's commands have printed, in pieces. With `follow`, goes on until the step ends. With `tail`, only the end of its newest command. */
  logs(
    id: string,
    step: string,
    { follow, tail, signal }: { follow?: boolean; tail?: boolean; signal?: AbortSignal } = {},
  ): AsyncIterable<string> {
    return readLogs(this.#transport, { path: `${stepPath(id, step)}/logs`, query: { follow, tail }, signal });
  }

  /** A step's newest commands, each with its values, its try and the end of its log. */
  commands(id: string, step: string, query: CommandsQuery = {}): Promise<StepCommands> {
    return this.#transport.json({ path: `${stepPath(id, step)}/commands`, query: { ...query } });
  }

  /** The open gates of all runs. */
  inbox(page: PageQuery = {}): Promise<Page<InboxGate>> {
    return this.#transport.json({ path: '/v1/gates', query: { ...page } });
  }

  /** `applied` is false when the decision is recorded but no worker has judged it yet. */
  decide(id: string, gate: string, request: DecideRequest): Promise<{ applied: boolean; gate: GateView }> {
    return this.#transport.json({ path: `${runPath(id)}/gates/${encodeURIComponent(gate)}`, body: request });
  }

  cancel(id: string): Promise<RunView> {
    return this.#transport.json({ path: `${runPath(id)}/cancel`, body: {} });
  }

  /** Goes on from a run that has ended, keeping its finished steps. */
  retry(id: string, request: RetryRequest = {}): Promise<RunView> {
    return this.#transport.json({ path: `${runPath(id)}/retry`, body: request, once: true });
  }

  /** What `retry` would keep, run and ask with this request. Nothing changes. */
  previewRetry(id: string, request: RetryRequest = {}): Promise<RetryPreview> {
    return this.#transport.json({ path: `${runPath(id)}/retry`, body: { ...request, dryRun: true } });
  }

  /** The files that the run, or one of its steps, has changed. */
  changes(id: string, query: PageQuery & { step?: string } = {}): Promise<Changes> {
    return this.#transport.json({ path: `${runPath(id)}/changes`, query: { ...query } });
  }

  /** Those changes as a patch, read as UTF-8. To apply it, take `diffBytes`: a file may have another encoding. */
  async diff(id: string, query: DiffQuery = {}): Promise<string> {
    return new TextDecoder().decode(await this.diffBytes(id, query));
  }

  diffBytes(id: string, query: DiffQuery = {}): Promise<Uint8Array> {
    const call = { path: `${runPath(id)}/diff`, query: { ...query } };
    return this.#transport.send(call, async (response) => new Uint8Array(await response.arrayBuffer()));
  }

  /** Takes an ended run's changes to files back. Files that were edited since, and collide, are left alone. */
  restore(id: string, request: RestoreRequest = {}): Promise<Restored> {
    return this.#transport.json({ path: `${runPath(id)}/restore`, body: request, once: !request.dryRun });
  }

  /** Merges an ended run's copy into the workspace. A conflict is an answer here, and changes no file. */
  apply(id: string, request: ApplyRequest = {}): Promise<Applied> {
    return this.#transport.json({ path: `${runPath(id)}/apply`, body: request, once: !request.dryRun });
  }

  /** Starts a new, isolated run from the end of a step. With an `id`, the same request again returns the same run. */
  fork(id: string, request: ForkRequest): Promise<RunView> {
    return this.#transport.json({
      path: `${runPath(id)}/fork`,
      body: request,
      once: request.id === undefined,
    });
  }

  /** Removes the runs that ended more than `olderThan` ago, by default `30d`. */
  prune(request: PruneRequest = {}): Promise<Pruned> {
    return this.#transport.json({ path: '/v1/prune', body: request });
  }

  /** Has the remaining plan revised. `applied` is false while no worker has taken the message up. */
  steer(id: string, request: SteerRequest): Promise<{ applied: boolean }> {
    return this.#transport.json({ path: `${runPath(id)}/steer`, body: request, once: true });
  }

  /** Sends an event for a `wait` step. One that comes early is kept. With an `id`, sending it again changes nothing. */
  send(run: string, { name, data = null, id }: SendRequest): Promise<Sent> {
    const path = `${runPath(run)}/signals/${encodeURIComponent(name)}`;
    return this.#transport.json({ path, query: { id }, body: data, once: id === undefined });
  }

  /** The conversation of an agent step, or of `@planner`, `@watcher` or `@answer`. */
  transcript(id: string, step: string): Promise<Page<TranscriptMessage>> {
    return this.#transport.json({ path: `${stepPath(id, step)}/transcript` });
  }

  /** The revisions of a run's plan, oldest first. */
  revisions(id: string): Promise<Page<PlanRevision>> {
    return this.#transport.json({ path: `${runPath(id)}/revisions` });
  }

  /** An invalid plan is an answer here, not a failure. With `origin`, it is checked as in a start that has it. */
  async validate(
    plan: unknown,
    { origin }: Pick<StartRequest, 'origin'> = {},
  ): Promise<{ valid: boolean; errors: Problem[]; warnings: Problem[] }> {
    try {
      return await this.#transport.json({ path: '/v1/plans/validate', query: { origin }, body: { plan } });
    } catch (error) {
      if (error instanceof BelayError && error.status === 422)
        return { valid: false, errors: error.errors, warnings: [] };
      throw error;
    }
  }

  tools(): Promise<ToolListing> {
    return this.#transport.json({ path: '/v1/tools' });
  }

  /** With `check`, which needs admin, each model rehearses a short, paid conversation. */
  models({ check = false }: { check?: boolean } = {}): Promise<ModelListing> {
    return this.#transport.json(
      check ? { path: '/v1/models/check', body: {}, once: true } : { path: '/v1/models' },
    );
  }

  /** @internal For the console. */
  service(): Promise<ServiceInfo> {
    return this.#transport.json({ path: '/v1/service' });
  }

  /** @internal For the console. */
  openApi(): Promise<JsonObject> {
    return this.#transport.json({ path: '/openapi.json' });
  }

  /** @internal A link that signs one browser in to the console as this token. */
  async signInLink(): Promise<{ url: string; code: string; expiresAt: string }> {
    const call = { path: '/v1/sign-in-codes', body: {} };
    const made = await this.#transport.json<{ code: string; expiresAt: string }>(call);
    return { url: signInLink(this.#transport.url, made.code), ...made };
  }

  triggers(): Promise<Page<TriggerView>> {
    return this.#transport.json({ path: '/v1/triggers' });
  }

  /** The registered flows. One whose file is broken has `errors`. */
  flows(): Promise<Page<FlowEntry>> {
    return this.#transport.json({ path: '/v1/flows' });
  }
}

function runPath(id: string): string {
  return `/v1/runs/${encodeURIComponent(id)}`;
}

function stepPath(id: string, step: string): string {
  return `${runPath(id)}/steps/${encodeURIComponent(step)}`;
}
