import { own } from '../json.js';
import type { EventOf } from './events.js';
import type { Notice } from './notice.js';
import type { ModelUsage, Usage } from './schema.js';

export type ConversationEvent = EventOf<
  | 'model.called'
  | 'model.backing_off'
  | 'model.failed_over'
  | 'model.downgraded'
  | 'model.handed_off'
  | 'model.escalated'
  | 'agent.heard'
  | 'tool.started'
  | 'tool.called'
>;

const NOTHING: ModelUsage = { usd: 0, tokens: 0, modelCalls: 0 };

/** Sums what a run's model calls cost, in all, by model and by conversation. */
export class Spending {
  private total: Usage = { ...NOTHING, unconfirmedUsd: 0, byModel: {} };
  private readonly byConversation = new Map<string, ModelUsage>();
  private readonly backoffs = new Map<string, EventOf<'model.backing_off'>>();

  add(event: ConversationEvent): void {
    this.backoffs.delete(event.agent);
    if (event.type === 'model.backing_off') this.backoffs.set(event.agent, event);
    if (event.type !== 'model.called') return;
    const { byModel, unconfirmedUsd } = this.total;
    this.total = {
      ...plus(this.total, event),
      unconfirmedUsd: event.unconfirmed ? sum(unconfirmedUsd, event.usd ?? 0) : unconfirmedUsd,
      byModel: { ...byModel, [event.model]: plus(own(byModel, event.model), event) },
    };
    this.byConversation.set(event.agent, plus(this.byConversation.get(event.agent), event));
  }

  usage(): Usage {
    return this.total;
  }

  of(conversation: string): ModelUsage | undefined {
    return this.byConversation.get(conversation);
  }

  /** Conversations that wait for one model's quota share a notice, which is that of the latest. */
  notices(): Notice[] {
    const notices = new Map<string, Notice>();
    for (const event of this.backoffs.values()) {
      const { agent, model, limited, until } = event;
      const message = limited
        ? `Waiting ${quotaText(event)}`
        : `${model} is tried again shortly: ${event.message}`;
      notices.set(limited ? model : agent, { type: 'backing_off', message, until });
    }
    return [...notices.values()];
  }

  /** The conversation, or with no name every one, waits for nothing any more. */
  end(conversation?: string): void {
    if (conversation === undefined) this.backoffs.clear();
    else this.backoffs.delete(conversation);
  }
}

/** What a run waits for and until when, to follow the word "waiting". */
export function quotaText({ model, until, message }: EventOf<'model.backing_off'>): string {
  return `until ${until.replace(/\.\d+/, '')} for ${model}, which is rate-limited or out of quota: ${message}`;
}

function plus({ usd, tokens, modelCalls }: ModelUsage = NOTHING, call: EventOf<'model.called'>): ModelUsage {
  const known = usd === null || call.usd === null ? null : sum(usd, call.usd);
  return { usd: known, tokens: tokens + call.tokens, modelCalls: modelCalls + 1 };
}

/** In whole millionths, as the ledger counts. */
function sum(a: number, b: number): number {
  return Math.round((a + b) * 1e6) / 1e6;
}
