// Replies that a model wrote for real repositories, knowing only Belay's requests. Here they meet small stand-ins.
import { readFileSync } from 'node:fs';
import { withSandbox } from '../../support/sandbox.js';
import { inRepository, openGate } from './scene.js';

const PACKAGE = { 'package.json': '{"scripts": {"test": "node test.js"}}' };

export function playedCases(stage) {
  async function replay(job, files) {
    const { goal, replies } = JSON.parse(
      readFileSync(new URL(`../../fixtures/played/${job}.json`, import.meta.url), 'utf8'),
    );
    const scene = inRepository(stage, `played-${job}`, replies, { ...PACKAGE, ...files });
    await scene.start({ goal, isolate: true });
    const gate = openGate(await scene.settled());
    const run = await scene.decide('approve', { comment: 'Decide for yourself.' });
    expect([scene.asked.length, run.gates.length]).toEqual([replies.length, 1]);
    return { ...scene, gate, run };
  }

  withSandbox(test)('a bug: the planner runs the tests, and the answer has its findings', async () => {
    const { asked, gate, run, read } = await replay('bug', {
      'lib/parse.js': 'exports.fits = (index, options) => index < options.arrayLimit;\n',
      'test.js': "require('assert').ok(require('./lib/parse').fits(20, { arrayLimit: 20 }), 'not ok');\n",
    });
    expect(asked[1].last).toContain('AssertionError');
    expect(asked[2].last).toMatch(/Tidy the parser[^]*# Files that the run changed\nlib\/parse.js/);
    expect([gate.kind, run.status, read('lib/parse.js')]).toEqual([
      'changes',
      'completed',
      expect.stringContaining('<='),
    ]);
  });

  withSandbox(test)("a web server: later commands and the step's checks reach it", async () => {
    const { gate, run, changed } = await replay('server', {
      'lib/parse.js': "module.exports = (q) => (q === 'a[b]=1&c=2' ? { a: { b: '1' }, c: '2' } : {});\n",
      'test.js': '',
    });
    expect([gate.kind, run.status, await changed()]).toEqual([
      'changes',
      'completed',
      ['added examples/playground.js'],
    ]);
    expect(run.steps[0].checks.map(({ passed }) => passed)).toEqual([true, true, true, true, true]);
  });

  withSandbox(test)(
    'an impossible task: the planner asks, and then fails the run with its reason',
    async () => {
      const { gate, run } = await replay('impossible', {});
      expect([gate.kind, run.stopReason, run.error.message]).toEqual([
        'question',
        'blocked',
        expect.stringContaining('access.log'),
      ]);
    },
  );
}
