import { z } from 'zod';
import { putOutput } from '../../../dist/src/platform/store/outputs.js';
import { CallLost } from '../../../dist/src/tools/tool.js';
import { Excerpts } from '../../../dist/src/worker/agent/excerpt.js';
import { eventually } from '../../support/service.js';
import { after, AGENT, bash, fate, MODEL, use, within } from './within.js';

const HELD = 'echo x >> ledger; sleep 999';
const AUTO = { permissions: { approval: 'auto' } };
const run = (command) => use('bash', { command });

async function interrupt(rig, action, fields) {
  const outcome = rig.call(action, fields);
  await eventually('the effect', () => rig.read('ledger'));
  process.kill((await rig.claim()).supervisor.pid, 'SIGKILL');
  return outcome;
}

within("nothing in a model's arguments is a reference", AUTO, async (rig) => {
  const text = '{{s}} \\{{s}} {{{s}}} ${{s}}';
  expect((await rig.call(run(`echo '${text}'`), { ...AGENT, ...after('v') })).output.output).toBe(text);
  const content = text.repeat(1000);
  const args = await putOutput(rig.store.run('run'), { path: 'f', content });
  await rig.call({ type: 'use', tool: 'write_file', args }, { ...AGENT, ...after('v') });
  expect([args.truncated, rig.read('f')]).toEqual([true, content]);
});

within('a wrong tool or wrong arguments fail with advice', AUTO, async (rig) => {
  const messageOf = async (action) => (await rig.call(action, AGENT)).error.message;
  expect(await messageOf(use('read_fil', {}))).toMatch(/no tool "read_fil".*read_file/);
  expect(await messageOf(use('bash', { cmd: 'ls' }))).toMatch(/do not fit bash.*command/s);
  expect(await messageOf(use('read_file', 'a'))).toContain('one JSON object');
  expect(await messageOf(run('a\0'))).toContain('NUL');
});

within('an agent sees both streams as a screen, and all of a failure', AUTO, async (rig) => {
  const drawn = await rig.call(run("printf '1%%\\r\\033[32mout\\033[0m'; echo err >&2"), AGENT);
  expect(drawn.output.output).toBe('out\n[standard error]\nerr\n[exit status 0]');
  const failing = 'seq 8000; echo FAIL sum; seq 8000; echo why >&2; exit 3';
  for (const [action, fields] of [
    [run(failing), AGENT],
    [failing, { role: 'check' }],
    [failing, { position: 'b' }],
  ]) {
    const { error } = await rig.call(action, fields);
    expect(error.message.length).toBeLessThan(4000);
    expect(await new Excerpts(rig.store.run('run'), 1e6).error(error)).toMatch(
      /The command exited with status 3:\n1\n2\n.*read_output.*\n8002:FAIL sum\n.*\n8000\n.*why$/s,
    );
  }
});

within(
  'a conversation overwrites only what it has seen',
  { ...AUTO, alone: true, files: { f: 'a', g: 'a' } },
  async (rig) => {
    let calls = 0;
    const tell = async (tool, args, fields) => {
      const action = use(tool, { path: 'f', ...args });
      const { error } = await rig.call(action, {
        ...AGENT,
        reader: 'a/1',
        position: `${++calls}`,
        ...fields,
      });
      return error?.message ?? 'done';
    };
    const write = (content, fields) => tell('write_file', { content }, fields);
    expect(await write('b')).toMatch(/have not read it.*read_file/);
    await tell('read_file', { path: './f' });
    expect(await write('b', { reader: 'other/1' })).toContain('have not read it');
    expect([await write('b', { rival: true }), await write('c')]).toEqual(['done', 'done']);
    await tell('edit_file', { old: 'c', new: 'd' });
    await tell('write_file', { content: 'e', append: true });
    expect([rig.read('f'), await write('f')]).toEqual(['de', 'done']);

    rig.write('f', "the user's");
    expect(await write('g')).toContain('has changed since');
    await tell('edit_file', { old: 'the', new: 'a' });
    expect([await write('g'), rig.read('f')]).toEqual([expect.stringContaining('has changed'), "a user's"]);
    // A write that a crash cut off has left its content, and no note of it.
    rig.write('f', 'g');
    expect([await write('g'), await write('h')]).toEqual(['done', 'done']);
    expect(await tell('write_file', { path: 'g', content: 'b' }, { role: 'work', reader: undefined })).toBe(
      'done',
    );
  },
);

