import type { EventOf, RunEvent } from './events.js';
import type { FilesView } from './files.js';

/** How many paths an event, a gate or a view lists. */
export const LISTED_PATHS = 50;

type FilesEvent = EventOf<
  'files.opened' | 'files.warning' | 'files.changed' | 'files.applied' | 'run.restored'
>;

const NOTHING_YET: FilesView = {
  isolated: false,
  warnings: [],
  touched: [],
  unapplied: false,
  branches: [],
  restored: false,
};

export function isFilesEvent(event: RunEvent): event is FilesEvent {
  return event.type.startsWith('files.') || event.type === 'run.restored';
}

export function foldFiles(before: FilesView | undefined, event: FilesEvent): FilesView {
  const files = before ?? NOTHING_YET;
  switch (event.type) {
    case 'files.opened':
      return { ...files, isolated: event.isolated };
    case 'files.warning':
      return { ...files, warnings: joined(files.warnings, [event.message]) };
    case 'files.changed': {
      const unapplied = files.unapplied || (files.isolated && !event.escaped);
      return { ...files, unapplied, touched: joined(files.touched, event.paths) };
    }
    case 'files.applied':
      return {
        ...files,
        ...(event.count > 0 && { applied: true }),
        unapplied: false,
        restored: false,
        branches: joined(files.branches, event.branches),
      };
    case 'run.restored':
      return { ...files, restored: event.steps.length > 0 || !event.undo };
  }
}

/** The user's folder has the run's changes but for the latest, such as those of a `finally` step or an undo. */
export function isPartlyApplied({ applied, unapplied, restored }: FilesView): boolean {
  return applied === true && unapplied && !restored;
}

export function joined(list: string[], more: string[]): string[] {
  return [...new Set([...list, ...more])].slice(0, LISTED_PATHS);
}
