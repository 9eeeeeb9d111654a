import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fate, MODEL, within } from './within.js';

const files = {
  'mine.txt': 'one\n',
  'theirs.txt': 'one\n',
  'pkg/clean.txt': 'one\n',
  '.gitignore': '.env\nbuild\n',
};
const GIT = 'git -c user.name=a -c user.email=a@b.c';
const sh = (rig, script) => execFileSync('bash', ['-ec', script], { cwd: rig.dir, stdio: 'pipe' });

/** The user has edited `theirs.txt`, and the run `mine.txt`. Gives a way to ask what a command would lose. */
function edited(rig, more = '') {
  sh(rig, `git init -q; git add .; ${GIT} commit -qm one; echo two | tee mine.txt >theirs.txt; ${more}`);
  return async (command, fields) => {
    const { kind, message } = await rig.attempt(command, {
      ...MODEL,
      own: ['mine.txt'],
      judgeOnly: true,
      ...fields,
    });
    return kind === 'asks' ? message.replace(/^.*\n| It has no sandbox.*/g, '') : kind;
  };
}
const work = (names) => `This may discard uncommitted work that this run did not write, in ${names}.`;

within(
  "a model's git command asks before it discards the user's edits",
  { files, sandbox: true },
  async (rig) => {
    edited(rig);
    const fields = { ...MODEL, own: ['mine.txt'] };
    expect([fate(await rig.attempt('git checkout -- mine.txt', fields)), rig.read('mine.txt')]).toEqual([
      'done',
      'one\n',
    ]);
    const { message, token } = await rig.attempt('git checkout -- .', fields);
    expect(message).toBe(`git checkout -- .\n${work('theirs.txt')}`);
    expect(rig.read('theirs.txt')).toBe('two\n');
    rig.write('pkg/clean.txt', 'edited meanwhile\n');
    expect(fate(await rig.attempt('git checkout -- .', { ...fields, approved: [token] }))).toBe('done');
    expect(rig.read('theirs.txt')).toBe('one\n');
  },
);

within('only what a command reaches counts', { files, sandbox: true }, async (rig) => {
  const loses = edited(rig, 'touch .env pkg/n{1..7}');
  expect(await loses('cd pkg && git restore .')).toBe('allowed');
  expect(await loses('git restore ../theirs.txt', { folder: join(rig.dir, 'pkg') })).toBe(
    work('../theirs.txt'),
  );
  expect(await loses('git reset --hard', { own: undefined })).toBe(work('mine.txt, theirs.txt'));
  expect(await loses('git clean -fd')).toBe(work('pkg/n1, pkg/n2, pkg/n3, pkg/n4, pkg/n5 and 2 more'));
  expect(await loses('git clean -fX')).toBe(work('.env'));
  sh(rig, 'mkdir build');
  expect(await loses('cd build && git reset --hard')).toBe(work('theirs.txt'));
  expect(await loses('git reset --hard', { author: 'person' })).toBe('allowed');
  expect(await loses('git reset --hard', { copy: { dir: rig.copy, root: rig.dir } })).toBe('allowed');
});

within('stashes and branches ask if there are any', { files, sandbox: true }, async (rig) => {
  const loses = edited(rig);
  const line = 'git stash clear; git branch -D old';
  expect(await loses(line)).toBe('allowed');
  sh(rig, `${GIT} stash -q; git branch old; git pack-refs --all`);
  expect(await loses(line)).toBe('This may discard stashed changes; and the branch old.');
});

within(
  'a nested repository is looked at, and nothing in its config runs',
  { files, sandbox: true },
  async (rig) => {
    const loses = edited(
      rig,
      `git init -q lib; cd lib; touch a; git add a; git config core.fsmonitor 'touch ${rig.copy}/ran'`,
    );
    expect(await loses('git -C lib reset --hard')).toBe(work('lib/a'));
    expect(await loses('git -C lib clean -fx')).toBe('allowed');
    expect(existsSync(join(rig.copy, 'ran'))).toBe(false);
  },
);

within(
  'an allow rule or "auto" lifts the question',
  { files, sandbox: true, permissions: { approval: 'auto' } },
  async (rig) => {
    const loses = edited(rig);
    expect(await loses('git reset --hard')).toBe('allowed');
    rig.reconfigure({ permissions: { allow: ['bash(git restore *)'] } });
    expect(await loses('git restore . && make')).toBe('allowed');
    expect(await loses('git restore . && git reset --hard')).toBe(work('theirs.txt'));
  },
);

within('without the sandbox the question also leads with the loss', { files }, async (rig) => {
  expect(await edited(rig)('git checkout .')).toBe(work('theirs.txt'));
});

within("a submodule's own changes and branches count", { files, sandbox: true }, async (rig) => {
  const add = 'git -c protocol.file.allow=always submodule -q add "$PWD" sub';
  const loses = edited(rig, `${add}; cd sub; git branch old; echo two >theirs.txt; touch .env`);
  expect(await loses('git -C sub checkout .')).toBe(work('sub/theirs.txt'));
  expect(await loses('git -C sub clean -fX')).toBe(work('sub/.env'));
  expect(await loses('git -C sub branch -D old new')).toBe('This may discard the branch old.');
});
