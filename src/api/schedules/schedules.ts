import {
  type Client,
  type ScheduleDescription,
  type ScheduleHandle,
  ScheduleNotFoundError,
  type ScheduleSummary,
} from '@temporalio/client';
import type { Page, PageQuery } from '../../core/api/listings.js';
import { RequestError } from '../../core/api/request-error.js';
import type { StartRequest } from '../../core/api/requests.js';
import {
  type ScheduleChange,
  type ScheduleDefinition,
  scheduleDefinitionSchema,
  type ScheduleView,
  type Triggered,
} from '../../core/api/schedule.js';
import { canonical } from '../../core/json.js';
import { poll } from '../../platform/waiting.js';
import { Temporal } from '../runs/temporal.js';
import { calendarOf, neverComes, repeatedMoment, skippedTimes } from './clock.js';
import { readFiring } from './firings.js';
import { badCron, createSchedule, FIRING_TYPE, POLICIES, updateSchedule } from './save.js';

const SHOWN = { next: 5, recent: 10 };
const TRIGGER_WAIT_MS = 5000;
const POLL_MS = 200;

type Found = ScheduleDescription & { definition: ScheduleDefinition };

/** Belay's schedules among those of a Temporal namespace. Each method throws a `RequestError`. */
export class Schedules {
  private readonly temporal: Temporal;
  /** Temporal's list shows a new schedule a moment late. */
  private readonly unlisted = new Set<string>();

  constructor(
    private readonly client: Client,
    /** Refuses a request that could not start a run now. */
    private readonly check: (request: StartRequest) => Promise<unknown>,
  ) {
    this.temporal = new Temporal(client);
  }

  /** A repeat changes nothing, not even whether the schedule is paused. */
  async create(
    definition: ScheduleDefinition,
    paused: boolean,
  ): Promise<{ schedule: ScheduleView; created: boolean }> {
    const { id, cron, run } = definition;
    let created = false;
    if (!(await this.find(id))) {
      await this.check(run);
      created = await this.temporal.ask(() => createSchedule(this.client, definition, paused));
    }
    const found = await this.find(id);
    if (!found || canonical(found.definition) !== canonical(definition)) {
      throw new RequestError(
        'conflict',
        `Another schedule has the id "${id}". Update that one, or choose another id.`,
      );
    }
    if (created && neverComes(calendarOf(found))) {
      await this.act(id, (handle) => handle.delete());
      throw badCron(cron, 'that time never comes');
    }
    if (created) this.unlisted.add(id);
    return { schedule: await this.view(found), created };
  }

  /** Temporal keeps the firings, the counts and the pause. A run that is under way stays as it was started. */
  async update(id: string, change: ScheduleChange): Promise<ScheduleView> {
    const before = await this.definition(id);
    if (change.run) await this.check(change.run);
    const definition = { ...before, ...change };
    await this.act(id, (handle) => updateSchedule(handle, definition));
    const found = await this.need(id);
    // Only Temporal reads the expression, and only as it stores it.
    if (change.cron !== undefined && neverComes(calendarOf(found))) {
      await this.act(id, (handle) => updateSchedule(handle, before));
      throw badCron(change.cron, 'that time never comes');
    }
    return this.view(found);
  }

  async list({ limit = 50, cursor = '' }: PageQuery): Promise<Page<ScheduleView>> {
    const listed = (await this.summaries()).map(({ scheduleId }) => scheduleId);
    const ids = [...listed, ...this.unlisted].filter((id) => id > cursor).sort();
    const items: ScheduleView[] = [];
    for (const id of ids.slice(0, limit)) {
      const found = await this.find(id);
      if (found) items.push(await this.view(found, 1));
    }
    return { items, next: ids.length > limit ? (ids[limit - 1] ?? null) : null };
  }

  async get(id: string): Promise<ScheduleView> {
    return this.view(await this.need(id));
  }

  async definition(id: string): Promise<ScheduleDefinition> {
    return (await this.need(id)).definition;
  }

