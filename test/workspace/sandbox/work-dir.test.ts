import { readSettings } from '../../../src/service/config/settings.js';
import { hiddenBelow, protectionOf, workDirOf } from '../../../src/workspace/sandbox/protected.js';

const config = { file: null, dir: '/p', workspaces: ['/p'], flows: '/p/flows', tools: [], temporal: {} };
const premises = (home, env = {}) => ({ home, config, env: { HOME: '/user', ...env } });

test('the work directory is in the home, or at an absolute path', () => {
  expect([workDirOf('/h', {}), workDirOf('/h', { BELAY_WORK_DIR: '/w/' })]).toEqual(['/h/work', '/w']);
  expect(() => readSettings({ BELAY_WORK_DIR: 'work' })).toThrow('BELAY_WORK_DIR is "work"');
});

test('it is hidden wherever it is', () => {
  expect(protectionOf(premises('/h', { BELAY_WORK_DIR: '/p/w' }), '/p/w/runs/a', '/p')).toBe('hidden');
});

test('snapshots and copies leave out the hidden paths in their root', () => {
  expect(hiddenBelow(premises('/h'), '/p')).toEqual([]);
  expect(hiddenBelow(premises('/p/.home'), '/p')).toEqual(['.home']);
  const env = { BELAY_WORK_DIR: '/p/é', KUBECONFIG: '/p/ops/kube' };
  expect(hiddenBelow(premises('/h', env), '/p')).toEqual(['\xc3\xa9', 'ops/kube']);
});
