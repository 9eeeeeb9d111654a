import { describeStop } from '../../src/cli/describe-run.js';
import { undoReport } from '../../src/core/run/redo/undo.js';

const failedUndo = (id, message) => ({ id, checks: [], undo: { status: 'failed', error: { message } } });
const ending = (type, undos, steps) =>
  describeStop({
    id: 'r',
    status: 'failed',
    stopReason: 'step_failed',
    error: { type, message: `It broke.${undoReport({ spec: {}, epoch: 1, undos })}` },
    interventions: [],
    checks: [],
    steps,
  }).split('\n');

test('each undo that failed or did not run is told once, with its cause', () => {
  const undos = [
    { step: 'lock', failed: true },
    { step: 'gone', failed: true },
    { step: 'mk', triedIn: 1, error: { message: 'Its output is unknown.' } },
  ];
  const steps = [failedUndo('lock', 'Exit 3.'), failedUndo('mk', 'Its output is unknown.')];
  expect(ending('timeout', undos, steps)).toEqual([
    'Run r failed: step_failed',
    '  Error: It broke. [timeout]',
    '  The undo of gone, lock failed, so check what is left of it.',
    '  The undo of mk did not run, so its effect stands. Its output is unknown.',
    '    lock: Exit 3.',
  ]);
});

test('an undo that a termination cut off is told too', () => {
  expect(ending('cancelled', [], [failedUndo('lock', 'Terminated.')]).slice(1)).toEqual([
    '  These undos failed, so their effects may remain.',
    '    lock: Terminated.',
  ]);
});
