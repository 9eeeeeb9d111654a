import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { HandoffPhase } from '../../core/routing.js';
import { readRecord, recordText } from '../../platform/store/records.js';
import type { Bucket, Store } from '../../platform/store/store.js';
import { log } from '../../platform/telemetry/log.js';
import type { Speaker } from './conversation.js';
import type { Progress } from './phase.js';

const AREA = 'gateway-latches';
/** Use is noted only when this share of the idle time has passed, so that most requests write nothing. */
const STALE_SHARE = 0.01;

const markSchema = z.object({
  /** `handed`: a request has taken the handoff. `owed`: that request failed, so the next one takes it. */
  state: z.enum(['planning', 'handed', 'owed']),
  id: z.string(),
  atMs: z.number(),
  /** The ids of the task and of the agent, and whether that has tools. 0.1.0 kept none of them. */
  task: z.string().optional(),
  speaker: z.string().optional(),
  hasTools: z.boolean().optional(),
});
const usedSchema = markSchema.pick({ atMs: true });
type Mark = z.infer<typeof markSchema>;

export interface ConversationKey {
  /** The token's name. */
  token: string;
  session: string;
}

export interface Turn {
  /** `side`: the agent asks for itself, and the conversation stays where it is. */
  phase: HandoffPhase | 'side';
  /**
   * A handoff is only a claim until the store has it. This gives the turn as it then stands, which is the one
   * to end: another request may have been first.
   */
  confirmed?: Promise<Turn>;
  /** To be awaited before the client learns how its request ended. */
  end(answered: boolean): Promise<void>;
}

export function confirm(turn: Turn): Promise<Turn> {
  return turn.confirmed ?? Promise.resolve(turn);
}

/** A turn that leaves nothing in the store. */
export function unlatched(phase: Turn['phase']): Turn {
  return { phase, end: () => Promise.resolve() };
}

/** One latch: the start of its marks' names, and the last of them. */
interface Row {
  prefix: string;
  number: number;
  mark?: Mark;
}

/**
 * A latch is a row of numbered marks, of which the last counts. Each change creates the next number, so of the
 * processes that read the same mark, only one changes it. A conversation's first agent has the row with no prefix,
 * and any other agent that uses the name has its own.
 */
export class Latches {
  constructor(
    private readonly store: Store,
    private readonly idleMs: number,
  ) {}

  async begin(conversation: ConversationKey, speaker: Speaker, progress: Progress): Promise<Turn> {
    const bucket = this.bucketOf(conversation);
    const names = await bucket.list('marks');
    const first = await rowOf(bucket, names, '');
    if (first.mark?.hasTools && !speaker.hasTools) return unlatched('side');
    const own = `${speaker.id}.`;
    const hasOwn = names.some((name) => name.startsWith(own));
    const row = hasOwn || isGuest(speaker, first.mark) ? await rowOf(bucket, names, own) : first;

    const ageMs = row.mark ? Date.now() - row.mark.atMs : Infinity;
    // Each read delays the first token, and no use is noted while the mark is fresh.
    const idleMs = row.mark && ageMs > this.idleMs * STALE_SHARE ? await idleMsOf(bucket, [row]) : ageMs;
    const mark = idleMs < this.idleMs ? row.mark : undefined;
    const phase = phaseAfter(mark, speaker, progress);
    const id = randomUUID();
    const fields = {
      id,
      task: progress.task.id,
      speaker: speaker.id || mark?.speaker,
      hasTools: speaker.hasTools,
    };
    if (phase === 'handoff') {
      const taken: Turn = {
        phase,
        end: (answered) => (answered ? Promise.resolve() : giveBack(bucket, row, id)),
      };
      const confirmed = addMark(bucket, row, { ...fields, state: 'handed' }).then(async (isFirst) =>
        isFirst ? taken : confirm(await this.begin(conversation, speaker, progress)),
      );
      return { ...taken, confirmed };
    }
    // A chat with no tools never edits, so it needs no latch.
    const beginsPlan = phase === 'plan' && (mark ? mark.state !== 'planning' : speaker.hasTools);
    const isStale = mark && idleMs > this.idleMs * STALE_SHARE;
    const noted = beginsPlan
      ? addMark(bucket, row, { ...fields, state: 'planning' })
      : isStale && bucket.write('used', recordText({ atMs: Date.now() }));
    const ended = Promise.resolve(noted).then(
      () => undefined,
      (err: unknown) => log.error({ err }, "a conversation's use was not recorded"),
    );
    return { phase, end: () => ended };
  }

