// Brings the index of a folder up to date with its files. Git works on a draft with a name of its own, and the
// folder's state names that draft only at the end. So a kill changes nothing, even if a git process outlives it.
import { randomUUID } from 'node:crypto';
import {
  existsSync,
  linkSync,
  readdirSync,
  rmSync,
  type Stats,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { RawPath } from './change.js';
import { type FolderState, writeFolderState } from './folder-state.js';
import { git, GitFailure, makeGitDir, writeRows } from './git.js';
import { checkFolderSize, commonestBits, LIMITS, lookInto, usualBits } from './held-files.js';
import { IndexFile } from './index-file.js';
import type { Repository } from './repository.js';
import { asFolders, coveredBy, type Finding, scan, type ScanTarget } from './scan.js';

export interface LeftOut {
  /** A folder's ends in `/`. */
  path: RawPath;
  why: 'ignored' | 'too_large' | 'unreadable';
}

const EMPTY_TREE = '4b825dc642cb6eb9a060e54bf8d69288fbee4904';
const DAMAGED_INDEX = /index file|index version|index entry|index uses|bad signature/;
const MAX_FAILURES = 8;
const MAX_SCANS = 3;
/** So many files go into one pack and not into a file each. */
const PACK_FROM_FILES = 200;
/** Git's time for a pack grows with the square of this. */
const FILES_PER_PACK = 5000;

export class FolderIndex implements ScanTarget {
  readonly dir: string;
  readonly answers: FolderState['answers'];
  private readonly name = `index-${randomUUID()}`;
  readonly index: string;
  private tree: string | undefined;
  private usual: number | undefined;
  private readonly bits: Map<RawPath, number>;
  private readonly recent: Map<RawPath, number>;
  private readonly absent: Set<RawPath>;
  /** By the file system's clock, and in whole seconds. */
  private beganMs: number | undefined;

  constructor(
    readonly repo: Repository,
    readonly folder: string,
    readonly exclude: RawPath[],
    private readonly start: FolderState | undefined,
  ) {
    this.dir = repo.dirFor(folder);
    this.index = join(this.dir, this.name);
    this.answers = start?.answers ?? {};
    this.usual = start?.modeBits.usual;
    this.bits = new Map(start?.modeBits.others);
    this.recent = new Map(start?.recent);
    this.absent = new Set(start?.absent);
  }

  /** Stores what has changed, and tells what the folder is now. */
  async update(): Promise<Pick<FolderState, 'tree' | 'absent' | 'modeBits'> & { leftOut: LeftOut[] }> {
    await this.prepare();
    for (let scans = 1, failures = 0; ;) {
      try {
        const { leftOut, unsettled } = await this.scanAndStore();
        const tree = (this.tree ??= (await this.git(['write-tree'])).trim());
        if (unsettled && scans++ < MAX_SCANS) continue;
        const isLeftOut = coveredBy(leftOut.filter(({ path }) => path.endsWith('/')).map(({ path }) => path));
        const others = [...this.bits].sort(([one], [other]) => (one < other ? -1 : 1));
        return {
          tree,
          leftOut,
          absent: [...this.absent].filter(isLeftOut).sort(),
          modeBits: { usual: this.usual ?? 0o644, others },
        };
      } catch (error) {
        // Git gives up at a file that vanishes or shrinks while it is read.
        if (!(error instanceof GitFailure) || ++failures === MAX_FAILURES) throw error;
        if (DAMAGED_INDEX.test(error.message)) await this.rebuild();
      }
    }
  }

  /** Makes the draft the folder's index. */
  commit(found: Pick<FolderState, 'snapshot' | 'tree' | 'absent' | 'modeBits'>): void {
    const { folder, exclude, answers, name, beganMs = 0 } = this;
    // Git compares the content of a file that is no older than the index, and so finds an edit made during the scan.
    if (existsSync(this.index)) utimesSync(this.index, beganMs / 1000, beganMs / 1000);
    writeFolderState(this.dir, { ...found, folder, exclude, answers, index: name, recent: [...this.recent] });
    this.removeIndexesExcept(name);
  }

  private removeIndexesExcept(kept: string | undefined): void {
    for (const name of readdirSync(this.dir)) {
      if (name.startsWith('index-') && name !== kept) rmSync(join(this.dir, name), { force: true });
    }
  }

  private async prepare(): Promise<void> {
    const { dir, start } = this;
    makeGitDir(dir, { flush: true });
    this.removeIndexesExcept(start?.index);
    if (start?.index && existsSync(join(dir, start.index))) {
      linkSync(join(dir, start.index), this.index);
      this.tree = start.tree;
    } else await this.rebuild();
    if (!start || String(start.exclude) === String(this.exclude)) return;
    await this.remove(new IndexFile(this.index).paths().filter(coveredBy(asFolders(this.exclude))));
  }

  /** The index knows no file's times afterwards, so the next scan reads them all. */
  private async rebuild(): Promise<void> {
    rmSync(this.index, { force: true });
    this.setHead();
    if (this.start) await this.git(['read-tree', this.start.tree]);
    this.tree = this.start?.tree;
  }

  /** With HEAD at the index's own tree, git has no staged changes to list. */
  private setHead(): void {
    const head = join(this.dir, 'HEAD');
    writeFileSync(head, `${this.tree ?? EMPTY_TREE}\n`);
    this.beganMs ??= Math.floor(statSync(head).mtimeMs / 1000) * 1000;
  }

  /** `unsettled` says that the next scan may collapse ignored folders differently, or find what this one could not. */
  private async scanAndStore(): Promise<{ leftOut: LeftOut[]; unsettled: boolean }> {
    const { findings, touched } = await this.scanFolder();
    const leftOut = new Map<RawPath, LeftOut['why']>();
    const candidates = new Map<RawPath, Finding['is'] | 'touched'>();
    for (const path of this.absent) candidates.set(path, 'tracked');
    for (const path of [...this.recent.keys(), ...touched]) candidates.set(path, 'touched');
    for (const { path, is } of findings) {
      if (is === 'ignored' || is === 'unreadable') leftOut.set(path, is);
      else candidates.set(path, is);
    }
    checkFolderSize(this.folder, { files: findings.filter(({ is }) => is === 'new').length, bytes: 0 });
    const look = lookInto(this.folder);
    const isExcluded = coveredBy(asFolders(this.exclude));
    const [files, storing, removing] = [
      new Map<RawPath, Stats>(),
      new Array<RawPath>(),
      new Array<RawPath>(),
    ];
    let [unsettled, count] = [false, 0];
    for (const [path, is] of candidates) {
      if (++count % 1000 === 0) await nextTurn();
      if (isExcluded(path)) continue;
      const isHeld = is === 'changed' || is === 'touched';
      const found = look(path, isHeld ? LIMITS.heldFileBytes : LIMITS.fileBytes);
      if (found === 'absent' && is !== 'new') this.absent.add(path);
      else this.absent.delete(path);
      if (typeof found === 'string') {
        if (found === 'too_large' || found === 'unreadable') leftOut.set(path, found);
        if (isHeld) removing.push(path);
        unsettled ||= found === 'folder' || (isHeld && leftOut.size > 0);
        continue;
      }
      files.set(path, found);
      // Git sees no change in a file whose times are the same to the second, until it has forgotten the file.
      const isStale = is === 'touched' && (this.recent.get(path) ?? found.ctimeMs) !== found.ctimeMs;
      if (isStale) removing.push(path);
      if (isStale || is !== 'touched') storing.push(path);
      unsettled ||= is === 'tracked';
    }
    await this.remove(removing);
    this.checkSize(storing, files);
    this.note(files);
    await this.store(storing.sort());
    const sorted = [...leftOut].sort(([one], [other]) => (one < other ? -1 : 1));
    return { leftOut: sorted.map(([path, why]) => ({ path, why })), unsettled: unsettled && !this.tree };
  }

  /** Git lists no file that has only other mode bits. But it notes the new ctime in the index. */
  private async scanFolder(): Promise<{ findings: Finding[]; touched: RawPath[] }> {
    this.setHead();
    if (!existsSync(this.index)) return { findings: await scan(this), touched: [] };
    const earlier = `${this.index}-earlier`;
    rmSync(earlier, { force: true });
    linkSync(this.index, earlier);
    const findings = await scan(this);
    const isRewritten = statSync(earlier).ino !== statSync(this.index).ino;
    return {
      findings,
      touched: isRewritten ? new IndexFile(this.index).touchedSince(new IndexFile(earlier)) : [],
    };
  }

  private checkSize(storing: RawPath[], files: Map<RawPath, Stats>): void {
    if (storing.length === 0) return;
    const index = new IndexFile(this.index);
    const bytes = storing.reduce((sum, path) => sum + (files.get(path)?.size ?? 0), 0);
    let held = index.total();
    // Only near a limit is it worth the time not to count the changed files twice.
    if (held.files + storing.length > LIMITS.files || held.bytes + bytes > LIMITS.bytes)
      held = index.total(new Set(storing));
    checkFolderSize(this.folder, { files: held.files + storing.length, bytes: held.bytes + bytes });
  }

  private note(files: Map<RawPath, Stats>): void {
    const usual = (this.usual ??= commonestBits([...files.values()]));
    for (const [path, stats] of files) {
      const bits = stats.mode & 0o7777;
      if (stats.isFile() && bits !== usualBits(usual, (bits & 0o100) !== 0)) this.bits.set(path, bits);
      else this.bits.delete(path);
      if (stats.ctimeMs >= (this.beganMs ?? 0)) this.recent.set(path, stats.ctimeMs);
      else this.recent.delete(path);
    }
  }

  private async remove(paths: RawPath[]): Promise<void> {
    if (paths.length === 0) return;
    this.tree = undefined;
    // From the last to the first, git has the fewest entries to move.
    await this.git(['update-index', '--force-remove', '-z', '--stdin'], writeRows(paths.sort().reverse()));
    for (const path of paths) {
      this.bits.delete(path);
      this.recent.delete(path);
    }
  }

  private async store(paths: RawPath[]): Promise<void> {
    const packing = paths.length >= PACK_FROM_FILES && (await this.packsTogether());
    const args = [
      ...(packing ? ['-c', 'core.bigFileThreshold=1'] : []),
      'update-index',
      '--add',
      '--remove',
      '--replace',
    ];
    for (let from = 0; from < paths.length; from += FILES_PER_PACK) {
      this.tree = undefined;
      await this.git([...args, '-z', '--stdin'], writeRows(paths.slice(from, from + FILES_PER_PACK)));
    }
  }

  /** Before version 2.37, `update-index` makes a pack for each file. */
  private async packsTogether(): Promise<boolean> {
    const [, major, minor] = /(\d+)\.(\d+)/.exec(await this.git(['version'])) ?? [];
    return Number(major) > 2 || Number(minor) >= 37;
  }

  private async git(args: string[], input?: Buffer): Promise<string> {
    const { repo, folder, index } = this;
    const env = {
      GIT_WORK_TREE: folder,
      GIT_INDEX_FILE: index,
      GIT_OBJECT_DIRECTORY: join(repo.dir, 'objects'),
    };
    return (await git(this.dir, args, { cwd: folder, env, input })).output.toString();
  }
}
