import { ABSENT } from '../../../src/core/run/call.js';
import { UNKNOWN_OUTPUT } from '../../../src/core/run/scope.js';
import { model, quote } from './models.js';
import { listen } from './outside.js';
import { judgedAnswers } from './quorum.js';
import { checked } from './scenarios.js';

export const failed = (type, more = {}) => ({ kind: 'failed', error: { type, message: type }, ...more });
export const broken = (type) => ({ kind: 'broken', error: { type, message: type } });
export const isOnce = (call) => (call.effect ?? 'once') === 'once' && call.action.tool !== 'look';
export const keyOf = (call) => call.resumes ?? call.position;

/** What each kind of activity may answer. A new kind of call gets its entry here. */
const ANSWERS = {
  prepare: ({ when, forEach, message, settings }, { dice }, { label }) => {
    if (dice.oneIn(25)) return failed('bad_reference');
    if (settings) return { kind: 'ready', settings: { duration: '3s' } };
    if (when !== undefined && dice.oneIn(label.endsWith(': until') ? 2 : 4)) return { kind: 'skipped' };
    if (forEach === undefined) return { kind: 'ready', message };
    // The list may come from a step that was run again, so it need not be the same as last time.
    const list = dice.oneIn(3) ? dice.pick([[], [1], [1, 3], [1, 2, 3], [3, 2, 1]]) : forEach;
    return { kind: 'items', items: list.map((output) => (when && dice.oneIn(4) ? null : { output })) };
  },

  compose: () => ({ kind: 'done', output: { output: 'composed' } }),

  plan: (_call, { dice, plan }) =>
    dice.choose(
      [16, () => ({ kind: 'ready' })],
      [3, () => ({ kind: 'planned', plan: checked(plan), author: 'offline_planner' })],
      [1, () => failed(dice.pick(['invalid_plan', 'model_unavailable']))],
    ),

  quote,
  listen,
  model,
  files: (call, { disk, dice }) => disk.answer(call, dice),

  judge: ({ gate, edit, call, bounds, fields }) => {
    if (fields) return judgedAnswers({ fields, edit });
    if (edit === 'nonsense' || ['approval', 'question', 'changes'].includes(gate)) {
      return { kind: 'invalid', errors: [{ code: 'invalid_value', path: 'edit', message: 'no such edit' }] };
    }
    if (gate === 'plan') return { kind: 'valid', edit: { of: gate, plan: checked(edit, bounds.frozen) } };
    if (gate === 'tool') return { kind: 'valid', edit: { of: gate, action: call.action, token: 'edited' } };
    if (gate === 'budget') return { kind: 'valid', edit: { of: gate, budget: edit } };
    if (gate === 'stale') return { kind: 'valid', edit: { of: gate, ...edit } };
    const output = 'output' in edit ? { output: edit.output } : UNKNOWN_OUTPUT;
    return { kind: 'valid', edit: { of: gate, outcome: edit.outcome ?? 'happened', output } };
  },

  tool: (call, world) => {
    const { dice } = world;
    const entry = keyOf(call);
    const unsettled = isOnce(call) || undefined;
    const check = (passed) =>
      call.role === 'check' ? { command: 'check', passed, exitCode: passed ? 0 : 1, output: '' } : undefined;
    const journal = { entry, effect: call.effect ?? 'once' };
    const done = () => ({ kind: 'done', output: { output: entry }, journal, check: check(true) });
    const doubt = () => ({ kind: 'doubt', entry, message: 'Did it happen?', subject: { entry } });
    if (call.resolveOnly) {
      const cutOff = () => failed('cancelled', { unsettled: true });
      return dice.choose(
        [3, () => ABSENT],
        [2, done],
        [unsettled ? 2 : 0, doubt],
        [call.stop ? 3 : 0, cutOff],
      );
    }
    if (!call.approved && dice.oneIn(10)) {
      return { kind: 'asks', token: call.position, message: 'May it?', subject: { position: call.position } };
    }
    if ((call.copy ?? call.run.files?.copy) && dice.oneIn(40)) return failed('files_failed');
    if (call.readonly && call.action.tool !== 'look') return failed('denied');
    if (call.stop) {
      return dice.choose(
        [2, () => failed('cancelled', { unsettled })],
        [call.resumes ? 0 : 1, () => failed('cancelled')],
        [1, done],
        [unsettled ? 1 : 0, doubt],
      );
    }
    // An agent escalates only after two failed checks in a row.
    const odds = call.step && world.defOf(call.step).type === 'agent' ? 2 : 4;
    if (call.role === 'check')
      return dice.oneIn(odds) ? failed('check_failed', { check: check(false) }) : done();
    return dice.choose(
      [16, done],
      [2, () => failed('command_failed')],
      [1, () => failed('timeout', { unsettled })],
      [call.resumes ? 4 : 1, () => failed('denied')],
      [unsettled ? 2 : 0, doubt],
    );
  },
};

export function answer(call, world) {
  const { input, cancelled } = call;
  if (cancelled && !world.dice.oneIn(4)) return broken('cancelled');
  if (world.dice.oneIn(40)) return broken('internal');
  const outcome = ANSWERS[input.kind](input, world, call);
  return input.kind === 'tool' ? world.disk.traced(input, outcome, world.dice) : outcome;
}
