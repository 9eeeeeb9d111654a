// The files around one command or tool call: where it works, and the snapshots before and after it.
import { relative } from 'node:path';
import type { Sent, ToolCall } from '../../core/run/call.js';
import type { Traces } from '../../core/run/files/contract.js';
import { endedAtMs } from '../../workspace/command/marks.js';
import type { MountedCopy } from '../../workspace/copies/mounted.js';
import { FilesFailure, isSameVersion, type RawPath, toRawPath } from '../../workspace/snapshots/change.js';
import { committedVersions, saveFile } from '../../workspace/snapshots/snapshot.js';
import { type CallContext, type CallDeps, loadCallContext, type ResolvedCall } from '../calls/context.js';
import { workingDir } from './copies.js';
import { changedBy } from './describe.js';
import { OpenCalls, type Opening } from './open-calls.js';
import { netChanges, readChangeRecords, selectRecords } from './records.js';
import { asCallFailure, copyDirIn, type Place, type Site, siteOf, UNCONFINED, UNSHARED } from './site.js';
import { showStepCopy } from './step-copy.js';

/** For its supervisor to end it, and for a busy worker to start it. */
const OVERRUN_MS = 60_000;
const LINE_CHARS = 10_000;

/** Follows one activity's attempts at a call. */
export class FilesWatch {
  private readonly traces: Traces = {};
  private site: Promise<Site> | undefined;
  private copy: MountedCopy | undefined;

  constructor(
    private readonly deps: CallDeps,
    private readonly call: Sent<ToolCall>,
  ) {}

  /** The call's context, in its copy if it has one. */
  async context(): Promise<CallContext> {
    const { deps, call } = this;
    if (!this.isOn()) return loadCallContext(deps, call);
    const tool = call.action.type === 'bash' ? undefined : await deps.tools.get(call.action.tool);
    if (!this.inCopy() || tool?.pure) {
      return { ...(await loadCallContext(deps, call)), ownPaths: () => this.ownPaths() };
    }
    // With no sandbox a command would see the source's own path, and might write there later.
    const isCommand = !tool || tool.name === 'bash';
    const onlyReads = call.scratch ?? ((call.reads ?? tool?.effect === 'read') && !call.approved);
    const reads = Boolean(call.stop ?? (onlyReads && (!isCommand || deps.sandbox.available)));
    const site = await this.open().catch(asCallFailure);
    const dir = await workingDir(site, call.copy, { reads }).catch(asCallFailure);
    for (const warning of site.warnings) this.warn(warning);
    if (dir !== site.folder.dir) this.copy = { dir, root: site.folder.dir };
    const isOwn = dir === copyDirIn(site.dir, call.copy?.name);
    return loadCallContext(deps, isOwn || call.stop ? call : { ...call, readonly: true }, this.copy);
  }

  /** Before a fresh attempt. */
  async before(resolved: ResolvedCall, entry: string): Promise<void> {
    if (!this.isOn()) return;
    const required = this.inCopy() || this.call.run.files?.snapshots === 'required';
    await this.inEachPlace(resolved, entry, (calls, opening) => calls.open(opening)).catch(
      (error: unknown) => (required ? asCallFailure(error) : this.warnOf(error)),
    );
  }

  /** After any attempt that has ended, whoever began it. */
  async after(
    resolved: ResolvedCall,
    entry: string,
    { joined, began }: { joined: boolean; began: boolean },
  ): Promise<void> {
    if (began && resolved.backgroundMs !== undefined) this.traces.background = true;
    if (!this.isOn()) return;
    const { deps, call } = this;
    if (began && resolved.outside && call.role !== 'check') this.traces.outside = true;
    const { writes } = resolved;
    if (began && this.inCopy() && writes && 'line' in writes && writes.line !== undefined && !writes.confined)
      this.warn(UNCONFINED);
    const ended = resolved.detached ? endedAtMs(deps.spool.folder(call.run.id, call.step, entry)) : undefined;
    // A background process keeps its call open until its step ends it.
    if (began && resolved.backgroundMs !== undefined && ended === undefined) return;
    await this.inEachPlace(resolved, entry, async (calls, { name }, site) => {
      const unseen = began && joined && site.elsewhere && !calls.has(name);
      const record = await calls.close(name, { endedAtMs: ended }).catch(async (error: unknown) => {
        if (error instanceof FilesFailure) await calls.drop(name);
        throw error;
      });
      if (record) (this.traces.changed ??= []).push(changedBy(site, record, this.inCopy()));
      else if (unseen) throw new FilesFailure(UNSHARED);
    }).catch((error: unknown) => this.warnOf(error));
  }

