import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { shellQuote } from '../../src/cli/text.js';
import { approval, bash, settled } from '../support/runs.js';
import { BELAY, eventually, startService, type TestService } from '../support/service.js';

const hasScript = spawnSync('script', ['--version'], { encoding: 'utf8' }).stdout?.includes('util-linux');
const steps = [
  { id: 'ok', type: 'approval', message: 'Ship \x1b]0;title\x07it?' },
  { id: 'ship', type: 'bash', deps: ['ok'], command: String.raw`printf 'shipped\033[8m'` },
];

(hasScript ? describe : describe.skip)('on a terminal (needs script from util-linux)', () => {
  let service: TestService;
  const children: ChildProcess[] = [];
  beforeAll(async () => {
    service = await startService({ files: { 'gate.json': JSON.stringify({ steps }) } });
  });
  afterAll(() => {
    for (const child of children) child.kill();
    return service?.stop();
  });

  async function atPrompt(id: string, flags: string[] = [], env = {}) {
    const terminal = onTerminal(['run', 'gate.json', '--id', id, ...flags], env);
    await terminal.prompts(1);
    return terminal;
  }

  function onTerminal(args: string[], env = {}) {
    const line = [process.execPath, BELAY, ...args].map(shellQuote).join(' ');
    const child = spawn('script', ['-qefc', `exec ${line}`, '/dev/null'], {
      cwd: service.dir,
      env: { ...service.env, TERM: 'xterm', ...env },
    });
    children.push(child);
    let screen = '';
    child.stdout.setEncoding('utf8').on('data', (chunk) => (screen += chunk));
    const ended = once(child, 'close').then(([code]) => ({ code, screen }));
    const prompts = (count: number, words = 'Approve?') =>
      eventually('the prompt', () => screen.split(words).length > count);
    return { type: (keys: string) => child.stdin.write(keys), prompts, ended };
  }

  test('the checklist is drawn, Enter alone decides nothing, and yes approves with its comment', async () => {
    const terminal = await atPrompt('yes');
    terminal.type('\r');
    await terminal.prompts(2);
    terminal.type('y looks good\r');
    const { code, screen } = await terminal.ended;
    expect(screen).toMatch(/\? ok +waiting[^]*0%[^]*✓ ship +completed[^]*100%/);
    expect(screen).toContain('\x1b[32m');
    for (const control of ['\x1b]0;', '\x07', '\x1b[8m']) expect(screen).not.toContain(control);
    expect((await service.client.get('yes')).gates).toMatchObject([
      { status: 'approved', comment: 'looks good' },
    ]);
    expect(code).toBe(0);
  });

  test("a running command's last lines are shown, and so is what waits for it", async () => {
    const command = String.raw`printf '1%%\r\033[35m%s%%\n' 99; until [ -e go ]; do sleep 0.1; done`;
    await service.client.start({
      id: 'tail',
      plan: { steps: [bash('slow', command), bash('next', 'true', { deps: ['slow'] })] },
    });
    const terminal = onTerminal(['follow', 'tail']);
    await terminal.prompts(1, '│ 99%');
    writeFileSync(join(service.dir, 'go'), '');
    const { code, screen } = await terminal.ended;
    expect([code, screen]).toEqual([0, expect.stringMatching(/next +pending +\(waits for slow\)/)]);
  });

  test('a review shows the plan, no rejects it, and NO_COLOR is honoured', async () => {
    const terminal = await atPrompt('no', ['--review'], { NO_COLOR: '1' });
    terminal.type('n\r');
    const { code, screen } = await terminal.ended;
    expect(screen).toMatch(/printf 'shipped[^]*failed: rejected/);
    expect(screen).not.toMatch(/\[3\dm/);
    expect(code).toBe(1);
  });

  test('a missing input and the answers at a gate are asked for until they fit', async () => {
    const flow = {
      inputs: { env: { type: 'string', enum: ['staging', 'prod'] } },
      steps: [
        approval('ok', {
          fields: { hosts: { type: 'integer', maximum: 3 }, note: { type: 'string', default: 'none' } },
        }),
      ],
      output: '{{inputs.env}} {{ok.fields.hosts}} {{ok.fields.note}}',
    };
    writeFileSync(join(service.dir, 'asks.json'), JSON.stringify(flow));
    const terminal = onTerminal(['run', 'asks.json']);
    for (const [prompt, keys] of [
      ['one of staging, prod', 'Prod\rprod\r'],
      ['Approve?', 'y\r'],
      ['hosts: ', '4\r2\r\r'],
    ]) {
      await terminal.prompts(1, prompt);
      terminal.type(keys);
    }
    expect(await terminal.ended).toEqual({
      code: 0,
      screen: expect.stringMatching(/did you mean "prod".*expected at most 3, found 4.*prod 2 none/s),
    });
  });

  test('the prompt gives way to a decision made elsewhere', async () => {
    const terminal = await atPrompt('elsewhere');
    await service.client.decide('elsewhere', 'ok', { decision: 'approve' });
    expect(await terminal.ended).toEqual({
      code: 0,
      screen: expect.stringContaining('no longer needs an answer: approved by admin'),
    });
  });

  describe("without a gate's id", () => {
    const two = [
      approval('first', { message: 'Build?' }),
      approval('second', { message: 'Wipe?', deps: ['first'] }),
    ];
    const statuses = async (id) =>
      (await service.client.get(id, { wait: '90s' })).gates.map(({ status }) => status);

    test.each([
      ['approve', 'y\r', 0, 'approved'],
      ['reject', 'yes\r', 0, 'rejected'],
      ['approve', '\r', 2, 'open'],
      ['reject', '\x04', 2, 'open'],
    ])(
      '%s shows the gate that is open now, and takes %j as exit status %i',
      async (verb, keys, code, status) => {
        const id = `${verb}-${status}`;
        await settled(service.client, id, two);
        await service.client.decide(id, 'first', { decision: 'approve' });
        expect(await statuses(id)).toEqual(['approved', 'open']);
        const terminal = onTerminal([verb, id]);
        await terminal.prompts(1, 'this?');
        terminal.type(keys);
        expect(await terminal.ended).toEqual({
          code,
          screen: expect.stringMatching(/Gate second[^]*Wipe\?[^]*this\?/),
        });
        expect(await statuses(id)).toEqual(['approved', status]);
      },
    );

    test('a yes is for the gate that was shown, and a command that names the next is not asked', async () => {
      await settled(service.client, 'replaced', two);
      const terminal = onTerminal(['approve', 'replaced']);
      await terminal.prompts(1, 'this?');
      await service.client.decide('replaced', 'first', { decision: 'approve', comment: 'elsewhere' });
      await statuses('replaced');
      terminal.type('y\r');
      expect(await terminal.ended).toEqual({ code: 2, screen: expect.stringContaining('already approved') });
      expect(await statuses('replaced')).toEqual(['approved', 'open']);
      expect(await onTerminal(['approve', 'replaced', 'second']).ended).toMatchObject({ code: 0 });
    });
  });

  test.each([
    ['later', 'l\r', 3, 'belay approve later ok'],
    ['ctrl-d', '\x04', 3, 'belay approve ctrl-d ok'],
    ['ctrl-c', '\x03', 130, 'belay follow ctrl-c'],
  ])('%s leaves the gate open', async (id, keys, code, hint) => {
    const terminal = await atPrompt(id);
    terminal.type(keys);
    expect(await terminal.ended).toEqual({ code, screen: expect.stringContaining(hint) });
    expect((await service.client.get(id)).status).toBe('waiting');
  });
});
