import type { Page, PageQuery } from '../core/api/listings.js';
import type { ScheduleChange, ScheduleRequest, ScheduleView, Triggered } from '../core/api/schedule.js';
import type { Transport } from './transport.js';

/** `BelayClient.schedules`. */
export class ScheduleClient {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The same request again returns the same schedule. */
  create(request: ScheduleRequest): Promise<ScheduleView> {
    return this.#transport.json({ path: '/v1/schedules', body: request });
  }

  /** Changes the settings that are given. The schedule keeps its firings, and stays paused or active. */
  update(id: string, change: ScheduleChange): Promise<ScheduleView> {
    return this.#transport.json({ path: pathOf(id), method: 'PATCH', body: change });
  }

  list(page: PageQuery = {}): Promise<Page<ScheduleView>> {
    return this.#transport.json({ path: '/v1/schedules', query: { ...page } });
  }

  get(id: string): Promise<ScheduleView> {
    return this.#transport.json({ path: pathOf(id) });
  }

  pause(id: string): Promise<ScheduleView> {
    return this.#transport.json({ path: `${pathOf(id)}/pause`, body: {} });
  }

  resume(id: string): Promise<ScheduleView> {
    return this.#transport.json({ path: `${pathOf(id)}/resume`, body: {} });
  }

  /** Fires now, even while paused, under the schedule's overlap policy. */
  trigger(id: string): Promise<Triggered> {
    return this.#transport.json({ path: `${pathOf(id)}/trigger`, body: {}, once: true });
  }

  /** The runs that it started go on. */
  delete(id: string): Promise<{ id: string }> {
    return this.#transport.json({ path: pathOf(id), method: 'DELETE', once: true });
  }
}

function pathOf(id: string): string {
  return `/v1/schedules/${encodeURIComponent(id)}`;
}
