// Reads each topic that somebody watches, once for all who do.
import { z } from 'zod';
import { commandsQuerySchema } from '../../core/api/commands.js';
import type { LiveMessage, Topic } from '../../core/api/live.js';
import { pause, withTimeout } from '../../platform/waiting.js';
import { classify } from '../problems.js';
import { listQuery, pageQuery, runParams, stepParams } from '../routes/schemas.js';
import type { Runs } from '../runs/contract.js';
import type { Schedules } from '../schedules/schedules.js';

/** Only a run announces its changes, and not those that have no event, such as a worker that is missing. */
const EVERY_MS = { run: 2000, commands: 500, inbox: 1000, runs: 2000, schedules: 3000 };
/** After each reading comes a rest in proportion to it, so that a large run cannot keep the service busy. */
const REST = { leastMs: 100, times: 3, mostMs: 3000 };
/** A frozen Temporal fails a reading only much later than this. */
const OVERDUE_MS = 5000;

export const topicSchema: z.ZodType<Topic> = z.union([
  z.tuple([z.literal('run'), runParams]),
  z.tuple([z.literal('commands'), commandsQuerySchema.extend(stepParams.shape)]),
  z.tuple([z.literal('runs'), listQuery]),
  z.tuple([z.literal('inbox'), pageQuery]),
  z.tuple([z.literal('schedules'), pageQuery]),
]);

type Listener = (message: string) => void;

export interface Listening {
  leave: () => void;
  /** The time since the last good reading, while the readings fail or hang. Else 0. */
  behindMs: () => number;
}

interface Watch {
  listeners: Set<Listener>;
  stop: AbortController;
  latest?: string;
  readAtMs: number;
  /** From then on the latest answer is out of date, until a reading succeeds. */
  overdueAtMs: number;
}

export class TopicWatcher {
  private readonly watches = new Map<string, Watch>();

  constructor(
    private readonly runs: Runs,
    private readonly schedules: Schedules,
  ) {}

  listen(topic: Topic, listener: Listener): Listening {
    const key = JSON.stringify(topic);
    const known = this.watches.get(key);
    const watch = known ?? {
      listeners: new Set(),
      stop: new AbortController(),
      readAtMs: performance.now(),
      overdueAtMs: Infinity,
    };
    watch.listeners.add(listener);
    this.watches.set(key, watch);
    if (!known) void this.follow(topic, watch);
    else if (known.latest !== undefined) listener(known.latest);
    return {
      leave: () => {
        if (!watch.listeners.delete(listener) || watch.listeners.size > 0) return;
        this.watches.delete(key);
        watch.stop.abort();
      },
      behindMs: () => (performance.now() < watch.overdueAtMs ? 0 : performance.now() - watch.readAtMs),
    };
  }

  private async follow(topic: Topic, watch: Watch): Promise<void> {
    const { signal } = watch.stop;
    while (!signal.aborted) {
      const startMs = performance.now();
      const answer = await this.timedRead(topic, watch);
      const message = JSON.stringify({ topic, answer } satisfies LiveMessage);
      if (message !== watch.latest) for (const listener of watch.listeners) listener(message);
      watch.latest = message;
      const restMs = Math.max(
        REST.leastMs,
        Math.min(REST.mostMs, REST.times * (performance.now() - startMs)),
      );
      await Promise.all([pause(restMs, { signal }), this.untilDue(topic, answer, signal)]);
    }
  }

  private async timedRead(topic: Topic, watch: Watch): Promise<LiveMessage['answer']> {
    watch.overdueAtMs = Math.min(watch.overdueAtMs, performance.now() + OVERDUE_MS);
    let answer: LiveMessage['answer'];
    try {
      answer = await this.read(topic);
    } catch (error) {
      // That there is no such run is as fresh as any answer.
      if (classify(error).status >= 500) {
        watch.overdueAtMs = 0;
        return undefined;
      }
    }
    watch.readAtMs = performance.now();
    watch.overdueAtMs = Infinity;
    return answer;
  }

  private read([name, query]: Topic): Promise<LiveMessage['answer']> {
    switch (name) {
      case 'run':
        return this.runs.get(query.id);
      case 'commands':
        return this.runs.commands(query.id, query.step, query);
      case 'runs':
        return this.runs.list(query);
      case 'inbox':
        return this.runs.inbox(query);
      case 'schedules':
        return this.schedules.list(query);
    }
  }

  private untilDue([name]: Topic, answer: LiveMessage['answer'], stop: AbortSignal): Promise<void> {
    const isQuiet = answer && 'earlier' in answer && answer.items.at(-1)?.exitCode !== undefined;
    const everyMs = EVERY_MS[isQuiet ? 'run' : name];
    return withTimeout(everyMs, [stop], async (signal) => {
      if (answer && 'seq' in answer) {
        const events = this.runs.events(answer.id, answer.seq, signal)[Symbol.asyncIterator]();
        const { done } = await events.next().catch(() => ({ done: true }));
        if (!done) return;
      }
      await pause(everyMs, { signal });
    });
  }
}
