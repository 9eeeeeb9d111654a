import { type ReactNode, useMemo } from 'react';
import type { ChangedFile, ChangesSubject } from '../../core/view/files.js';
import {
  Branches,
  COLLIDING,
  ESCAPED,
  FileDiff,
  FileFold,
  FileLines,
  HIDDEN,
  IGNORED,
  Paths,
  Total,
} from '../files/parts.js';
import { ChangesLink } from '../parts.js';
import { type FilePatch, filesOf } from '../patch.js';

/** The diff is the gate's own, which its hash covers, and is not loaded again. */
export function ChangesToApply({ run, of: subject }: { run: string; of: ChangesSubject }): ReactNode {
  const { total, files, diff, truncated, branches, ignored, escaped, conflicts } = subject;
  const patches = useMemo(() => filesOf(diff), [diff]);
  return (
    <>
      <Paths title={COLLIDING} of={conflicts} tone="failed" />
      <Paths title={ESCAPED} of={escaped} tone="failed" />
      <div className="heading">
        <Total of={total} />
        <ChangesLink run={run}>Open in the Changes tab</ChangesLink>
      </div>
      {truncated && <FileLines of={files} />}
      <div className="files">
        {patches.map((patch, index) => (
          <FileFold key={index} file={counted(patch)} opened>
            <FileDiff of={patch} />
          </FileFold>
        ))}
        {files
          .filter(({ hidden }) => hidden)
          .map((file) => (
            <FileFold key={`hidden ${file.path}`} file={file} opened>
              <p className="muted">{HIDDEN}</p>
            </FileFold>
          ))}
      </div>
      {truncated && (
        <p className="banner waiting">
          This is only the beginning of the diff, and an approval applies all of it.{' '}
          <ChangesLink run={run}>Read the rest</ChangesLink>
        </p>
      )}
      <Branches of={branches} />
      <Paths title={IGNORED} of={ignored} tone="waiting" />
    </>
  );
}

function counted({ path, change, binary, hunks }: FilePatch): ChangedFile {
  const lines = (sign: string): number => hunks.split(`\n${sign}`).length - 1;
  return { path, change, binary, added: lines('+'), removed: lines('-') };
}

/** What each button of the gate does. */
export function Consequences({ of: { conflicts, branches, revisable } }: { of: ChangesSubject }): ReactNode {
  const commits = branches.length > 0 ? ', and adds the commits as new branches' : '';
  return (
    <ul className="paths muted consequences">
      <li>
        <strong>Apply</strong>{' '}
        {conflicts.length > 0
          ? 'tries again. First take back or move the edits that collide.'
          : `merges these changes into the workspace${commits}.`}
      </li>
      {revisable && (
        <li>
          <strong>Request changes</strong> sends your comment to the model, which goes on in the copy and asks
          again.
        </li>
      )}
      <li>
        <strong>Reject</strong> ends the run and keeps its copy, which can still be applied.
        {revisable && ' It takes no comment.'}
      </li>
    </ul>
  );
}
