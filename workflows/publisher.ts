import {
  makeContinueAsNewFunc,
  upsertMemo,
  upsertSearchAttributes,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type ArchiveRequest,
  memoGatesOf,
  openingOf,
  type RunInput,
  type RunMemo,
} from '../src/core/run/history.js';
import { openGatesOf, statusOf, summaryOf } from '../src/core/run/summary.js';
import type { RunEvent } from '../src/core/view/events.js';
import type { RunStatus } from '../src/core/view/schema.js';
import { archiveBriefly, archiveEnding, archivePatiently } from './archive.js';
import { showDetails } from './details.js';
import { WebhookDispatcher } from './webhook-dispatcher.js';

const STATUS_ATTRIBUTE = { name: 'BelayStatus', type: 'KEYWORD' } as const;
const DOUBT_ATTRIBUTE = { name: 'BelayDoubt', type: 'KEYWORD' } as const;

/** Writes the run's events into its own history, where they can be read with no worker alive. */
export class Publisher {
  /** This execution's events, kept for the archive. */
  private readonly log: RunEvent[];
  private status: RunStatus;
  /** The open doubt gates. The inbox finds their runs by a search attribute, to list them first. */
  private readonly doubts: Set<string>;
  private readonly dispatcher: WebhookDispatcher;

  constructor(private readonly input: RunInput) {
    const told = input.state.published;
    // Whoever started this execution put these events in its first memo.
    this.log = input.state.outbox.splice(0);
    input.state.published = input.state.seq;
    this.status = statusOf(input.state);
    this.doubts = new Set(openGatesOf(input.state).flatMap(({ id, kind }) => (kind === 'doubt' ? [id] : [])));
    showDetails(input.state);
    this.dispatcher = new WebhookDispatcher(input.state);
    this.dispatcher.announce(this.log.filter(({ seq }) => seq > told));
  }

  publish(): void {
    this.dispatcher.announce(this.input.state.outbox);
    this.write();
  }

  private write(): void {
    const { state } = this.input;
    const events = state.outbox.splice(0);
    if (events.length === 0) return;
    for (const event of events) this.log.push(event);
    state.published = state.seq;
    const memo: Partial<RunMemo> = { events, summary: { ...summaryOf(state), seq: state.seq } };
    if (events.some((event) => event.type.startsWith('gate.'))) memo.gates = memoGatesOf(state);
    upsertMemo(memo);
    this.markDoubts(events);
    if (this.status === statusOf(state)) return;
    this.status = statusOf(state);
    upsertSearchAttributes([{ key: STATUS_ATTRIBUTE, value: this.status }]);
  }

  private markDoubts(events: RunEvent[]): void {
    const hadAny = this.doubts.size > 0;
    for (const event of events) {
      if (event.type === 'gate.opened' && event.kind === 'doubt') this.doubts.add(event.gate);
    }
    for (const id of this.doubts) if (!this.input.state.gates[id]) this.doubts.delete(id);
    const hasAny = this.doubts.size > 0;
    if (hasAny !== hadAny)
      upsertSearchAttributes([{ key: DOUBT_ATTRIBUTE, value: hasAny ? 'open' : 'none' }]);
  }

  /**
   * The last events go out with the workflow's completion, so whoever sees them finds the run archived.
   * If the store refuses, they go out first, and the workflow stays open until it is archived.
   */
  async finish(): Promise<void> {
    const { state } = this.input;
    const request = this.archiveRequest([...this.log, ...state.outbox], { ...state, outbox: [] });
    const segment = await archiveEnding(request);
    this.dispatcher.announce(state.outbox);
    if (this.dispatcher.handedOver) await this.dispatcher.handedOver;
    this.write();
    if (segment === null) await archivePatiently(request);
  }

  /** Continues as new. Events that could not be archived travel with the state. */
  async handOver(): Promise<never> {
    const segment = await archiveBriefly(this.archiveRequest(this.log, null));
    if (this.dispatcher.handedOver) await this.dispatcher.handedOver;
    if (segment === null) this.input.state.outbox = this.log;
    return continueWith({ ...this.input, segment: segment ?? this.input.segment });
  }

  private archiveRequest(events: RunEvent[], state: ArchiveRequest['state']): ArchiveRequest {
    const { workflowId: run, runId: execution } = workflowInfo();
    return { run, execution, previous: this.input.segment, events, state };
  }
}

export function continueWith(next: RunInput): Promise<never> {
  return makeContinueAsNewFunc({ memo: openingOf(next).memo })(next);
}
