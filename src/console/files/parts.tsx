// What the Changes tab, the `changes` gate and the forms all show.
import { type ReactNode, useState } from 'react';
import type { Changes, GitChange } from '../../core/api/files.js';
import type { Branch, ChangedFile } from '../../core/view/files.js';
import { useAction } from '../data/queries.js';
import { count, oneLine, visible } from '../format.js';
import { Alert, Code, Some } from '../parts.js';
import { Diff } from '../review/diff.js';
import type { FilePatch } from '../review/patch.js';

/** How much more of one file's diff is drawn at a time. */
const DRAWN_CHARS = 50_000;

export const BINARY = 'A binary file, so there are no lines to show.';
export const HIDDEN = 'A read_file rule covers this file, so its content is not shown.';
export const COLLIDING = 'Nothing can be applied while edits in the workspace collide here';
export const IGNORED = 'Changed in the copy, but ignored, so not applied';
export const ESCAPED = 'Changed in the workspace itself, by calls that no sandbox held in the copy';

export function Total({ of: { files, ...lines } }: { of: Changes['total'] }): ReactNode {
  return (
    <span>
      <strong>{count(files, 'file')} changed</strong> <Counts {...lines} />
    </span>
  );
}

function Counts({ added, removed }: { added: number; removed: number }): ReactNode {
  return (
    <span className="counts">
      {added > 0 && <span className="added">+{added.toLocaleString('en')}</span>}{' '}
      {removed > 0 && <span className="removed">−{removed.toLocaleString('en')}</span>}
    </span>
  );
}

export function FileLine({ file }: { file: ChangedFile }): ReactNode {
  const { path, change, binary, hidden } = file;
  return (
    <>
      <abbr className={`change ${change}`} title={change}>
        {change.charAt(0).toUpperCase()}
      </abbr>
      <code className="path">{oneLine(path)}</code>
      {(hidden ?? binary) && <small className="muted">{hidden ? 'hidden' : 'binary'}</small>}
      <Counts {...file} />
    </>
  );
}

export function FileLines({ of: files }: { of: ChangedFile[] }): ReactNode {
  return (
    <ul className="paths">
      {files.map((file, index) => (
        <li key={index} className="file-line">
          <FileLine file={file} />
        </li>
      ))}
    </ul>
  );
}

export function FileDiff({ of: { path, notes, binary, hunks } }: { of: FilePatch }): ReactNode {
  const [limit, setLimit] = useState(DRAWN_CHARS);
  // The cut is at the end of a line, unless one line is most of the piece.
  const lineEnd = hunks.lastIndexOf('\n', limit);
  const end = hunks.length > limit && lineEnd > limit - 1000 ? lineEnd : limit;
  const said = binary ? [...notes, BINARY] : notes;
  return (
    <>
      {said.length > 0 && <p className="muted">{said.join(' ')}</p>}
      {hunks && <Diff patch={hunks.slice(0, end)} path={path} />}
      {hunks.length > end && (
        <p className="heading muted">
          This diff is long: {count(hunks.length - end, 'more character')}.
          <button onClick={() => setLimit(limit + DRAWN_CHARS)}>Show more</button>
        </p>
      )}
    </>
  );
}

/** Nothing, if there are no paths. */
export function Paths({ title, of: paths, tone }: { title: string; of: string[]; tone?: string }): ReactNode {
  if (paths.length === 0) return null;
  return (
    <div role="group" aria-label={title} className={tone ? `notice ${tone}` : undefined}>
      <p className="caption">{title}</p>
      <div className="paths" tabIndex={paths.length > 10 ? 0 : undefined}>
        <Some of={paths}>{(path, index) => <code key={index}>{oneLine(path)}</code>}</Some>
      </div>
    </div>
  );
}

export function Branches({ of: branches }: { of: Branch[] }): ReactNode {
  return branches.map(({ name, repository, commits, count: all }, index) => (
    <div key={index}>
      <p className="caption">
        {count(all, 'commit')} on the new branch <code>{oneLine(name)}</code>
        {repository !== '.' && (
          <>
            {' in '}
            <code>{oneLine(repository)}</code>
          </>
        )}
      </p>
      <ul className="paths">
        {commits.map(({ id, subject }) => (
          <li key={id}>
            <code className="muted">{id.slice(0, 8)}</code> {oneLine(subject)}
          </li>
        ))}
        {all > commits.length && <li className="muted">and {count(all - commits.length, 'older commit')}</li>}
      </ul>
    </div>
  ));
}

export function GitNotice({ run, of: git }: { run: string; of: GitChange | null }): ReactNode {
  if (!git) return null;
  const [before, after] = [git.before, git.after].map(({ branch, commit }) =>
    oneLine(`${branch ?? 'no branch'} at ${commit?.slice(0, 8) ?? 'no commit'}`),
  );
  return (
    <div className="notice waiting stack tight">
      {git.command !== null && (
        <p>
          HEAD moved from <code>{before}</code> to <code>{after}</code>. A restore changes only files. This
          command takes HEAD back:
        </p>
      )}
      {git.command !== null && <Code value={git.command} />}
      {git.unstaged && (
        <div className="heading">
          <span>
            What was staged before the run no longer is. <code>git apply --cached</code> stages it again.
          </span>
          <Download run={run} staged label="Download what was staged" />
        </div>
      )}
    </div>
  );
}

/** A plain link would carry no token. */
export function Download({
  run,
  step,
  staged,
  label,
}: {
  run: string;
  step?: string;
  staged?: true;
  label: string;
}): ReactNode {
  const action = useAction();
  const save = action.submit(async (client) => {
    const bytes = await client.diffBytes(run, { step, staged });
    const link = document.createElement('a');
    link.href = URL.createObjectURL(new Blob([Uint8Array.from(bytes)], { type: 'application/octet-stream' }));
    link.download = visible(`${[run, step, staged && 'staged'].filter(Boolean).join('-')}.patch`);
    link.click();
    URL.revokeObjectURL(link.href);
  });
  return (
    <>
      <button type="button" className="end" disabled={action.busy} onClick={save}>
        {label}
      </button>
      <Alert>{action.error}</Alert>
    </>
  );
}
