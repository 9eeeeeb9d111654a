import { basename, dirname, isAbsolute } from 'node:path';
import type { MountedCopy } from '../copies/mounted.js';
import { repositoryOf } from './git.js';
import { entryAt, onDisk, realPath, targetAt, trace, within } from './paths.js';
import { hiddenPaths, isOpened, type Premises, readOnlyPaths } from './protected.js';

/** In order of strength: of two mounts at one path, the later kind stays. */
const KINDS = ['private', 'writable', 'read_only', 'hidden'] as const;
type Kind = (typeof KINDS)[number];

/** Mounting the script at its own path would make that path in a copy, which holds nothing of Belay's home. */
export const SCRIPT_BESIDE_COPY = '/dev/belay/script';

export interface Reach {
  script: string;
  /** A real path. */
  workspace: string;
  copy?: MountedCopy;
  network: boolean;
  readonly: boolean;
  /** The folders of the command's PATH. */
  programs: string[];
}

/**
 * Bubblewrap's mount options, the script's path inside, and the protected paths that no mount can hold: links, and
 * what is absent.
 */
export function mountsFor(
  premises: Premises,
  reach: Reach,
  emptyFile: string,
): { options: string[]; script: string; watched: string[] } {
  const { workspace, copy, network, readonly } = reach;
  const mounts = new Map<string, Kind>();
  const watched = new Set<string>();
  const mount = (path: string, kind: Kind): void => {
    if (KINDS.indexOf(kind) >= KINDS.indexOf(mounts.get(path) ?? 'private')) mounts.set(path, kind);
  };
  const kindAt = (path: string): Kind | undefined =>
    mounts.get(path) ?? (path === '/' ? undefined : kindAt(dirname(path)));
  /** A mount point cannot be renamed, so each writable folder on the way becomes one. */
  const holdWayTo = (path: string): void => {
    for (const hop of trace(path, copy).hops) {
      if (kindAt(dirname(hop.path)) !== 'writable') continue;
      if (hop.kind === 'folder') mount(hop.path, 'writable');
      else if (hop.kind !== 'file') watched.add(onDisk(hop.path, copy));
    }
  };

  // These hold the host's sockets, which a read-only mount would leave open.
  for (const dir of ['/tmp', '/var/tmp', ...(network ? [] : ['/run', '/var/run'])].map((path) =>
    realPath(path),
  )) {
    if (entryAt(dir)) mount(dir, 'private');
  }
  const repository = repositoryOf(workspace, copy);
  const own = [workspace, repository.shared ?? []].flat();
  for (const dir of own) mount(dir, readonly ? 'read_only' : 'writable');
  if (copy && copy.root !== workspace) mount(copy.root, 'read_only');
  for (const dir of reach.programs.filter((each) => isAbsolute(each)).flatMap(toolchainOf)) {
    if (!mounts.has(dir) && kindAt(dir) === 'private' && targetAt(dir, copy)) mount(dir, 'read_only');
  }
  for (const path of hiddenPaths(premises)) {
    const real = realPath(path);
    if (!entryAt(onDisk(real, copy)) || realPath(real, copy) !== real) continue;
    if (kindAt(real) === 'private' && !within(real, workspace)) continue;
    holdWayTo(path);
    mount(real, 'hidden');
    if (!within(real, workspace) || isOpened(premises, real, workspace)) continue;
    for (const dir of copy ? [copy.root, ...own] : [workspace]) mount(dir, 'hidden');
  }
  for (const path of [...readOnlyPaths(premises, workspace), ...repository.readOnly]) {
    const real = realPath(path, copy);
    holdWayTo(path);
    if (entryAt(onDisk(real, copy)) && kindAt(real) === 'writable') mount(real, 'read_only');
    if (within(real, workspace)) mount(workspace, 'read_only');
  }

  const ordered = [...mounts].sort(([a], [b]) => a.length - b.length);
  const isFolder = (path: string): boolean => entryAt(onDisk(path, copy))?.isDirectory() ?? false;
  const veiled = ordered.filter(([path, kind]) => kind === 'hidden' && isFolder(path));
  const options = ordered.flatMap(([path, kind]) => {
    const source = copy ? onDisk(realPath(path, copy), copy) : path;
    if (kind === 'writable') return ['--bind', source, path];
    if (kind === 'read_only') return ['--ro-bind', source, path];
    return isFolder(path) ? ['--tmpfs', path] : ['--ro-bind', emptyFile, path];
  });
  const script = copy && within(copy.root, reach.script) ? SCRIPT_BESIDE_COPY : reach.script;
  options.push('--ro-bind', reach.script, script, ...veiled.flatMap(([path]) => ['--remount-ro', path]));
  return { options, script, watched: [...watched] };
}

/** A `bin` folder's programs need the libraries beside it. */
function toolchainOf(dir: string): string[] {
  return basename(dir) === 'bin' ? [dirname(dir), dir] : [dir];
}
