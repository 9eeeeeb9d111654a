import { type ReactNode, useState } from 'react';
import type { BelayClient } from '../../client/client.js';
import type { Changes } from '../../core/api/files.js';
import type { RunView } from '../../core/view/schema.js';
import { type Loaded, useAsk } from '../data/queries.js';
import { eventsUpTo } from '../events.js';
import { oneLine, words } from '../format.js';
import { Await, Empty } from '../parts.js';
import { filesOf } from '../review/patch.js';
import { Review } from '../review/review.js';
import { Download, ESCAPED, FileDiff, GitNotice, Paths, Total } from './parts.js';

const PAGE = 500;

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
  step?: string;
  /** Of the gate whose changes these are. They do not follow the run. */
  hash?: string;
  versions: Versions;
}

interface Listed extends Loaded<Changes> {
  showMore: () => void;
}

/** The files that a run, or one of its steps, has changed. */
export function ChangesTab({ run, step }: { run: RunView; step?: string }): ReactNode {
  const source = { run: run.id, step, versions: useVersions(run) };
  const listed = useListed(source);
  return (
    <Await of={listed}>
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
            <Files source={source} listed={listed} />
          ) : (
            <Empty title={run.endedAt ? 'No file was changed' : 'No file has been changed so far'} />
          )}
          <LeftOut of={changes.leftOut} />
        </>
      )}
    </Await>
  );
}

/** The files of a run that waits at a `changes` gate. */
export function RunReview({ run, hash }: { run: string; hash: string }): ReactNode {
  const source = { run, hash, versions: UNCHANGED };
  const listed = useListed(source);
  return <Await of={listed}>{() => <Files source={source} listed={listed} />}</Await>;
}

/** Follows the events that come after the tab was opened, since the view does not tell a second edit of a file. */
function useVersions(run: RunView): Versions {
  const [first] = useState({ ...UNCHANGED, seq: run.seq, any: run.seq });
  async function readOn(client: BelayClient, known = first): Promise<Versions> {
    const versions = { ...structuredClone(known), seq: run.seq };
    for await (const event of eventsUpTo(client, run, known.seq)) {
      if (event.type === 'files.changed' && event.count === event.paths.length) {
        versions.any = event.seq;
        for (const path of event.paths) versions.named.set(path, event.seq);
      } else if (/^files\.|^run\.|^step\.(retried|failed|completed)$/.test(event.type)) {
        // The end of a try merges or discards the changes of an isolated step.
        versions.any = event.seq;
        if (event.type !== 'step.completed') versions.unnamed = event.seq;
      }
    }
    return versions;
  }
  return useAsk(['versions', run.id], readOn, { version: run.seq }).data ?? first;
}

function useListed({ run, step, hash, versions }: Source): Listed {
  const [pages, setPages] = useState(1);
  async function list(client: BelayClient): Promise<Changes> {
    let all = await client.changes(run, { step, limit: PAGE });
    for (let page = 1; page < pages && all.next !== null; page++) {
      const { items, next } = await client.changes(run, { step, limit: PAGE, cursor: all.next });
      all = { ...all, items: [...all.items, ...items], next };
    }
    return all;
  }
  const loaded = useAsk(['changes', run, step, hash], list, { version: `${versions.any} ${pages}` });
  return { ...loaded, showMore: () => setPages(pages + 1) };
}

function Files({ source, listed: { data, showMore } }: { source: Source; listed: Listed }): ReactNode {
  if (!data) return null;
  const left = data.total.files - data.items.length;
  const more = data.next !== null && (
    <p className="empty">
      <button onClick={showMore}>Show more files ({left.toLocaleString('en')} left)</button>
    </p>
  );
  return (
    <Review
      name={JSON.stringify([source.run, source.step, source.hash ?? source.versions.any])}
      files={data.items}
      more={more}
    >
      {({ path }) => <LoadedDiff source={source} path={path} />}
    </Review>
  );
}

function LoadedDiff({
  source: { run, step, hash, versions },
  path,
}: {
  source: Source;
  path: string;
}): ReactNode {
  const patches = useAsk(
    ['diff', run, step, hash, path],
    async (client) => filesOf(await client.diff(run, { step, path })),
    {
      version: Math.max(versions.unnamed, versions.named.get(path) ?? 0),
    },
  );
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
      <ul className="paths" tabIndex={0}>
        {paths.map(({ path, why }, index) => (
          <li key={index}>
            <code>{oneLine(path)}</code> <small className="muted">{words(why)}</small>
          </li>
        ))}
      </ul>
    </details>
  );
}
