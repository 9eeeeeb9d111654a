import { isLost, isOwnVerdict } from '../../src/console/gates/attempt.js';

const OPEN = { kind: 'approval', subject: {}, status: 'open', decidedBy: null, comment: null };
const APPROVE = { choice: 'approve', label: 'Approve' };
const REFUSED = { ...APPROVE, isRefused: true };
const pending = (by) => ({ pending: { decision: 'approve', by, comment: null } });

test.each([
  ['ended the gate', APPROVE, { status: 'approved', decidedBy: 'ana' }, 'own'],
  ['was recorded, and another came first', APPROVE, { status: 'approved', decidedBy: 'bo' }, 'lost'],
  ['was recorded, and the gate expired', APPROVE, { status: 'expired' }, 'lost'],
  ['met another choice under the same name', APPROVE, { status: 'rejected', decidedBy: 'ana' }, 'lost'],
  ['waits for a worker', APPROVE, pending('ana'), 'own'],
  ['waits behind another', APPROVE, pending('bo'), 'neither'],
  ['was refused while another waits for a worker', REFUSED, pending('bo'), 'lost'],
  [
    'is one of a quorum',
    APPROVE,
    { status: 'approved', decidedBy: 'bo', approvals: [{ by: 'ana' }] },
    'neither',
  ],
])("ana's approval that %s", (_what, attempt, change, fate) => {
  const gate = { ...OPEN, ...change };
  expect([isOwnVerdict(gate, attempt, 'ana'), isLost(gate, attempt, 'ana')]).toEqual([
    fate === 'own',
    fate === 'lost',
  ]);
});
