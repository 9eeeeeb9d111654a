import { z } from 'zod';
import type { InboxGate, Page } from '../../core/api/listings.js';
import { parseJson } from '../../core/plan/references.js';
import { UNDECIDED } from '../../core/view/fold.js';
import type { OpenedGate } from '../../core/view/schema.js';
import { badCursor, readCursor, writeCursor } from './cursor.js';
import type { RunsDeps } from './deps.js';
import { markedRuns, pendingOn, withPending } from './pending.js';
import type { Row, Visibility } from './visibility.js';

const WAITING = 'BelayStatus = "waiting" AND ExecutionStatus = "Running"';
const IN_DOUBT = 'BelayDoubt = "open"';
/** A decision sent straight to Temporal leaves no mark, so this many of a page's runs are read regardless. */
const UNMARKED_RUNS = 10;

/** Which of the two passes, at which page of Temporal's index, after which gate. */
const positionSchema = z.object({ doubts: z.boolean(), token: z.string(), after: z.string() });
type InboxPosition = z.infer<typeof positionSchema>;

/**
 * Doubts first, then the gates of the newest runs. That is the order of Temporal's index,
 * so a page costs the same however many runs wait, and deciding gates never shifts one.
 */
export async function inboxPage(
  deps: RunsDeps,
  visibility: Visibility,
  { limit, cursor }: { limit: number; cursor?: string },
): Promise<Page<InboxGate>> {
  const start = cursor === undefined ? { doubts: true, token: '', after: '' } : positionOf(cursor);
  await visibility.catchUp();
  const items: InboxGate[] = [];
  let last = start;
  for await (const { gate, position } of gatesFrom(deps, visibility, start, limit + 1)) {
    if (items.length === limit) {
      return { items: await showPending(deps, items), next: writeCursor(Buffer.from(JSON.stringify(last))) };
    }
    items.push(gate);
    last = position;
  }
  return { items: await showPending(deps, items), next: null };
}

async function showPending(deps: RunsDeps, gates: InboxGate[]): Promise<InboxGate[]> {
  const listed = [...new Set(gates.map(({ run }) => run))];
  const marked = await markedRuns(deps);
  const read = listed.filter((run, index) => index < UNMARKED_RUNS || marked.includes(run));
  const readings = new Map(
    await Promise.all(read.map(async (run) => [run, await deps.timelines.of(run).find()] as const)),
  );
  return Promise.all(
    gates.map(async (gate) => {
      const reading = readings.get(gate.run);
      return withPending(gate, reading && (await pendingOn(deps, reading, gate)));
    }),
  );
}

async function* gatesFrom(
  deps: RunsDeps,
  visibility: Visibility,
  { doubts, token, after }: InboxPosition,
  pageSize: number,
): AsyncGenerator<{ gate: InboxGate; position: InboxPosition }> {
  do {
    const from = token ? Buffer.from(token, 'base64') : undefined;
    const { rows, next } = await visibility.page(doubts ? [WAITING, IN_DOUBT] : [WAITING], pageSize, from);
    for (const row of rows) {
      const keyed = (await openGates(deps, row))
        .filter(
          ({ kind, expiresAt }) =>
            (kind === 'doubt') === doubts && !(Date.parse(expiresAt ?? '') < Date.now()),
        )
        .map((gate) => ({ gate, key: keyOf(row, gate) }))
        .sort((a, b) => (a.key < b.key ? -1 : 1));
      const { id: run, goal, flow, workItem, startedBy = null } = row.summary;
      for (const { gate, key } of keyed.filter(({ key }) => key > after)) {
        yield {
          gate: { run, summary: { goal, flow, workItem, startedBy }, ...gate, ...UNDECIDED },
          position: { doubts, token, after: key },
        };
      }
    }
    token = next ? Buffer.from(next).toString('base64') : '';
  } while (token);
  if (doubts) yield* gatesFrom(deps, visibility, { doubts: false, token: '', after: '' }, pageSize);
}

/** Rises along the index, which goes by falling start time and then by execution. */
function keyOf({ info: { startTime, execution } }: Row, gate: OpenedGate): string {
  const micros = Number(startTime?.seconds ?? 0) * 1e6 + Math.floor((startTime?.nanos ?? 0) / 1000);
  return [Number.MAX_SAFE_INTEGER - micros, execution?.runId, gate.openedAt, gate.id].join('\n');
}

async function openGates({ temporal, timelines }: RunsDeps, { info, summary }: Row): Promise<OpenedGate[]> {
  const listed = (await temporal.memo(info.memo, 'gates')) ?? [];
  if (listed !== 'many') return listed;
  const reading = await timelines.of(summary.id).find();
  return reading?.log.view().gates.filter(({ status }) => status === 'open') ?? [];
}

function positionOf(cursor: string): InboxPosition {
  const { data } = positionSchema.safeParse(parseJson(readCursor(cursor).toString()));
  if (!data) throw badCursor();
  return data;
}
