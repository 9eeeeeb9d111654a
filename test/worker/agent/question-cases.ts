import { execFileSync } from 'node:child_process';
import { agent, call, calls, resultsIn, write } from './stage.js';

export function questionCases(stage) {
  test.concurrent(
    'asks the user, says that it is blocked, and is told of that try when retried',
    async () => {
      const script = [
        calls(call('ask_user', { question: 'Which key?' })),
        calls(call('report_blocked', { reason: 'That key is revoked.' })),
        'Done.',
      ];
      const scene = await stage.play('stuck', script, { goal: 'Publish it.', strategy: 'direct' });
      const [gate] = scene.run.gates;
      expect(gate).toMatchObject({ kind: 'question', step: 'agent', message: 'Which key?' });
      await stage.client.decide('stuck', gate.id, { decision: 'approve', comment: 'The old one' });
      const error = { type: 'blocked', message: 'That key is revoked.' };
      expect(await scene.settled()).toMatchObject({ status: 'failed', error });
      expect(resultsIn(scene.asked[1])).toMatchObject([{ content: 'The old one' }]);
      await stage.client.retry('stuck');
      expect((await scene.settled()).status).toBe('completed');
      expect(scene.asked[2].last).toMatch(/may have left changes.*\nThat key is revoked/);
    },
  );

  test.concurrent.each([false, true])(
    "can tell the user's work from the run's (isolate: %p)",
    async (isolate) => {
      const files = { 'AGENTS.md': 'Use tabs.', 'mine.txt': 'a' };
      const scene = stage.prepare(`whose-${isolate}`, [write('new.txt'), 'Done.', 'Done.'], files);
      execFileSync('git', ['init', '-q', '-b', 'trunk'], { cwd: scene.dir });
      await scene.start({ steps: [agent('a'), agent('b', { deps: ['a'] })], isolate });
      await scene.settled();
      const { last } = scene.asked[2];
      expect(last).toMatch(/Use tabs\.[^]*Files: AGENTS.md, mine.txt, new.txt\nGit: branch trunk\n/);
      expect(last).toMatch(
        /user's uncommitted.*: AGENTS.md, mine.txt\nChanged by this run so far: new.txt\n/,
      );
      expect(last.includes('private copy')).toBe(isolate);
    },
  );
}
