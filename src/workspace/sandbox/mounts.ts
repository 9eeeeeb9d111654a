import { rmSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import type { MountedCopy } from '../copies/mounted.js';
import { CACHE } from './caches.js';
import { repositoryOf } from './git.js';
import { entryAt, onDisk, realPath, targetAt, trace, within } from './paths.js';
import { hiddenPaths, isOpened, type Premises, readOnlyPaths } from './protected.js';

/** In order of strength: of two mounts at one path, the later kind stays. */
const KINDS = ['private', 'writable', 'read_only', 'hidden'] as const;
type Kind = (typeof KINDS)[number];

/** Mounting the script at its own path would make that path in a copy, which holds nothing of Belay's home. */
export const SCRIPT_BESIDE_COPY = '/dev/belay/script';

/** Where an outside agent sees its home. Some refuse one in the folder for temporary files. */
export const AGENT_HOME = '/dev/belay/home';

export interface Reach {
  script: string;
  /** A real path. */
  workspace: string;
  copy?: MountedCopy;
  network: boolean;
  readonly: boolean;
  /** Whether this read-only folder is to take writes, and lose them when the command ends. */
  overlays?: (source: string) => boolean;
  /** The top of the repository around the workspace. */
  root?: string;
  /** The folders to show as /tmp and as the cache. */
  tmp?: string;
  cache?: string;
  scratchDir?: string;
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
  const hidden = hiddenPaths(premises);
  // The config may have opened the workspace inside a hidden folder, which opens nothing beside it.
  const isHidden = (dir: string): boolean => hidden.some((path) => within(realPath(path), dir));
  const root = copy?.root ?? (reach.root === undefined || isHidden(reach.root) ? workspace : reach.root);
  const repository = repositoryOf(workspace, copy, root);
  const own = [workspace, repository.shared ?? []].flat();
  for (const dir of own) mount(dir, readonly ? 'read_only' : 'writable');
  if (root !== workspace) mount(root, 'read_only');
  for (const dir of reach.programs.filter((each) => isAbsolute(each)).flatMap(toolchainOf)) {
    if (!mounts.has(dir) && kindAt(dir) === 'private' && targetAt(dir, copy)) mount(dir, 'read_only');
  }
  for (const path of hidden) {
    const real = realPath(path);
    if (!entryAt(onDisk(real, copy)) || realPath(real, copy) !== real) continue;
    if (kindAt(real) === 'private' && !within(real, workspace)) continue;
    holdWayTo(path);
    mount(real, 'hidden');
    if (!within(real, workspace) || isOpened(premises, real, workspace)) continue;
    for (const dir of root === workspace && !copy ? [workspace] : [root, ...own]) mount(dir, 'hidden');
  }
  if (reach.scratchDir !== undefined) mount(reach.scratchDir, readonly ? 'read_only' : 'writable');
  for (const path of [...readOnlyPaths(premises, workspace), ...repository.readOnly]) {
    const real = realPath(path, copy);
    holdWayTo(path);
    if (entryAt(onDisk(real, copy)) && kindAt(real) === 'writable') mount(real, 'read_only');
    if (within(real, workspace)) mount(workspace, 'read_only');
  }

  const script = copy && within(copy.root, reach.script) ? SCRIPT_BESIDE_COPY : reach.script;
  const tmp = realPath('/tmp');
  const lasting = mounts.get(tmp) === 'private' ? reach.tmp : undefined;
  // Bubblewrap would follow a link that an earlier command has left on the way to a mount point.
  for (const path of lasting === undefined ? [] : [...mounts.keys(), script]) {
    if (path === tmp || !within(tmp, path)) continue;
    const [name = ''] = path.slice(tmp.length + 1).split('/');
    if (entryAt(join(lasting ?? '', name))?.isSymbolicLink())
      rmSync(join(lasting ?? '', name), { force: true });
    mount(join(tmp, name), 'private');
  }

  const ordered = [...mounts].sort(([a], [b]) => a.length - b.length);
  const isFolder = (path: string): boolean => entryAt(onDisk(path, copy))?.isDirectory() ?? false;
  const veiled = ordered.filter(([path, kind]) => kind === 'hidden' && isFolder(path));
  const options = ordered.flatMap(([path, kind]) => {
    const source = copy ? onDisk(realPath(path, copy), copy) : path;
    if (path === tmp && lasting !== undefined) return ['--bind', lasting, path];
    if (kind === 'read_only' && own.includes(path) && reach.overlays?.(source))
      return ['--overlay-src', source, '--tmp-overlay', path];
    if (kind === 'writable') return ['--bind', source, path];
    if (kind === 'read_only') return ['--ro-bind', source, path];
    return isFolder(path) ? ['--tmpfs', path] : ['--ro-bind', emptyFile, path];
  });
  if (reach.cache !== undefined) options.push('--bind', reach.cache, CACHE);
  options.push('--ro-bind', reach.script, script, ...veiled.flatMap(([path]) => ['--remount-ro', path]));
  return { options, script, watched: [...watched] };
}

/** A `bin` folder's programs need the libraries beside it. */
function toolchainOf(dir: string): string[] {
  return basename(dir) === 'bin' ? [dirname(dir), dir] : [dir];
}
