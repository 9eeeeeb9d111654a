// Reads the log of an outside agent's host into what the transcript and the run are told.
import { isObject } from '../../core/json.js';
import type { Heard } from '../../core/run/agent/listen-call.js';
import { clipLine } from '../../core/text.js';
import { subjectOf } from '../../core/view/activity.js';
import type { Message, ReplyPart } from '../../models/contract.js';
import type { Memory } from '../agent/transcript.js';
import type { Happening, Mailbox } from './mailbox.js';

/** What one call takes in. */
const MOST_BYTES = 4 * 2 ** 20;

export type Outside = NonNullable<Memory['outside']>;
export type Ending = Happening & { type: 'ended' };

export class Hearing {
  readonly messages: Message[] = [];
  readonly calls: Heard['calls'] = [];
  readonly unbooked: Heard['unbooked'] = [];
  private readonly from: number;

  constructor(
    private readonly mailbox: Mailbox,
    private readonly outside: Outside,
  ) {
    this.from = outside.heard;
  }

  /**
   * Reads on, as far as the end of the latest prompt's turn. After a reset of the workflow the log may go further,
   * and the rest is for later calls. `full`: so is more than this call takes in.
   */
  async hear(): Promise<Ending | 'full' | undefined> {
    const { outside } = this;
    for (;;) {
      if (outside.heard - this.from >= MOST_BYTES) return 'full';
      const lines = await this.mailbox.told(outside.heard, MOST_BYTES);
      if (lines.length === 0) return undefined;
      for (const { happening, upTo } of lines) {
        outside.heard = upTo;
        if (happening?.type === 'ended' && happening.prompt === outside.prompt) return happening;
        if (happening) this.add(happening);
      }
    }
  }

  private add(happening: Happening): void {
    switch (happening.type) {
      case 'text':
      case 'reasoning':
        return this.addPart(happening);
      case 'call': {
        const { id, name, args, title } = happening;
        this.calls.push({ tool: name, about: (isObject(args) && subjectOf(args)) || clipLine(title) });
        return this.addPart({ type: 'call', id, name, args });
      }
      case 'result': {
        const { id, name, text, ok } = happening;
        this.calls.push({ tool: name, errorType: ok ? null : 'tool_failed' });
        return void this.messages.push({ role: 'tool', id, name, text, isError: !ok || undefined });
      }
      case 'paid': {
        const { type, number, ...call } = happening;
        if (number > this.outside.paid) this.unbooked.push(call);
        this.outside.paid = Math.max(number, this.outside.paid);
        return;
      }
      case 'exited':
        this.outside.exit = happening;
        return;
      case 'ended':
    }
  }

  private addPart(part: ReplyPart): void {
    const last = this.messages.at(-1);
    if (last?.role === 'assistant') last.parts.push(part);
    else this.messages.push({ role: 'assistant', parts: [part] });
  }
}