  async setPaused(id: string, paused: boolean, by: string): Promise<ScheduleView> {
    await this.need(id);
    await this.act(id, (handle) =>
      paused ? handle.pause(`Paused by ${by}`) : handle.unpause(`Resumed by ${by}`),
    );
    return this.get(id);
  }

  /** Fires now, under the schedule's overlap policy, and waits a little to tell what came of it. */
  async trigger(id: string): Promise<Triggered> {
    const { definition, info: before } = await this.need(id);
    await this.act(id, (handle) => handle.trigger(POLICIES[definition.overlap]));
    let result: Triggered = { outcome: 'queued', firing: null };
    const isDecided = async (): Promise<boolean> => {
      const { info } = await this.need(id);
      const latest = info.recentActions.at(-1);
      if (latest && info.numActionsTaken > before.numActionsTaken) {
        result = { outcome: 'fired', firing: await this.temporal.ask(() => readFiring(this.client, latest)) };
        return result.firing?.status !== 'starting';
      }
      const skipped = info.numActionsSkippedOverlap > before.numActionsSkippedOverlap;
      if (skipped) result = { outcome: 'skipped', firing: null };
      return skipped;
    };
    await poll(isDecided, { everyMs: POLL_MS, forMs: TRIGGER_WAIT_MS });
    return result;
  }

  /** Its runs go on. */
  async remove(id: string): Promise<void> {
    await this.need(id);
    await this.act(id, (handle) => handle.delete());
    this.unlisted.delete(id);
  }

  async anyActive(): Promise<boolean> {
    return (await this.summaries()).some(({ state }) => !state.paused) || this.unlisted.size > 0;
  }

  private async summaries(): Promise<ScheduleSummary[]> {
    const all: ScheduleSummary[] = [];
    await this.temporal.ask(async () => {
      for await (const summary of this.client.schedule.list()) {
        if (summary.action?.workflowType === FIRING_TYPE) all.push(summary);
      }
    });
    for (const { scheduleId } of all) this.unlisted.delete(scheduleId);
    return all;
  }

  private async act<T>(id: string, action: (handle: ScheduleHandle) => Promise<T>): Promise<T | undefined> {
    try {
      return await this.temporal.ask(() => action(this.client.schedule.getHandle(id)));
    } catch (error) {
      if (error instanceof ScheduleNotFoundError) return undefined;
      throw error;
    }
  }

  private async find(id: string): Promise<Found | undefined> {
    const description = await this.act(id, (handle) => handle.describe());
    if (description?.action.workflowType !== FIRING_TYPE) return undefined;
    const definition = scheduleDefinitionSchema.strip().safeParse(description.action.args?.[0]).data;
    return definition && { ...description, definition };
  }

  private async need(id: string): Promise<Found> {
    const found = await this.find(id);
    if (!found)
      throw new RequestError(
        'not_found',
        `There is no schedule "${id}". \`belay schedule list\` shows them all.`,
      );
    return found;
  }

  private async view(found: Found, firings = SHOWN.recent): Promise<ScheduleView> {
    const { definition, state, info } = found;
    const calendar = calendarOf(found);
    const known = [...info.recentActions.map(({ scheduledAt }) => scheduledAt), ...info.nextActionTimes].map(
      Number,
    );
    const next = info.nextActionTimes.filter(
      (time) => !known.includes(repeatedMoment(calendar, definition.timeZone, time.getTime()) ?? 0),
    );
    const latest = info.recentActions.slice(-firings).reverse();
    return {
      ...definition,
      paused: state.paused,
      nextTimes: state.paused ? [] : next.slice(0, SHOWN.next).map((time) => time.toISOString()),
      recent: await this.temporal.ask(() => Promise.all(latest.map((each) => readFiring(this.client, each)))),
      skipped: info.numActionsSkippedOverlap,
      missed: info.numActionsMissedCatchupWindow,
      warnings: skippedTimes(calendar, definition.timeZone, Date.now()),
    };
  }
}
