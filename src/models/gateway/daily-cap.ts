// A token's `usdPerDay`. The most that a call can cost is taken from the day's amount before the call, and what it did
// not cost is given back after it. A process that is killed in between gives nothing back, so the cap holds.
import { z } from 'zod';
import { readRecord, recordText } from '../../platform/store/records.js';
import type { Bucket, Store } from '../../platform/store/store.js';
import { log } from '../../platform/telemetry/log.js';
import type { ModelInfo, ModelRequest, Models } from '../contract.js';
import { OPENAI_LEAST_OUTPUT } from '../downgrade.js';
import { worstInputTokens } from '../request-size.js';
import { GatewayError } from './errors.js';
import type { Spend } from './spend.js';

const AREA = 'gateway-days';
const DAY_MS = 86_400_000;
const MILLION = 1_000_000;

/** What the day's calls have taken, with those that are under way at their most. */
const balanceSchema = z.object({ dayMs: z.number(), microUsd: z.number() });

interface CappedToken {
  name: string;
  usdPerDay: number;
}

export interface Allowance {
  token: string;
  usdPerDay: number;
  usedUsd: number;
  leftUsd: number;
  resetsAt: string;
}

/** A token's day is a row of numbered balances. Each change creates the next number, so no process overwrites another's. */
interface Day {
  token: string;
  dayMs: number;
  bucket: Bucket;
  /** The last balance that this process has seen. */
  number: number;
  microUsd: number;
  /** This process makes one change at a time. */
  queue: Promise<unknown>;
}

export class DailyCaps {
  private readonly days = new Map<string, Day>();

  constructor(
    private readonly store: Store,
    private readonly spend: Spend,
    private readonly models: Models,
  ) {}

  /** The models on which a cap can hold. Throws a 402 if there is none. */
  priced(token: CappedToken, choices: [ModelInfo, ...ModelInfo[]]): [ModelInfo, ...ModelInfo[]] {
    const [first, ...fallbacks] = choices.filter(({ usdPerMtok }) => usdPerMtok !== null);
    if (first) return [first, ...fallbacks];
    throw unpriced(token, choices[0].name);
  }

  /**
   * Takes the most that the request can cost, or throws a 402. The function that it gives never rejects, and
   * is to be called with the real cost, or with null if nobody knows it.
   */
  async reserve(
    token: CappedToken,
    { name, maxOutputTokens = Infinity }: ModelInfo,
    request: ModelRequest,
  ): Promise<(microUsd: number | null) => Promise<void>> {
    const input = worstInputTokens(request, name);
    const output = Math.max(OPENAI_LEAST_OUTPUT, Math.min(request.maxOutputTokens, maxOutputTokens));
    const price = this.models.worstPrice(name, input);
    if (!price) throw unpriced(token, name);
    const worst = Math.ceil((input * price.input + output * price.output) / MILLION);
    const day = this.today(token.name);
    if (!(await this.change(day, worst, Math.round(token.usdPerDay * MILLION)))) {
      const { leftUsd, resetsAt } = allowanceOf(token, day);
      const cause = `The token "${token.name}" has $${leftUsd} left of its $${token.usdPerDay} a day, and this call to ${name} could cost $${worst / MILLION}.`;
      const advice = `Wait until ${resetsAt}, raise its usdPerDay in belay.yaml, or ask for fewer than ${output} output tokens.`;
      throw new GatewayError(402, `${cause} ${advice}`);
    }
    return async (microUsd) => {
      if (microUsd === null || microUsd === worst) return;
      await this.change(day, microUsd - worst, Infinity).catch((err: unknown) =>
        log.error({ err }, "a call's reservation was not settled"),
      );
    };
  }

  async allowance(token: CappedToken): Promise<Allowance> {
    const day = this.today(token.name);
    await inTurn(day, () => this.catchUp(day));
    return allowanceOf(token, day);
  }

  /** Removes the days before yesterday, whose last calls are long over. */
  async sweep(signal: AbortSignal): Promise<void> {
    for (const bucket of await this.store.buckets(AREA)) {
      if (signal.aborted) return;
      const first = await balanceAt(bucket, 1);
      if (first && Date.now() - first.dayMs >= 2 * DAY_MS) await bucket.drop();
    }
  }

  private today(token: string): Day {
    const dayMs = Math.floor(Date.now() / DAY_MS) * DAY_MS;
    const known = this.days.get(token);
    if (known?.dayMs === dayMs) return known;
    const bucket = this.store.bucket(AREA, JSON.stringify([token, dayMs]));
    const day = { token, dayMs, bucket, number: 0, microUsd: 0, queue: Promise.resolve() };
    this.days.set(token, day);
    return day;
  }

  /** False if it would pass `most`. The balance is read only if it has moved, or if the known one would refuse. */
  private change(day: Day, by: number, most: number): Promise<boolean> {
    return inTurn(day, async () => {
      for (let isFresh = false; ; isFresh = true) {
        if (isFresh || day.number === 0 || day.microUsd + by > most) await this.catchUp(day);
        const microUsd = day.microUsd + by;
        if (microUsd > most) return false;
        if (
          !(await day.bucket.create(`balances/${day.number + 1}`, recordText({ dayMs: day.dayMs, microUsd })))
        )
          continue;
        Object.assign(day, { number: day.number + 1, microUsd });
        return true;
      }
    });
  }

  /** The numbers have no gap, so steps that double and then halve find the last in a few reads. */
  private async catchUp(day: Day): Promise<void> {
    for (let step = 1, rises = true; step >= 1; step = rises ? step * 2 : step / 2) {
      const balance = await balanceAt(day.bucket, day.number + step);
      if (balance) Object.assign(day, { number: day.number + step, microUsd: balance.microUsd });
      else rises = false;
    }
    if (day.number > 0) return;
    // The token may have made calls today before it was given a cap.
    const earlier = await this.spend.expenses({ sinceMs: day.dayMs, untilMs: day.dayMs + DAY_MS }, day.token);
    day.microUsd = earlier.reduce((sum, { microUsd }) => sum + (microUsd ?? 0), 0);
  }
}

function inTurn<T>(day: Day, work: () => Promise<T>): Promise<T> {
  const done = day.queue.then(work, work);
  day.queue = done;
  return done;
}

function balanceAt(bucket: Bucket, number: number): Promise<z.infer<typeof balanceSchema> | undefined> {
  return readRecord(bucket, `balances/${number}`, balanceSchema);
}

function allowanceOf({ name, usdPerDay }: CappedToken, { dayMs, microUsd }: Day): Allowance {
  return {
    token: name,
    usdPerDay,
    usedUsd: microUsd / MILLION,
    leftUsd: Math.max(0, Math.round(usdPerDay * MILLION) - microUsd) / MILLION,
    resetsAt: new Date(dayMs + DAY_MS).toISOString(),
  };
}

function unpriced({ name }: CappedToken, model: string): GatewayError {
  const cause = `${model} has no known price, so the usdPerDay of the token "${name}" cannot hold.`;
  return new GatewayError(402, `${cause} Give the model usdPerMtok under "catalog" in belay.yaml.`, {
    code: 'unknown_price',
  });
}
