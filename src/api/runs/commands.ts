// The commands that a step has run, each with its values and the end of its log.
import { Readable } from 'node:stream';
import type { CommandsQuery, CommandView, StepCommands } from '../../core/api/commands.js';
import type { RunEvent } from '../../core/view/events.js';
import { type LogSource, logTail, spooledLogs } from '../../workspace/command/logs.js';
import { sharedLogs } from '../../workspace/command/shared-logs.js';
import type { RunsDeps } from './deps.js';
import { stepIn } from './read.js';

const TAIL_BYTES = 4096;
const DEFAULTS = { limit: 30, bytes: 100_000 };
/** What an older command still shows, once the newer ones have used up the bytes. */
const LEAST_BYTES = 1000;

export function logsOf({ store, spool }: RunsDeps, id: string, step: string | null): LogSource {
  return store.shared ? sharedLogs(store.run(id), step) : spooledLogs(spool, id, step);
}

export async function stepCommands(
  deps: RunsDeps,
  id: string,
  step: string,
  { limit = DEFAULTS.limit, bytes = DEFAULTS.bytes }: CommandsQuery,
): Promise<StepCommands> {
  const { log } = await deps.timelines.of(id).read();
  stepIn(log.view(), step);
  const all = await logsOf(deps, id, step)();
  const tryAt = triesOf(log.events, step);
  const items: CommandView[] = [];
  let left = bytes;
  for (const command of all.slice(-limit).reverse()) {
    const { about, ending, pieces, ...tail } = await logTail(command, Math.max(left, LEAST_BYTES));
    left -= tail.bytes;
    items.unshift({
      ...(about && { command: about.command, cwd: about.cwd, role: about.role, ...tryAt(about.position) }),
      startedAt: new Date(command.startMs).toISOString(),
      ...(ending && { exitCode: ending.status, stoppedBy: STOPPED_BY[ending.why] }),
      log: pieces,
      skippedBytes: tail.skippedBytes,
    });
  }
  return { items, earlier: all.length - items.length };
}

const STOPPED_BY = { ended: undefined, timeout: 'timeout', cancelled: 'cancel' } as const;

/** A position counts undos among the tries, and people do not. An undo belongs to the try before it. */
function triesOf(events: RunEvent[], step: string): (position: string) => Pick<CommandView, 'try' | 'round'> {
  const starts = events.flatMap((event) =>
    event.type === 'step.started' && event.step === step ? event : [],
  );
  return (position) => {
    const counted = parseInt(position.slice(step.length + 1), 10);
    const index = starts.findLastIndex((start) => start.try <= counted);
    return index < 0 ? {} : { try: index + 1, round: starts[index]?.round };
  };
}

export async function stepLogTail(deps: RunsDeps, id: string, step: string): Promise<Readable> {
  const { items } = await stepCommands(deps, id, step, { limit: 1, bytes: TAIL_BYTES });
  const text = items.flatMap(({ log }) => log.map((piece) => piece.text)).join('');
  return Readable.from(text === '' ? [] : [text.endsWith('\n') ? text : `${text}\n`]);
}