  release(conversation: ConversationKey): Promise<void> {
    return this.bucketOf(conversation).drop();
  }

  /** Removes the latches that have expired, and no others. */
  async sweep(signal: AbortSignal): Promise<void> {
    for (const bucket of await this.store.buckets(AREA)) {
      if (signal.aborted) return;
      const names = await bucket.list('marks');
      const rows: Row[] = [];
      for (const prefix of new Set(names.map(prefixOf))) rows.push(await rowOf(bucket, names, prefix));
      const idleMs = await idleMsOf(bucket, rows);
      // A bucket with nothing in it is about to get its first mark.
      if (idleMs >= this.idleMs && idleMs !== Infinity) await bucket.drop();
    }
  }

  private bucketOf({ token, session }: ConversationKey): Bucket {
    return this.store.bucket(AREA, JSON.stringify([token, session]));
  }
}

/** A compaction may rewrite the system prompt, so that alone makes no other agent. */
function isGuest({ id, isSubagent, isCompacted }: Speaker, first: Mark | undefined): boolean {
  if (isSubagent) return true;
  return first?.speaker !== undefined && id !== '' && id !== first.speaker && !isCompacted;
}

function phaseAfter(mark: Mark | undefined, speaker: Speaker, progress: Progress): HandoffPhase {
  if (!mark || mark.state === 'planning' || isNewTask(mark, speaker, progress))
    return progress.hasEdited() ? 'handoff' : 'plan';
  return mark.state === 'owed' ? 'handoff' : 'execute';
}

/** Whether the user has given a task since the one that was handed off. A compaction alone never shows one. */
function isNewTask({ task: handed }: Mark, speaker: Speaker, progress: Progress): boolean {
  const { id, isLater } = progress.task;
  if (!isLater)
    return speaker.mayShareName && !speaker.isCompacted && id !== '' && handed !== undefined && id !== handed;
  if (handed === undefined) return !progress.hasEdited();
  // The user may say the same words again.
  return id !== handed || (!progress.hasEdited() && progress.hadEditedBefore());
}

const prefixOf = (name: string): string => name.slice(0, name.indexOf('.') + 1);

async function rowOf(bucket: Bucket, names: string[], prefix: string): Promise<Row> {
  const number = names
    .filter((name) => prefixOf(name) === prefix)
    .reduce((most, name) => Math.max(most, Number(name.slice(prefix.length))), 0);
  const mark = number === 0 ? undefined : await readRecord(bucket, `marks/${prefix}${number}`, markSchema);
  return { prefix, number, mark };
}

async function idleMsOf(bucket: Bucket, rows: Row[]): Promise<number> {
  const used = await readRecord(bucket, 'used', usedSchema);
  const usedAtMs = rows.reduce(
    (last, { mark }) => Math.max(last, mark?.atMs ?? last),
    used?.atMs ?? -Infinity,
  );
  return Date.now() - usedAtMs;
}

function addMark(bucket: Bucket, { prefix, number }: Row, mark: Omit<Mark, 'atMs'>): Promise<boolean> {
  return bucket.create(`marks/${prefix}${number + 1}`, recordText({ ...mark, atMs: Date.now() }));
}

async function giveBack(bucket: Bucket, { prefix }: Row, id: string): Promise<void> {
  const row = await rowOf(bucket, await bucket.list('marks'), prefix);
  // The name may have been released meanwhile, and even be another task's by now.
  if (row.mark?.id === id) await addMark(bucket, row, { ...row.mark, state: 'owed' });
}
