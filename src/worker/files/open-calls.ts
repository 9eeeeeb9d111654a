// Who changed what in a folder. The calls that may be writing there, of all runs, are listed in a file. Each
// snapshot's difference from the one before goes to the calls that were open meanwhile, and with none it is the user's.
import { existsSync, lstatSync } from 'node:fs';
import { posix } from 'node:path';
import { canonical } from '../../core/json.js';
import { endedAtMs as commandEndMs } from '../../workspace/command/marks.js';
import {
  type FileChange,
  isSameVersion,
  pathOnDisk,
  pathText,
  type RawPath,
} from '../../workspace/snapshots/change.js';
import {
  changesBetween,
  droppedBetween,
  readSnapshot,
  saveFile,
} from '../../workspace/snapshots/snapshot.js';
import { type CallList, finishWrite, type OpenCall, readList, writeList } from './call-list.js';
import { type ChangeRecord, readChangeRecord, writeChangeRecord } from './records.js';
import { type Place, type Site, snapshotOf } from './site.js';

/** What a command leaves in the background has about a second to finish. */
const AFTER_END_MS = 2000;

export type Opening = Omit<OpenCall, 'run' | 'owner' | 'saved' | 'before' | 'after' | 'changes'>;

/** One place's list. It is read and used under the repository's lock. */
export class OpenCalls {
  private readonly list: CallList;

  constructor(
    private readonly site: Site,
    private readonly place: Place,
  ) {
    this.list = readList(place.calls);
    // A run that was terminated never closes the call of its background process.
    for (const call of this.list.open) {
      const endMs = call.spooled === undefined ? undefined : commandEndMs(call.spooled);
      if (endMs !== undefined) call.untilMs = Math.min(call.untilMs, endMs + AFTER_END_MS);
    }
  }

  /** The newest snapshot of the place. */
  get latest(): string | undefined {
    return this.list.latest;
  }

  has(name: string): boolean {
    return this.find(name) !== undefined;
  }

  /** This run's calls that were never closed. */
  own(): string[] {
    return this.list.open.filter(({ owner }) => owner === this.site.owner).map(({ name }) => name);
  }

  /** The other runs that may be writing here now. */
  others(): string[] {
    const writing = this.list.open.filter(
      ({ after, carrying, untilMs }) => after === undefined && !carrying && untilMs > Date.now(),
    );
    return [...new Set(writing.filter(({ owner }) => owner !== this.site.owner).map(({ run }) => run))];
  }

  /** Begins the list of a copy that is made at this snapshot. */
  async begin(snapshot: string): Promise<void> {
    if (this.list.latest !== undefined) return;
    this.list.latest = snapshot;
    await this.save();
  }

  /**
   * Finishes the merge, apply or restore that a dead worker has left half done, whichever run's it is. So nobody
   * builds on half of one, changes are recorded in the order in which they were made, and a terminated run leaves none.
   */
  async finishInterrupted(): Promise<void> {
    for (const call of this.list.open) {
      if (!call.carrying || call.after !== undefined) continue;
      const written = await finishWrite(this.site, this.place.dir, call);
      if (written.length > 0) call.after = await this.end(call, written);
      // Its own next attempt meets the conflict or the failure again, and reports it.
      else this.list.open = this.list.open.filter((other) => other !== call);
      await this.save();
    }
  }

  /** Does nothing if the call is open already, or if an earlier attempt has recorded it. */
  async open(opening: Opening): Promise<void> {
    const { run, owner, repo, bucket } = this.site;
    await this.finishInterrupted();
    if (this.has(opening.name) || (await readChangeRecord(bucket, opening.name))) return;
    const call: OpenCall = { ...opening, run: run.id, owner, changes: [] };
    // Nobody else works in a copy, so with no call open its latest snapshot will do.
    const needsOwn = this.place.kind === 'folder' && !call.paths;
    if (needsOwn || this.list.open.length > 0) await this.look(call);
    if (!call.paths) call.before = this.list.latest;
    const [path] = call.by === 'tool' ? (call.paths ?? []) : [];
    if (path !== undefined) call.saved = await saveFile(repo, this.place.dir, path);
    if (call.saved) await repo.keep(owner, call.saved.oid);
    this.list.open.push(call);
    await this.save();
  }

  /**
   * Stores what the call changed, and gives that record, also when it is asked again. A call with `paths` says what
   * it has `written`, unless it is a file tool's. `endedAtMs` is when a command ended, if that is known.
   */
  async close(
    name: string,
    { written, endedAtMs }: { written?: FileChange[]; endedAtMs?: number } = {},
  ): Promise<ChangeRecord | undefined> {
    const { bucket } = this.site;
    if (!written) await this.finishInterrupted();
    const call = this.find(name);
    if (!call) return readChangeRecord(bucket, name);
    if (call.after === undefined) {
      call.after = await this.end(call, written ?? (await this.toolChange(call)), endedAtMs);
      if (call.changes.length > 0) await this.save();
    }
    const record = await this.record(call, call.after);
    await this.drop(name);
    return record;
  }

  /** Stores what the step's open calls have changed until now, and gives the records that have grown. Closing replaces them. */
  async recordSoFar(step: string): Promise<ChangeRecord[]> {
    const { owner, bucket } = this.site;
    const grown: ChangeRecord[] = [];
    for (const call of this.list.open.filter((each) => each.owner === owner && each.step === step)) {
      if (call.spooled === undefined || call.after !== undefined) continue;
      await this.finishInterrupted();
      const snapshot = await this.look(call);
      await this.save();
      if (call.changes.length === ((await readChangeRecord(bucket, call.name))?.changes.length ?? 0))
        continue;
      const record = await this.record(call, snapshot);
      if (record) grown.push(record);
    }
    return grown;
  }