  /** What the outcome tells the run. One that leads to a gate first puts its step's copy on show. */
  async report({ asks }: { asks: boolean }): Promise<{ traces?: Traces }> {
    const { copy, step } = this.call;
    if (asks && copy && this.site)
      await showStepCopy(await this.site, copy, step).catch((error: unknown) => this.warnOf(error));
    return Object.keys(this.traces).length > 0 ? { traces: this.traces } : {};
  }

  /** A workspace that this worker may not use is left for the permission check to refuse. */
  private isOn(): boolean {
    return this.call.run.files !== undefined && this.deps.hasWorkspace(this.call.run.workspace);
  }

  private inCopy(): boolean {
    return (this.call.copy ?? this.call.run.files?.copy) !== undefined;
  }

  private open(): Promise<Site> {
    return (this.site ??= siteOf(this.deps, this.call.run));
  }

  /** Goes through the places in which the call may write. A step's copy is none: it is looked at when it is merged. */
  private async inEachPlace(
    { writes, backgroundMs }: ResolvedCall,
    entry: string,
    act: (calls: OpenCalls, opening: Opening, site: Site) => Promise<void>,
  ): Promise<void> {
    const { run, step, timeoutMs, copy } = this.call;
    if (!writes) return;
    const reachesFolder = !this.inCopy() || ('confined' in writes && !writes.confined);
    const kinds: Place['kind'][] = [
      ...(run.files?.copy && !copy ? (['copy'] as const) : []),
      ...(reachesFolder && run.files?.snapshots !== 'off' ? (['folder'] as const) : []),
    ];
    for (const kind of kinds) {
      const site = await this.open();
      const reach = reachOf(site, site[kind], writes);
      const untilMs = Date.now() + (backgroundMs ?? timeoutMs) + OVERRUN_MS;
      const spooled = backgroundMs === undefined ? undefined : this.deps.spool.folder(run.id, step, entry);
      const opening = { name: `${entry} ${kind}`, step, untilMs, spooled };
      if (reach)
        await site.repo.locked(() => act(new OpenCalls(site, site[kind]), { ...opening, ...reach }, site));
    }
  }

  private async ownPaths(): Promise<Set<RawPath>> {
    const site = await this.open();
    const records = selectRecords(await readChangeRecords(site.bucket), 'folder');
    return site.repo.locked(async () => {
      const changes = (await netChanges(site, records)).filter(({ collided }) => !collided);
      const committed = await committedVersions(
        site.repo,
        site.folder.dir,
        changes.map(({ path }) => path),
      );
      const own: RawPath[] = [];
      for (const { path, before, after } of changes) {
        if (!isSameVersion(before, committed.get(path) ?? null)) continue;
        if (isSameVersion(after, await saveFile(site.repo, site.folder.dir, path))) own.push(path);
      }
      return new Set(own);
    });
  }

  private warnOf(error: unknown): void {
    if (!(error instanceof FilesFailure)) throw error;
    this.warn(
      `A snapshot could not be taken, so some of this run's changes cannot be seen or taken back. ${error.message}`,
    );
  }

  private warn(message: string): void {
    (this.traces.warnings ??= []).push(message);
  }
}

/** Undefined for a file tool that writes somewhere else. */
function reachOf(
  { prefix }: Site,
  place: Place,
  writes: NonNullable<ResolvedCall['writes']>,
): Pick<Opening, 'by' | 'paths' | 'within' | 'line'> | undefined {
  if (!('path' in writes)) {
    const within = writes.confined && prefix !== '' ? toRawPath(`${prefix}/`) : undefined;
    return { by: 'command', within, line: writes.line?.slice(0, LINE_CHARS) };
  }
  const path = relative(place.dir, writes.path);
  if (path.split('/').some((part) => part === '..' || part === '.git')) return undefined;
  // A copy's ignored files are never applied, so there a file tool is followed by snapshots alone.
  return place.kind === 'copy' ? { by: 'tool', line: path } : { by: 'tool', paths: [toRawPath(path)] };
}
