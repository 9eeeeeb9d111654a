import { fileName } from '../../src/cli/describe-files.js';
import { gateWithHints } from '../../src/cli/describe-gate.js';
import { mermaid } from '../../src/cli/mermaid.js';
import { filesReport } from '../../src/cli/report-files.js';
import { readAnswer } from '../../src/cli/watch/prompt.js';
import { workspacePaths } from '../../src/cli/workspace-paths.js';

const hint = (command, operands = [], flags = []) => ['belay', command, ...operands, ...flags].join(' ');
const file = { path: 'a.ts', change: 'modified', added: 2, removed: 1, binary: false };
const total = { files: 1, added: 2, removed: 1 };

async function report(files, changes, run = {}) {
  const client = {
    changes: async () => {
      if (changes instanceof Error) throw changes;
      return { items: [file], total, git: null, leftOut: [], escaped: [], ...changes };
    },
  };
  const view = {
    id: 'r',
    endedAt: 'then',
    gates: [],
    files: { warnings: [], touched: ['a.ts'], branches: [], ...files },
    ...run,
  };
  return (await filesReport({ hint, client: async () => client }, view)).map(({ text }) => text).join('\n');
}

test.each([
  ['src/é 漢.ts', 'src/é 漢.ts'],
  ['a\nTo apply them: rm', '"a\\nTo apply them: rm"'],
  ['a\x1b[2J\u202e', '"a\\u001b[2J\\u202e"'],
  ['a ', '"a "'],
  ['"a"', '"\\"a\\""'],
])('the name %j is shown as %s', (path, shown) => expect(fileName(path)).toBe(shown));

describe('an ending', () => {
  const nothing = { items: [], total: { files: 0 }, leftOut: [{ path: 'big.iso', why: 'too_large' }] };

  test('is quiet if nothing changed, except for warnings', async () => {
    expect(await report({}, nothing)).toBe('');
    expect(await report({ warnings: ['No git.'] }, nothing)).toBe('No git.');
  });

  test('counts the files that it does not list, and names what is not recorded', async () => {
    const leftOut = [...nothing.leftOut, { path: 'node_modules/', why: 'ignored' }];
    const text = await report({}, { total: { ...total, files: 31 }, leftOut });
    expect(text).toMatch(
      /31 files \(\+2 -1\):\n {2}M a.ts {2}\+2 -1\n {2}… and 30 more\n.*not recorded:\n {2}big.iso\nTo see/,
    );
  });

  test('tells of a moved HEAD and of lost staging, though no file changed', async () => {
    const [before, after] = [
      { branch: 'main', commit: 'a'.repeat(40) },
      { branch: null, commit: 'b'.repeat(40) },
    ];
    const text = await report(
      {},
      { ...nothing, git: { before, after, command: 'git switch main', unstaged: true } },
    );
    expect(text).toContain('from main (aaaaaaa) to no branch (bbbbbbb). To return:\n  git switch main');
    expect(text).toContain('belay diff r --staged | git apply --cached');
  });

  test.each([
    [{}, {}, 'belay restore r'],
    [{ restored: true }, {}, 'belay restore r --undo'],
    [{ isolated: true, unapplied: true }, {}, 'belay apply r'],
    [{ isolated: true, unapplied: true }, { endedAt: null }, 'belay diff r'],
  ])('with %j and %j leads on to %s', async (files, run, command) => {
    expect((await report(files, {}, run)).split(': ').at(-1)).toBe(command);
  });

  test('does not hide an apply behind what the copy has gained since', async () => {
    expect(await report({ isolated: true, unapplied: true, applied: true }, {})).toMatch(
      /applied to your folder.*belay apply r.*belay restore r/s,
    );
  });

  test('leads to the commits of a copy in which no file changed', async () => {
    expect(await report({ isolated: true, unapplied: true, touched: [] }, nothing)).toContain(
      'belay apply r --dry-run',
    );
  });

  test('names what escaped from a copy', async () => {
    expect(await report({ isolated: true }, { ...nothing, escaped: ['b'] })).toMatch(
      /your own folder.*\n {2}b$/,
    );
  });

  test('still names the files if their changes cannot be read', async () => {
    expect(await report({}, new Error('The store is away.'))).toMatch(
      / {2}a.ts\n[^]*belay restore r\n.*The store is away/,
    );
  });
});

describe('a gate', () => {
  const shown = (kind, subject, more = {}) =>
    gateWithHints({ hint }, 'r', {
      id: 'g',
      kind,
      step: null,
      message: 'Go?',
      expiresAt: null,
      subject,
      ...more,
    });
  const branch = {
    name: 'belay/r',
    repository: '.',
    commits: [{ id: 'c'.repeat(40), subject: 'Fix' }],
    count: 2,
  };
  const changes = {
    total,
    files: [file],
    diff: '-a\n+a\r\n',
    branches: [branch],
    ignored: ['dist/'],
    escaped: [],
    conflicts: ['a.ts'],
  };

  test('about changes shows them all behind the bar, and each way to decide', () => {
    expect(shown('changes', { ...changes, truncated: true, revisable: true }).split('\n')).toEqual([
      'Gate g (changes)',
      '  │ Go?',
      '  │   M a.ts  +2 -1',
      '  │ Branch belay/r, with 2 new commits:',
      '  │   ccccccc Fix',
      '  │   … and 1 more',
      '  │ Your own edits collide with these:',
      '  │   a.ts',
      '  │ Changed in the copy, but ignored by git, and so not applied:',
      '  │   dist/',
      '  │ ',
      '  │ -a',
      '  │ +a^M',
      '  │ ',
      '  │ That is only the beginning of the diff.',
      '  belay diff r  # the whole diff',
      '  belay approve r g  # apply the changes',
      '  belay reject r g --comment TEXT  # request changes',
      '  belay reject r g  # end the run, and leave the changes in its copy',
    ]);
    expect(shown('changes', { ...changes, revisable: false })).not.toContain('request changes');
  });

  test('in a copy points to the diff so far', () => {
    expect(shown('tool', {}, { step: 'fix', copy: 'run' })).toContain('belay diff r  # the changes so far');
    expect(shown('tool', {}, { step: 'fix', copy: 'step' })).toContain('belay diff r fix  #');
    expect(shown('tool', {}, { step: 'fix' })).not.toContain('belay diff');
  });

  test('about the next attempt takes a plain approval', () => {
    expect(shown('doubt', { about: 'attempt' })).toContain('belay approve r g  # start the next attempt');
    expect(readAnswer('next_attempt', 'y')).toEqual({ decision: 'approve' });
    expect(readAnswer('changes', 'n rename it')).toEqual({ decision: 'reject', comment: 'rename it' });
  });
});

test.each([
  ['/w/src', ['a', '.', './a', '../b', '..', '/w/c', '.env'], ['a', 'src', 'src/a', 'b', '.', 'c', '.env']],
  ['/elsewhere', ['.', '../sibling', '/w/c'], ['.', '../sibling', 'c']],
])('typed in %s, the paths %j mean %j', async (cwd, typed, meant) => {
  const context = { place: { cwd }, client: async () => ({ get: async () => ({ workspace: '/w' }) }) };
  expect(await workspacePaths(context, 'r', typed)).toEqual(meant);
});

test('a chart shows how an agent is isolated', () => {
  const step = {
    id: 'fix',
    type: 'agent',
    deps: [],
    isolate: true,
    attempts: ['efficient', 'capable'],
    protect: ['t'],
  };
  expect(mermaid([step])).toContain('"fix<br>agent, isolated<br>tries efficient, capable<br>protects t"');
});
