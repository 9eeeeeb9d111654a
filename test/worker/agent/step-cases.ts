import { execFileSync } from 'node:child_process';
import { closeSync, constants, existsSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../support/eventually.js';
import { bash } from '../../support/runs.js';
import { agent, call, calls, resultsIn, sh, write } from './stage.js';

/** False while nobody reads the pipe. */
function feed(path, text) {
  try {
    const pipe = openSync(path, constants.O_WRONLY | constants.O_NONBLOCK);
    writeSync(pipe, text);
    closeSync(pipe);
    return true;
  } catch (error) {
    if (error.code !== 'ENXIO') throw error;
    return false;
  }
}

export function stepCases(stage) {
  const { play, prepare } = stage;

  test.concurrent('sees its dependencies, uses tools, and leaves a transcript and a cost', async () => {
    const steps = [bash('first', 'echo $((6 * 7))'), agent('a', { deps: ['first'] })];
    const { run, asked, read } = await play('plain', [write('out.txt', '42'), 'Written.'], { steps });
    expect(run).toMatchObject({ status: 'completed', output: 'Written.', usage: { modelCalls: 2 } });
    expect(read('out.txt')).toBe('42');
    expect(asked[0].last).toContain('## first\n42');
    expect(asked[1].body.messages.slice(0, 2)).toEqual(asked[0].body.messages);
    expect(run.steps[1].usage).toEqual(run.usage.byModel['mock/small']);
    const { items } = await stage.client.transcript('plain', 'a');
    expect(items.map(({ role }) => role)).toEqual(['system', 'user', 'assistant', 'tool', 'assistant']);
    await expect(stage.client.transcript('plain', 'absent')).rejects.toMatchObject({ status: 404 });
  });

  test.concurrent('takes neither reasoning nor a call in the text for its answer', async () => {
    const outputSchema = { type: 'object', properties: { safe: { type: 'boolean' } }, required: ['safe'] };
    const script = [
      '<function=write_file>\n<parameter=content>{"safe": true}</parameter>\n</function>',
      calls(call('read_file', { path: 'a.txt', offset: '2' })),
      '<think>Perhaps {"safe": true}',
      '<think>Perhaps {"safe": true}. No.</think>{"safe": false}',
    ];
    const { run, asked } = await play('untidy', script, {
      steps: [agent('a', { outputSchema })],
      files: { 'a.txt': 'one\ntwo' },
    });
    expect(run).toMatchObject({ status: 'completed', output: { safe: false } });
    expect(asked.slice(1).map(({ last }) => last)).toEqual([
      expect.stringContaining('a tool call as text'),
      '2→two',
      expect.stringContaining('only commentary or reasoning'),
    ]);
  });

  test.concurrent('fails if it only ever writes its calls as text', async () => {
    const { run } = await play('in-text', '<tool_call>{"name": "write_file", "arguments": {}}</tool_call>', {
      steps: [agent('a')],
    });
    expect(run).toMatchObject({ status: 'failed', steps: [{ error: { type: 'invalid_output' } }] });
  });

  test.concurrent('changes nothing if it is readonly', async () => {
    const turn = calls(...write('a.txt').calls, sh('echo x > b.txt'), sh('cat c.txt'));
    const { asked, dir } = await play('readonly', [turn, 'Done.'], {
      steps: [agent('a', { readonly: true })],
      files: { 'c.txt': 'seen' },
    });
    expect(asked[0].tools).not.toContain('write_file');
    expect(resultsIn(asked[1]).map(({ content }) => content)).toEqual([
      expect.stringContaining('no tool "write_file"'),
      expect.stringContaining('Error (denied)'),
      'seen',
    ]);
    expect(['a.txt', 'b.txt'].filter((name) => existsSync(join(dir, name)))).toEqual([]);
  });

  test.concurrent('has only the tools that it lists', async () => {
    const steps = [agent('a', { tools: ['read_file'] })];
    const { asked, dir } = await play('tools', [calls(sh('echo x > b.txt')), 'Done.'], { steps });
    expect(asked[0].tools).toEqual(['read_file', 'ask_user', 'report_blocked', 'read_output']);
    expect(asked[1].last).toContain('The tools are: read_file.');
    expect(existsSync(join(dir, 'b.txt'))).toBe(false);
  });

  test.concurrent('stops at maxTurns', async () => {
    const steps = [agent('a', { maxTurns: 2 })];
    const { run, asked } = await play('turns', (_, index) => calls(sh(`echo ${index}`)), { steps });
    expect(run).toMatchObject({ stopReason: 'step_failed', error: { type: 'max_turns' } });
    expect(asked).toHaveLength(2);
  });

  const outputSchema = { type: 'object', properties: { n: { type: 'integer' } }, required: ['n'] };

  test.concurrent('is corrected until its output fits the schema', async () => {
    const steps = [agent('a', { outputSchema }), bash('b', 'echo {{a.n}}')];
    const { run, asked } = await play('schema', ['{"n": "x"}', '```json\n{"n": 3}\n```'], { steps });
    expect(run.steps.map(({ output }) => output)).toEqual([{ n: 3 }, '3']);
    expect(asked[1].last).toContain('expected number');
  });

  test.concurrent('fails if its output never fits', async () => {
    const { run, asked } = await play('unfit', 'Three.', { steps: [agent('a', { outputSchema })] });
    expect([run.error.type, asked.length]).toEqual(['invalid_output', 3]);
  });

  test.concurrent('is told of a failed check, and mends it', async () => {
    const steps = [agent('a', { accept: ['cat made.txt'] })];
    const { run, asked } = await play('mend', ['Done.', write('made.txt'), 'Now done.'], { steps });
    expect(run).toMatchObject({ status: 'completed', output: 'Now done.' });
    expect(asked[1].last).toContain('No such file');
  });

  test.concurrent('has three chances to mend a check', async () => {
    const { run, asked } = await play('unmended', 'Done.', { steps: [agent('a', { accept: ['false'] })] });
    expect([run.status, run.error.type, asked.length]).toEqual(['failed', 'check_failed', 4]);
  });

  test.concurrent("runs one turn's reads side by side", async () => {
    const scene = prepare('reads', [calls(sh('cat one'), sh('cat two')), 'Done.']);
    execFileSync('mkfifo', ['one', 'two'], { cwd: scene.dir });
    await scene.start({ steps: [agent('a')] });
    for (const name of ['two', 'one']) await eventually(name, () => feed(join(scene.dir, name), name));
    await scene.settled();
    expect(resultsIn(scene.asked[1]).map(({ content }) => content)).toEqual(['one', 'two']);
  });

  test.concurrent('takes turns with other agents that may write, but not with readers', async () => {
    const who = ({ body }) => /Do (\w+)\./.exec(body.messages[1].content)[1];
    const scene = prepare('taking', async (request) => {
      if (who(request) === 'reader') return 'Read.';
      await eventually('the reader', () => scene.asked.map(who).includes('reader'));
      return request.turn === 0 ? write(who(request)) : 'Done.';
    });
    await scene.start({ steps: [agent('a'), agent('b'), agent('reader', { readonly: true })] });
    expect((await scene.settled()).status).toBe('completed');
    expect(scene.asked.map(who).filter((id) => id !== 'reader')).toEqual(['a', 'a', 'b', 'b']);
  });

  test.concurrent('overwrites a file only once it has read it, also in a private copy', async () => {
    const read = calls(call('read_file', { path: 'mine.txt' }));
    const steps = [bash('first', 'echo old > mine.txt'), agent('a', { deps: ['first'], isolate: true })];
    const scene = await play('unread', [write('mine.txt'), read, write('mine.txt', 'new'), 'Done.'], {
      steps,
    });
    expect(scene.asked.slice(1).map(({ last }) => last)).toEqual([
      expect.stringContaining('you have not read it'),
      '1→old',
      'Replaced mine.txt (3 bytes).',
    ]);
    expect(scene.read('mine.txt')).toBe('new');
  });

  test.concurrent('reads the rest of a shortened output', async () => {
    const more = ({ last }) => calls(call('read_output', JSON.parse(/read_output (\{.*?\})/.exec(last)[1])));
    const { asked } = await play('long', [calls(sh('seq 20000')), more, 'Done.']);
    const whole = Array.from({ length: 20_000 }, (_, index) => index + 1).join('\n');
    const [head] = asked[1].last.split('\n[');
    const [page] = asked[2].last.split('\n[Go on');
    expect(asked[1].last.length).toBeLessThanOrEqual(30_000);
    expect(asked[1].last).toMatch(/\n20000\n?$/);
    expect(page.length).toBeGreaterThan(10_000);
    expect(`${head}\n${page}`).toBe(whole.slice(0, head.length + 1 + page.length));
  });

  test.concurrent("can read the rest of a dependency's output even with no tools", async () => {
    const steps = [bash('first', 'seq 20000'), agent('a', { deps: ['first'], tools: [] })];
    const { asked } = await play('toolless', 'Done.', { steps });
    expect(asked[0].last).toContain('Read them with read_output');
    expect(asked[0].tools).toEqual(['read_output']);
  });

  test.concurrent('is told what really ran when a person edits its call', async () => {
    const { run, asked, settled, dir } = await play('edited', [calls(sh('touch asked')), 'Done.']);
    const edit = (args) =>
      stage.client.decide('edited', run.gates[0].id, { decision: 'approve', edit: args });
    await expect(edit({ command: 'rm x' })).rejects.toMatchObject({ status: 422 });
    await expect(edit({ command: 7 })).rejects.toMatchObject({ status: 422 });
    await edit({ command: 'touch given' });
    expect((await settled()).status).toBe('completed');
    expect(asked[1].last).toContain('A person changed the arguments to {"command":"touch given"}');
    expect(['asked', 'given'].filter((name) => existsSync(join(dir, name)))).toEqual(['given']);
  });
}
