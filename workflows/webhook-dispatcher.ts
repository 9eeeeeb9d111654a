import { startChild, workflowInfo } from '@temporalio/workflow';
import type { RunState } from '../src/core/run/state.js';
import { type Announcement, newsOf, type WebhookBatch } from '../src/core/run/webhook-batch.js';
import { clip } from '../src/core/text.js';
import type { RunEvent } from '../src/core/view/events.js';

/** Keeps a child's input small enough to stay in its history. */
const NEWS_PER_CHILD = 16;
const GOAL_CHARS = 300;

/** Hands the run's news to child workflows, which outlive it. Without webhooks it does nothing. */
export class WebhookDispatcher {
  /** Settles once Temporal has started a child for all news so far. That takes no worker and no receiver. */
  handedOver: Promise<unknown> | undefined;

  constructor(private readonly state: RunState) {}

  announce(events: RunEvent[]): void {
    const { id, goal, flow, workItem, webhooks } = this.state.spec;
    if (!webhooks) return;
    const run = { id, goal: goal && clip(goal, GOAL_CHARS), flow, workItem };
    const wanted = ({ type }: Announcement): boolean =>
      webhooks.some((webhook) => webhook.events.includes(type));
    const news = events.flatMap((event) => newsOf(event, this.state.files) ?? []).filter(wanted);
    while (news.length > 0) {
      const batch: WebhookBatch = {
        version: 1,
        run,
        execution: workflowInfo().runId,
        news: news.splice(0, NEWS_PER_CHILD),
        webhooks,
      };
      // One at a time, so that thousands of gates cannot overfill a workflow task.
      this.handedOver = Promise.resolve(this.handedOver).then(() => startDeliveries(batch));
    }
  }
}

export async function startDeliveries(batch: WebhookBatch): Promise<void> {
  const { run, execution, news } = batch;
  await startChild('webhooks', {
    workflowId: `${run.id}/webhooks/${execution}/${news[0]?.seq}`,
    args: [batch],
    parentClosePolicy: 'ABANDON',
    cancellationType: 'ABANDON',
    staticSummary: `webhooks for ${[...new Set(news.map(({ type }) => type))].join(', ')}`,
  }).catch(() => undefined);
}
