import { EventLog } from '../../../src/api/runs/event-log.js';

const at = '2030-01-31T09:00:00.000Z';
const started = { seq: 1, at, type: 'run.started', id: 'long', startedBy: null, inputs: null };
const rounds = Array.from({ length: 4500 }, (_, index) => ({
  seq: index + 2,
  at,
  type: 'step.round_ended',
  step: 'loop',
  round: index + 1,
  output: `naïve 🧗 \ud800 ${index}`,
}));
const all = [started, ...rounds];

test('a long log gives back any stretch of its events as they came', () => {
  const log = new EventLog();
  for (let from = 0; from < all.length; from += 700) log.add(all.slice(Math.max(0, from - 5), from + 700));
  expect([log.seq, log.last]).toEqual([all.length, all.at(-1)]);
  expect(log.events).toEqual(all);
  for (const seq of [0, 999, 1000, 1700, 2999, 3000, 4400, 4501, 9000]) {
    expect(log.after(seq)).toEqual(all.slice(seq));
    for (const most of [1, 500]) expect(log.after(seq, most)).toEqual(all.slice(seq, seq + most));
  }
});