within(
  'a gate shows the diff of several edits, and of an append',
  { permissions: { ask: ['*'] }, files: { f: 'a\na\n' } },
  async (rig) => {
    const diffOf = async (tool, args) =>
      (await rig.call(use(tool, { path: 'f', ...args }), AGENT)).subject.diff;
    const edits = [
      { old: 'a', new: 'b', replaceAll: true },
      { old: 'b\nb', new: 'b\nc' },
    ];
    expect(await diffOf('edit_file', { edits })).toMatch(/\n-a\n-a\n\+b\n\+c$/);
    expect(await diffOf('write_file', { content: 'b\n', append: true })).toMatch(/\n a\n a\n\+b$/);
  },
);

within("an agent is told when its sandboxed command's outcome is unknown", { sandbox: true }, async (rig) => {
  const unknown = {
    kind: 'failed',
    error: { type: expect.any(String), message: expect.stringContaining('outcome is unknown') },
  };
  expect(await interrupt(rig, run(HELD), AGENT)).toEqual(unknown);
  expect(await rig.call(run(HELD), AGENT)).toEqual(unknown);
  expect(rig.read('ledger')).toBe('x\n');
  expect(await rig.call(run(HELD), { ...AGENT, position: 'b', timeoutMs: 300 })).toEqual(unknown);
});

within("an agent's lost command without a sandbox is a doubt", AUTO, async (rig) => {
  expect(fate(await interrupt(rig, run(HELD), AGENT))).toBe('doubt');
});

for (const list of ['deny', 'ask']) {
  within(
    `a probe that meets a rule in ${list} does not run`,
    { permissions: { [list]: ['bash(touch *)'] } },
    async (rig) => {
      const doubt = await interrupt(rig, HELD, { probe: 'touch probed' });
      expect(doubt).toMatchObject({ kind: 'doubt', message: expect.stringContaining('bash(touch *)') });
    },
  );
}

within('a probe is shown and approved with its call', {}, async (rig) => {
  const fields = { ...MODEL, probe: 'echo y > probed' };
  const { token, subject } = await rig.call(HELD, fields);
  expect(subject.probe).toBe(fields.probe);
  expect(fate(await interrupt(rig, HELD, { ...fields, approved: [token] }))).toBe('done');
  expect(rig.read('probed')).toBe('y\n');
});

const sent = [];
const dropping = {
  name: 'send',
  origin: 'custom',
  effect: 'once',
  input: z.object({ arrived: z.boolean().optional(), peek: z.boolean().optional() }),
  effectOf: ({ peek }) => (peek ? 'read' : 'once'),
  run(input) {
    if (input.peek) return 'seen';
    sent.push(input);
    throw new CallLost('dropped');
  },
  probe: ({ arrived }) => arrived,
};
within("a tool's lost call goes by its own probe", { tools: [dropping] }, async (rig) => {
  expect(fate(await rig.call(use('send', { arrived: true })))).toBe('done');
  expect(fate(await rig.call(use('send', {})))).toBe('doubt');
  expect(sent).toEqual([{ arrived: true }, {}]);
  expect((await rig.call(use('send', { peek: true }), MODEL)).journal.effect).toBe('read');
});

within(
  'an edit is literal, authorised, and keeps the other fields',
  { permissions: { ask: ['*'] } },
  async (rig) => {
    const waiting = bash('true', { env: { A: 'kept' } });
    const { edit } = await rig.edit(waiting, { command: 'echo $A {{s}}' });
    expect((await rig.call(edit.action, { approved: [edit.token] })).output.output).toBe('kept {{s}}');
    expect(await rig.edit(waiting, { command: 'true', sandbox: false })).toMatchObject({ kind: 'invalid' });

    const writing = { type: 'tool', tool: 'write_file', args: { path: 'a', content: '' } };
    expect((await rig.edit(writing, { path: '../a', content: '' })).errors).toMatchObject([
      { code: 'denied' },
    ]);
    expect((await rig.edit(writing, { path: 1 })).errors).toMatchObject([{ code: 'invalid_arguments' }]);
    const { action, token } = (await rig.edit(writing, { path: 'b', content: '{{s}}' })).edit;
    await rig.call(action, { approved: [token] });
    expect(rig.read('b')).toBe('{{s}}');
  },
);
