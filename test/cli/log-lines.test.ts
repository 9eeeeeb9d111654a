import { LogLines } from '../../src/cli/watch/log-lines.js';

test('pieces become whole lines, stream by stream, and news of a step ends its last', () => {
  const shown = [];
  const lines = new LogLines((text) => shown.push(...text.split('\n')));
  const add = (step, stream, text) => lines.add({ step, stream, offset: 0, text });
  add('roll[1]/push', 'out', 'o');
  add('roll[1]/push', 'err', '10%\r20%\r');
  add(null, 'check', '\x1b[31mred\x1b[0m');
  add('roll[1]/push', 'err', '\n\n');
  add('roll[1]/push', 'out', 'ne\r\ntwo');
  lines.event({ type: 'step.completed', step: 'roll[1]/push' });
  expect(shown.splice(0)).toEqual(['10%', '20%', '', 'one', 'two'].map((line) => `roll[1]/push | ${line}`));
  lines.end();
  expect(shown).toEqual(['@run | red']);
});
