import { type ReactNode, useMemo, useState } from 'react';
import type { ChangedFile, ChangesSubject } from '../../core/view/files.js';
import { AllFiles } from '../files/changes.js';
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

export function ChangesToApply({ run, of: subject }: { run: string; of: ChangesSubject }): ReactNode {
  const { total, truncated, branches, ignored, escaped, conflicts } = subject;
  const [whole, showWhole] = useState(false);
  return (
    <>
      <Paths title={COLLIDING} of={conflicts} tone="failed" />
      <Paths title={ESCAPED} of={escaped} tone="failed" />
      <div className="heading">
        <Total of={total} />
        <ChangesLink run={run}>Open in the Changes tab</ChangesLink>
      </div>
      {whole ? <AllFiles run={run} /> : <OwnDiff of={subject} />}
      {truncated && !whole && (
        <p className="notice waiting heading">
          This is only the beginning of the diff, and Apply takes all of it.
          <button className="end" onClick={() => showWhole(true)}>
            Show all of it
          </button>
        </p>
      )}
      <Branches of={branches} />
      <Paths title={IGNORED} of={ignored} tone="waiting" />
    </>
  );
}

/** What the gate itself holds, which costs no request. */
function OwnDiff({ of: { files, diff, truncated } }: { of: ChangesSubject }): ReactNode {
  const patches = useMemo(() => filesOf(diff), [diff]);
  // The last file of a cut diff would pass for a whole one.
  const whole = truncated ? patches.slice(0, -1) : patches;
  return (
    <>
      {truncated && <FileLines of={files} />}
      <div className="files">
        {whole.map((patch, index) => (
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
