import { secretsOfRun } from '../../src/cli/secrets/needs.js';

const bash = (id: string, secret: string, more = {}) => ({
  id,
  type: 'bash',
  command: 'true',
  secrets: [secret],
  ...more,
});

test('a run needs the secrets of its groups, of the flows that it calls, and of finally', async () => {
  const called = { steps: [bash('x', 'CALLED')], finally: [bash('y', 'CALLED_LAST')] };
  const plan = {
    steps: [
      { id: 'done', type: 'flow', definition: called },
      { id: 'open', type: 'group', steps: [bash('done', 'INNER'), bash('z', 'UNDO', { undo: 'true' })] },
    ],
    finally: [bash('last', 'LAST')],
  };
  const client = { revisions: async () => ({ items: [{ plan }] }) };
  expect(await secretsOfRun(client, { id: 'r', steps: [{ id: 'done', status: 'completed' }] })).toEqual({
    all: ['CALLED', 'CALLED_LAST', 'INNER', 'UNDO', 'LAST'],
    ahead: ['CALLED_LAST', 'INNER', 'UNDO', 'LAST'],
    undoing: ['CALLED_LAST', 'UNDO', 'LAST'],
  });
});
