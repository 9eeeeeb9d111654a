import type { BelayClient } from '../client/client.js';
import type { RunEvent } from '../core/view/events.js';
import type { RunView } from '../core/view/schema.js';

/** The events after number `after`, only as far as the view, so that no connection stays open. */
export async function* eventsUpTo(
  client: BelayClient,
  run: RunView,
  after: number,
): AsyncGenerator<RunEvent> {
  if (after >= run.seq) return;
  const done = new AbortController();
  for await (const event of client.events(run.id, { after, signal: done.signal })) {
    yield event;
    if (event.seq >= run.seq) break;
  }
  done.abort();
}
