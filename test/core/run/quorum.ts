// The simulation's part for approvals that take several people, or answers.
import { resolveInputs } from '../../../src/core/plan/inputs.js';
import { must, mustEqual } from './must.js';

export const STARTER = 'sam';
const PEOPLE = ['ann', 'bob', 'cy'];
const fields = { reason: { type: 'string' }, hosts: { type: 'integer', default: 1 } };

export const QUORUMS = [
  { quorum: 2 },
  { quorum: 3, fields },
  { quorum: 2, selfApproval: false, fields },
  { selfApproval: false },
].map((rules) => ({ ...rules, approvers: undefined }));

/** Who approves, with which answers. The dice's first choice always brings the gate nearer to its quorum. */
export function approvalAt({ dice }, { quorum, selfApproval, fields, approvals = [], answers }) {
  if (quorum === undefined && selfApproval === undefined) return {};
  const fresh = PEOPLE.find((name) => !approvals.some(({ by }) => by === name));
  const fitting = answers ?? { reason: 'first' };
  return {
    by: dice.pick([fresh, fresh, fresh, ...PEOPLE, STARTER, undefined]),
    edit: fields && dice.pick([fitting, fitting, fitting, { reason: 'other' }, { reason: 7 }, undefined]),
  };
}

export function judgedAnswers({ fields, edit }) {
  const { inputs: answers, errors } = resolveInputs({ inputs: fields }, edit, 'edit');
  return errors.length > 0
    ? { kind: 'invalid', errors }
    : { kind: 'valid', edit: { of: 'approval', answers } };
}

/** A gate is approved by exactly its quorum of different people, each of whom sent the same answers to that gate. */
export function quorums(world) {
  const signals = new Map();
  const counted = new Map();
  return {
    signalled: (decision) => signals.set(decision.requestId, decision),
    event({ type, gate: id, requestId, answers }) {
      if (type !== 'gate.partly_approved' && type !== 'gate.approved') return;
      const gate = world.openGates().find((open) => open.id === id);
      must(gate, 'only an open gate counts an approval', id);
      if (gate.kind !== 'approval') return;
      const { quorum = 1, selfApproval, fields } = world.defOf(gate.step);
      const { by, edit, decision, gate: meant } = signals.get(requestId);
      const earlier = counted.get(id) ?? [];
      mustEqual([decision, meant], ['approve', id], 'only an approval of this gate counts');
      must(by || (quorum === 1 && selfApproval !== false), 'people are told apart by name', id);
      must(!earlier.some((one) => one.by === by), 'a person counts once', id);
      must(selfApproval !== false || by !== STARTER, 'whoever started the run does not count', id);
      for (const sent of fields ? [edit, ...earlier.map((one) => one.edit)] : [])
        mustEqual([answers.reason, answers.hosts], [sent.reason, 1], 'all approve the same answers');
      counted.set(id, [...earlier, { by, edit }]);
      mustEqual(type === 'gate.approved', earlier.length + 1 === quorum, 'the quorum, and no less, approves');
    },
    rested() {
      for (const { id, quorum, approvals } of world.openGates()) {
        if (quorum === undefined) continue;
        const names = (counted.get(id) ?? []).map(({ by }) => by);
        for (const kept of [approvals, world.state.gates[id].shown.approvals])
          mustEqual(
            kept.map(({ by }) => by),
            names,
            'a gate keeps and shows its own approvals',
          );
      }
    },
  };
}
