import { type ReactNode, useRef } from 'react';
import type { BelayClient } from '../../client/client.js';
import type { RunEvent } from '../../core/view/events.js';
import { withoutEchoes } from '../../core/view/nesting.js';
import { reworkText } from '../../core/view/rework.js';
import type { RunView } from '../../core/view/schema.js';
import { eventsUpTo } from '../events.js';
import { plain, visible } from '../format.js';
import { Ago, Await, Some } from '../parts.js';
import { useLoad } from '../requests.js';

/** The lines of a run's events up to number `seq`. */
interface Log {
  seq: number;
  lines: { event: RunEvent; text: string }[];
}

/** Each retry and undo of a run, with what it did to finished steps. The bars show only a step's last try. */
export function ReworkLog({ run }: { run: RunView }): ReactNode {
  const read = useRef<Log>({ seq: 0, lines: [] });
  const log = useLoad(run.id, async (client) => (read.current = await readOn(client, run, read.current)), {
    version: run.seq,
  });
  return (
    <section className="stack tight" aria-label="Retries and undo">
      <h3>Retries and undo</h3>
      <Await of={log}>
        {({ lines }) => (
          <Some of={withoutEchoes(lines)}>
            {({ event: { seq, at }, text }) => (
              <p key={seq} className="heading">
                <span className="message">{visible(plain(text))}</span>
                <small className="muted end">
                  <Ago at={at} />
                </small>
              </p>
            )}
          </Some>
        )}
      </Await>
    </section>
  );
}

/** A reset takes the view back. */
async function readOn(client: BelayClient, run: RunView, known: Log): Promise<Log> {
  if (known.seq === run.seq) return known;
  const log: Log = known.seq < run.seq ? { ...known, lines: [...known.lines] } : { seq: 0, lines: [] };
  for await (const event of eventsUpTo(client, run, log.seq)) {
    const text = textOf(event);
    if (text !== undefined) log.lines.push({ event, text });
    log.seq = event.seq;
  }
  return log;
}

function textOf(event: RunEvent): string | undefined {
  if (event.type !== 'run.retried') return reworkText(event);
  return `Retried${event.by ? ` by ${event.by}` : ''}${event.workspace ? `, in ${event.workspace}` : ''}`;
}
