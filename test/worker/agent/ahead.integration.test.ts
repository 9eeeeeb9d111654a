import { z } from 'zod';
import { makeAhead } from '../../../dist/src/worker/agent/ahead.js';
import { toolsOf } from '../../../dist/src/worker/calls/granted-tools.js';
import { AGENT, use, within } from '../calls/within.js';

const looked = [];
const custom = {
  name: 'look',
  origin: 'custom',
  effect: 'read',
  input: z.object({}),
  run: () => looked.push('once'),
};

/** What a worker makes ahead after a reply with these calls. It goes on to a quote only if it has all their results. */
async function afterReply(rig, actions) {
  const quoted = [];
  const deps = {
    toolsOf: (run) => toolsOf(rig.store, run),
    tool: ({ action, ...fields }) => rig.call(action, fields),
    quote: async (call) => void quoted.push(call),
  };
  const uses = actions.map(({ tool, args }, n) => ({ id: `${n}`, tool, args, reads: tool !== 'write_file' }));
  const outlook = { after: 'reply', quote: { pending: [] }, position: 'a/1', calls: 1, read: AGENT };
  const reply = { kind: 'replied', head: 'head', next: { to: 'use_tools', uses } };
  const made = await makeAhead(deps, { version: 2, run: await rig.run, outlook }, reply, 60_000);
  return { reads: made?.reads.map((read) => read && read.kind), quoted };
}

const read = use('read_file', { path: 'a.txt' });
const files = { 'a.txt': 'first' };

within(
  "a reply's reads are made at once, and the same call later finds the same result",
  { files },
  async (rig) => {
    const { reads, quoted } = await afterReply(rig, [read, use('read_file', { path: 'absent' })]);
    expect(reads).toEqual(['done', 'failed']);
    expect(quoted).toMatchObject([{ head: 'head', pending: [{ results: [{ id: '0' }, { id: '1' }] }] }]);
    rig.write('a.txt', 'second');
    const again = await rig.call(read, { ...AGENT, position: 'a/1/2/use:head' });
    expect(again.output).toEqual(quoted[0].pending[0].results[0].output);
  },
);

within(
  "no command, tool of the user's or write is made ahead, nor what follows a write",
  { files, tools: [custom] },
  async (rig) => {
    const write = use('write_file', { path: 'b.txt', content: 'x' });
    const actions = [use('bash', { command: 'cat a.txt' }), use('look', {}), read, write, read];
    expect(await afterReply(rig, actions)).toEqual({ reads: [null, null, 'done'], quoted: [] });
    expect([looked, rig.read('b.txt')]).toEqual([[], '']);
  },
);

within(
  'a read that needs approval is not made ahead',
  { files, permissions: { ask: ['read_file'] } },
  async (rig) => {
    expect(await afterReply(rig, [read])).toEqual({ reads: ['asks'], quoted: [] });
  },
);