  private async record(call: OpenCall, snapshot: string): Promise<ChangeRecord | undefined> {
    const { name, step, by, changes, before } = call;
    const git = await this.gitChange(before, snapshot);
    if (changes.length === 0 && git === undefined) return undefined;
    const atMs = changes.at(-1)?.atMs ?? this.list.atMs;
    const record = { name, place: this.place.kind, by, step, atMs, snapshot, changes, git };
    await writeChangeRecord(this.site.bucket, this.site.repo, record);
    return record;
  }

  /** Forgets a call, and what it has changed. */
  async drop(name: string): Promise<void> {
    this.list.open = this.list.open.filter((call) => call !== this.find(name));
    await this.save();
  }

  private find(name: string): OpenCall | undefined {
    return this.list.open.find((call) => call.name === name && call.owner === this.site.owner);
  }

  /** Gives the snapshot at the call's end. */
  private async end(call: OpenCall, exact: FileChange[], endedAtMs?: number): Promise<string> {
    const snapshot = await this.look(call, endedAtMs);
    call.changes = [...call.changes, ...exact.map((change) => ({ ...change, atMs: this.list.atMs + 0.5 }))];
    return snapshot;
  }

  private async toolChange({ paths: [path] = [], saved: before }: OpenCall): Promise<FileChange[]> {
    if (path === undefined || before === undefined) return [];
    const after = await saveFile(this.site.repo, this.place.dir, path);
    if (after) await this.site.repo.keep(this.site.owner, after.oid);
    return isSameVersion(before, after) ? [] : [{ path, before, after }];
  }

  /** Takes a snapshot, and gives each change since the last one to those who may have made it. */
  private async look(caller: OpenCall, endedAtMs = Infinity): Promise<string> {
    const { list, place } = this;
    const { latest, atMs: sinceMs } = list;
    const now = await snapshotOf(this.site, place.dir);
    const open = list.open.filter(({ after, untilMs }) => after === undefined && untilMs > sinceMs);
    // This run may be pruned before the others' calls are closed.
    for (const owner of new Set([caller, ...open].map((call) => call.owner)))
      if (owner !== this.site.owner) await this.site.repo.keep(owner, now);
    const matters = place.kind === 'copy' || open.some(({ paths }) => !paths);
    const changes = latest && latest !== now && matters ? await this.changesBetween(latest, now) : [];
    Object.assign(list, { latest: now, atMs: Math.max(Date.now(), sinceMs + 1) });
    const exact = new Set(open.flatMap(({ paths = [] }) => paths));
    for (const change of changes.filter(({ path }) => !exact.has(path))) {
      const authors = authorsOf(change.path, open);
      if (authors.length === 0 && place.kind === 'copy') authors.push(caller);
      const shared = new Set(authors.map(({ owner }) => owner)).size > 1;
      for (const author of authors) {
        const ownEndMs = author.spooled === undefined ? undefined : commandEndMs(author.spooled);
        const endMs = ownEndMs ?? (author === caller ? endedAtMs : Infinity);
        const isLate =
          place.kind === 'folder' && authors.length === 1 && this.changedAfter(change.path, endMs);
        const unsure = shared || isLate || change.unsure;
        author.changes.push({ ...change, atMs: list.atMs, unsure });
      }
    }
    return now;
  }

  /** A file that has become too large or unreadable counts as gone, so that what it held is kept. */
  private async changesBetween(from: string, to: string): Promise<(FileChange & { unsure?: true })[]> {
    const { repo } = this.site;
    const dropped = this.place.kind === 'folder' ? await droppedBetween(repo, from, to) : [];
    return [
      ...(await changesBetween(repo, from, to)),
      ...dropped.map(({ path, before }) => ({ path, before, after: null, unsure: true as const })),
    ];
  }

  /** With no worker alive, a command's end goes unseen, and the user may edit for hours before it is closed. */
  private changedAfter(path: RawPath, endedAtMs: number): boolean {
    const quietFromMs = endedAtMs + AFTER_END_MS;
    if (Date.now() < quietFromMs) return false;
    const file = pathOnDisk(this.place.dir, path);
    return existsSync(file) && lstatSync(file).ctimeMs > quietFromMs;
  }

  private async gitChange(from: string | undefined, to: string): Promise<ChangeRecord['git']> {
    if (from === undefined || from === to) return undefined;
    const { repo } = this.site;
    const [{ git: before }, { git: after }] = [await readSnapshot(repo, from), await readSnapshot(repo, to)];
    if (!before || canonical(before) === canonical(after)) return undefined;
    return { before, after: after ?? { branch: null, commit: null, staged: null } };
  }

  private save(): Promise<void> {
    return writeList(this.place.calls, this.list);
  }
}

/** A snapshot of a place, for a run or a step to begin from. The caller holds the repository's lock. */
export async function startingSnapshot(site: Site, place: Place): Promise<string> {
  await new OpenCalls(site, place).finishInterrupted();
  return snapshotOf(site, place.dir);
}

/** Of several commands that ran at once, those whose lines name the file, if any do. */
function authorsOf(path: RawPath, open: OpenCall[]): OpenCall[] {
  const able = open.filter(({ paths, within = '' }) => !paths && path.startsWith(within));
  const name = pathText(posix.basename(path));
  const naming = able.filter(({ line }) => line?.includes(name));
  return naming.length > 0 ? naming : able;
}
