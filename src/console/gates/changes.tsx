import { type ReactNode, useMemo } from 'react';
import type { ChangedFile, ChangesSubject } from '../../core/view/files.js';
import type { Check, RunView } from '../../core/view/schema.js';
import { useAsk } from '../data/queries.js';
import { RunReview } from '../files/changes.js';
import { Branches, COLLIDING, ESCAPED, FileDiff, IGNORED, Paths, Total } from '../files/parts.js';
import { count, dollars, oneLine, plain } from '../format.js';
import { Await, Badge, Code } from '../parts.js';
import { type FilePatch, filesOf } from '../review/patch.js';
import { Review } from '../review/review.js';

export function ChangesToApply({ run, of: subject }: { run: string; of: ChangesSubject }): ReactNode {
  const { hash, total, truncated, branches, ignored, escaped, conflicts } = subject;
  const record = useAsk(['before applying', run, hash], (client) => client.get(run));
  return (
    <>
      <Paths title={COLLIDING} of={conflicts} tone="failed" />
      <Paths title={ESCAPED} of={escaped} tone="failed" />
      <Await of={record}>{(view) => <Evidence run={view} total={total} />}</Await>
      {truncated ? <RunReview run={run} hash={hash} /> : <OwnReview run={run} of={subject} />}
      <Branches of={branches} />
      <Paths title={IGNORED} of={ignored} tone="waiting" />
    </>
  );
}

/** What speaks for the changes, and what they cost. */
function Evidence({ run, total }: { run: RunView; total: ChangesSubject['total'] }): ReactNode {
  const all = [
    ...run.steps
      .filter(({ superseded }) => !superseded)
      .flatMap(({ id, checks }) => checks.map((check) => ({ ...check, step: id }))),
    ...run.checks.map((check) => ({ ...check, step: '' })),
  ];
  // A check that was made again counts as it last ended.
  const checks = [...new Map(all.map((check) => [`${check.step} ${check.command}`, check])).values()];
  const failed = checks.filter(({ passed }) => !passed).length;
  const { usd, modelCalls } = run.usage;
  return (
    <div className="stack tight" role="group" aria-label="Checks and cost">
      <div className="heading">
        <Total of={total} />
        {checks.length === 0 && <Badge status="waiting">No check was run</Badge>}
        {checks.length > failed && (
          <Badge status="completed">{count(checks.length - failed, 'check')} passed</Badge>
        )}
        {failed > 0 && <Badge status="failed">{count(failed, 'check')} failed</Badge>}
        <span className="muted end">
          {modelCalls > 0 ? `${dollars(usd)} for ${count(modelCalls, 'model call')}` : 'No model was called'}
        </span>
      </div>
      <div className="paths">
        {checks.map((check, index) => (
          <CheckLine key={index} {...check} />
        ))}
      </div>
    </div>
  );
}

function CheckLine({ step, command, passed, output }: Check & { step: string }): ReactNode {
  return (
    <details>
      <summary>
        <span className={`tone ${passed ? 'completed' : 'failed'}`}>{passed ? '✓' : '✗'}</span>{' '}
        <code>{oneLine(command)}</code>{' '}
        <small className="muted">{step ? `after ${step}` : 'at the end'}</small>
      </summary>
      <Code value={plain(output) || 'It printed nothing.'} />
    </details>
  );
}

/** A gate holds a small diff itself, which costs no request. */
function OwnReview({ run, of: { files, diff, hash } }: { run: string; of: ChangesSubject }): ReactNode {
  const patches = useMemo(() => filesOf(diff), [diff]);
  const shown = [...new Map(patches.map((patch) => [patch.path, counted(patch)])).values()];
  return (
    <Review name={`${run} ${hash}`} files={[...shown, ...files.filter(({ hidden }) => hidden)]}>
      {({ path }) =>
        patches
          .filter((patch) => patch.path === path)
          .map((patch, index) => <FileDiff key={index} of={patch} />)
      }
    </Review>
  );
}

function counted({ path, change, binary, hunks }: FilePatch): ChangedFile {
  const lines = (sign: string): number => hunks.split(`\n${sign}`).length - 1;
  return { path, change, binary, added: lines('+'), removed: lines('-') };
}
