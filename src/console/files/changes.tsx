import { type ReactNode, useRef, useState } from 'react';
import type { Changes } from '../../core/api/files.js';
import type { ChangedFile } from '../../core/view/files.js';
import type { RunView } from '../../core/view/schema.js';
import { eventsUpTo } from '../events.js';
import { count, oneLine, words } from '../format.js';
import { Await, Empty } from '../parts.js';
import { filesOf } from '../patch.js';
import { type Loaded, useLoad } from '../requests.js';
import { BINARY, Download, ESCAPED, FileDiff, FileFold, GitNotice, HIDDEN, Paths, Total } from './parts.js';

const PAGE = 100;
/** Of the first few files, those with so few changed lines open unasked. */
const SMALL = { files: 10, lines: 300 };
/** A diff of more lines is loaded only after a second click. */
const LONG_LINES = 5000;

/** The numbers of the events at which files last changed: any of them, unnamed ones, and each named one. */
interface Versions {
  seq: number;
  any: number;
  unnamed: number;
  named: Map<string, number>;
}

const UNCHANGED: Versions = { seq: 0, any: 0, unnamed: 0, named: new Map() };

interface Source {
  run: string;
  step: string | undefined;
  versions: Versions;
}

/** The files that a run, or one of its steps, has changed. */
export function ChangesTab({ run, step }: { run: RunView; step?: string }): ReactNode {
  const source = { run: run.id, step, versions: useVersions(run) };
  return (
    <Await of={usePage(source)}>
      {(changes) => (
        <>
          {changes.total.files > 0 && (
            <div className="heading">
              <Total of={changes.total} />
              <Download run={run.id} step={step} label="Download the patch" />
            </div>
          )}
          {step === undefined && <Paths title={ESCAPED} of={changes.escaped} tone="failed" />}
          <GitNotice run={run.id} of={changes.git} />
          {changes.total.files > 0 ? (
            <Files source={source} page={changes} before={0} />
          ) : (
            <Empty title={run.endedAt ? 'No file was changed' : 'No file has been changed so far'} />
          )}
          <LeftOut of={changes.leftOut} />
        </>
      )}
    </Await>
  );
}

/** The files of a run that stands still. */
export function AllFiles({ run }: { run: string }): ReactNode {
  return <NextFiles source={{ run, step: undefined, versions: UNCHANGED }} before={0} />;
}

/** Follows the events that come after the tab was opened, since the view does not tell a second edit of a file. */
function useVersions(run: RunView): Versions {
  const known = useRef<Versions>({ ...UNCHANGED, seq: run.seq });
  const { data } = useLoad(
    run.id,
    async (client) => {
      const versions = { ...structuredClone(known.current), seq: run.seq };
      for await (const event of eventsUpTo(client, run, known.current.seq)) {
        if (event.type === 'files.changed' && event.count === event.paths.length) {
          versions.any = event.seq;
          for (const path of event.paths) versions.named.set(path, event.seq);
        } else if (/^files\.|^run\.|^step\.(retried|failed|completed)$/.test(event.type)) {
          // The end of a try merges or discards the changes of an isolated step.
          versions.any = event.seq;
          if (event.type !== 'step.completed') versions.unnamed = event.seq;
        }
      }
      return (known.current = versions);
    },
    { version: run.seq },
  );
  return data ?? known.current;
}

function usePage({ run, step, versions }: Source, cursor?: string): Loaded<Changes> {
  return useLoad('page', (client) => client.changes(run, { step, cursor, limit: PAGE }), {
    version: `${versions.any} ${cursor}`,
  });
}

/** One page, and the following ones as they are asked for. `before` counts the files of earlier pages. */
function Files({ source, page, before }: { source: Source; page: Changes; before: number }): ReactNode {
  const [goesOn, goOn] = useState(false);
  const listed = before + page.items.length;
  return (
    <>
      <div className="files">
        {page.items.map((file, index) => (
          <FileFold
            key={file.path}
            file={file}
            opened={before + index < SMALL.files && file.added + file.removed <= SMALL.lines}
          >
            <Content source={source} file={file} />
          </FileFold>
        ))}
      </div>
      {page.next !== null &&
        (goesOn ? (
          <NextFiles source={source} cursor={page.next} before={listed} />
        ) : (
          <button onClick={() => goOn(true)}>
            Show more files ({(page.total.files - listed).toLocaleString('en')} left)
          </button>
        ))}
    </>
  );
}

function NextFiles({
  source,
  cursor,
  before,
}: {
  source: Source;
  cursor?: string;
  before: number;
}): ReactNode {
  return <Await of={usePage(source, cursor)}>{(page) => <Files {...{ source, page, before }} />}</Await>;
}

function Content({ source, file }: { source: Source; file: ChangedFile }): ReactNode {
  const [wanted, want] = useState(false);
  const lines = file.added + file.removed;
  if (file.hidden ?? file.binary) return <p className="muted">{file.hidden ? HIDDEN : BINARY}</p>;
  if (lines <= LONG_LINES || wanted) return <LoadedDiff source={source} file={file} />;
  return (
    <p className="heading muted">
      This diff is very long: {count(lines, 'changed line')}.
      <button onClick={() => want(true)}>Load it</button>
    </p>
  );
}

function LoadedDiff({
  source: { run, step, versions },
  file,
}: {
  source: Source;
  file: ChangedFile;
}): ReactNode {
  const { path } = file;
  const patches = useLoad(path, async (client) => filesOf(await client.diff(run, { step, path })), {
    version: Math.max(versions.unnamed, versions.named.get(path) ?? 0),
  });
  return (
    <Await of={patches}>
      {(found) => {
        // Where a folder has taken a file's place, the path names its files too. They sort after it.
        const own = found.filter((patch) => patch.path === found[0]?.path);
        if (own.length === 0)
          return <p className="muted">No diff has this name. The whole patch has the file.</p>;
        return own.map((patch, index) => <FileDiff key={index} of={patch} />);
      }}
    </Await>
  );
}

function LeftOut({ of: paths }: { of: Changes['leftOut'] }): ReactNode {
  if (paths.length === 0) return null;
  return (
    <details>
      <summary className="muted">
        Snapshots leave some paths out, so a command's changes there are not shown
      </summary>
      <ul className="paths">
        {paths.map(({ path, why }, index) => (
          <li key={index}>
            <code>{oneLine(path)}</code> <small className="muted">{words(why)}</small>
          </li>
        ))}
      </ul>
    </details>
  );
}
