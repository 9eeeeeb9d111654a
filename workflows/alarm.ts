import { CancellationScope, sleep } from '@temporalio/workflow';
import { type RunState, stepOf } from '../src/core/run/state.js';
import { labelOf } from '../src/core/run/steps/results.js';
import { sleepOf } from '../src/core/run/summary.js';
import { clip } from '../src/core/text.js';
import { describeSleep } from '../src/core/view/waits.js';

/** The run's one timer. It is replaced only by an earlier one, since waking too soon does no harm. */
export class Alarm {
  rang = false;
  private timer: { atMs: number; scope: CancellationScope } | undefined;

  constructor(private readonly state: RunState) {}

  set(atMs: number | null): void {
    this.rang = false;
    if (atMs === null || (this.timer && this.timer.atMs <= atMs)) return;
    this.timer?.scope.cancel();
    const scope = new CancellationScope();
    this.timer = { atMs, scope };
    const summary = clip(reasonFor(this.state, atMs), 120);
    scope
      .run(() => sleep(Math.max(1, atMs - Date.now()), { summary }))
      .then(
        () => {
          this.rang = true;
          if (this.timer?.scope === scope) this.timer = undefined;
        },
        () => undefined,
      );
  }
}

function reasonFor(state: RunState, atMs: number): string {
  const {
    expiries: [expiry],
    sleepers: [sleeper],
    timers: [timer] = [],
    calls,
    nowMs,
  } = state;
  if (atMs <= nowMs) return 'until the next batch of calls can start';
  if (timer && timer.atMs <= atMs)
    return `${labelOf(state, stepOf(state, timer.step))}: waits for ${describeSleep(sleepOf(state, timer))}`;
  if (sleeper?.quotaOf && sleeper.atMs <= atMs)
    return `until ${new Date(atMs).toISOString()}, for the quota of ${sleeper.quotaOf}`;
  if (sleeper && sleeper.atMs <= atMs) return `backing off before ${calls[sleeper.call]?.label ?? 'a call'}`;
  if (expiry && expiry.atMs <= atMs) return `until gate ${expiry.gate} expires`;
  return "until the run's duration is used up";
}
