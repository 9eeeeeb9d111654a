import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { makeCopy, removeCopy } from '../../../src/workspace/copies/copy.js';
import { copyEntries } from '../../../src/workspace/copies/tree.js';
import { contents, drafted, sh, site } from './site.js';

const STATE = 'git status --porcelain -b; git rev-parse HEAD; git diff --cached';
const WORK =
  'save mine; echo more >> mine; git stash -q; git worktree prune; git gc -q --prune=now; git fsck';

const onLinux = process.platform === 'linux' ? test : test.skip;

describe('the files of a copy', () => {
  test('are all there, with their modes, times and links, and share nothing with the source', async () => {
    const { user, copy } = await site(`
      repo user; cd user; echo node_modules > .gitignore; echo edit >> first
      mkdir -p node_modules/a empty marked/.git; echo x > node_modules/a/x; echo s > ./-secret; chmod 600 ./-secret
      ln -s /nowhere link; ln first twin; echo n > 'new
line'; touch -t 200102030405 node_modules/a/x; chmod 555 node_modules/a`);
    const made = await copy();
    const files = (folder) => Object.entries(contents(folder)).filter(([path]) => !path.startsWith('.git/'));
    expect(files(made)).toEqual(files(user));
    expect(lstatSync(join(made, 'node_modules/a/x')).mtime.getFullYear()).toBe(2001);
    expect(lstatSync(join(made, 'first')).ino).not.toBe(lstatSync(join(user, 'first')).ino);
    expect(sh(made, STATE)).toBe(sh(user, STATE));
  });

  onLinux('may have names that are not text, and lie beside sockets and pipes', async () => {
    const { user, copy } = await site('mkdir user; mkfifo user/pipe');
    const odd = (folder) => Buffer.concat([Buffer.from(`${folder}/`), Buffer.from([0xff])]);
    writeFileSync(odd(user), 'odd');
    const server = createServer().listen(join(user, 'socket'));
    await once(server, 'listening');
    const made = await copy().finally(() => server.close());
    expect(readFileSync(odd(made), 'utf8')).toBe('odd');
    expect(existsSync(join(made, '.git'))).toBe(false);
  });

  test('leave out what is excluded, and the copy itself', async () => {
    const { user, repo, snapshot } = await site(
      `mkdir -p 'user/a[1]/home' user/work; cd user; echo key > 'a[1]/home/key'; echo b > 'a[1]/b'`,
    );
    const [exclude, target] = [['a[1]/home'], join(user, 'work/one/files')];
    await makeCopy(repo, { source: user, target, at: await snapshot(user, exclude), exclude });
    expect(Object.keys(contents(target))).toEqual(['a[1]', 'a[1]/b', 'work']);
  });

  test('are those of the snapshot, with its branch, commit and staged content, however far the source has gone', async () => {
    const { user, copy, snapshot } = await site(`
      repo user; cd user; echo staged > staged; git add staged; echo loose > loose; echo '*.log' > .gitignore`);
    const [at, state] = [await snapshot(), sh(user, STATE)];
    sh(
      user,
      'git commit -qm on; git checkout -qb later; save later; git rm -q first; echo x > new; echo y > a.log',
    );
    sh(user, 'echo loose >> .gitignore; echo changed > loose');
    const made = await copy(user, at);
    expect(sh(made, STATE)).toBe(state);
    expect(sh(made, 'cat loose a.log')).toBe('loose\ny');
  });

  test('are those of the snapshot even if they were different only while they were copied', async () => {
    const { user, repo, snapshot, place } = await site('mkdir user; echo old > user/a');
    const [target, at] = [place(), await snapshot()];
    sh(user, 'echo new > a; touch brief');
    // The lock holds back the look at the source, and not the copying.
    const [making] = await repo.locked(async () => {
      const started = makeCopy(repo, { source: user, target, at, exclude: [] });
      await drafted(target, 'a', 'brief');
      sh(user, 'echo old > a; rm brief');
      return [started];
    });
    await making;
    expect(sh(target, 'ls; cat a')).toBe('a\nold');
  });

  test('lack one that went away meanwhile, without a failure', async () => {
    const { world, user } = await site('mkdir user made; touch user/b');
    await copyEntries(user, ['gone', 'b'], join(world, 'made'));
    expect(readdirSync(join(world, 'made'))).toEqual(['b']);
  });
});

describe('making a copy', () => {
  test('happens once, however many ask', async () => {
    const { top, user, repo, snapshot, place } = await site('repo user');
    const [target, at] = [place(), await snapshot()];
    // By a second name, the two calls know no more of each other than two processes do.
    mkdirSync(dirname(target));
    symlinkSync(dirname(target), join(top, 'alias'));
    const make = (path) => makeCopy(repo, { source: user, target: path, at, exclude: [] });
    await Promise.all([make(target), make(target), make(join(top, 'alias/files'))]);
    sh(target, 'echo mine > first; git fsck');
    await make(target);
    expect(sh(target, 'cat first')).toBe('mine');
    expect(readdirSync(dirname(target))).toEqual(['.files.belay-notes', 'files']);
  });

  test('clears a draft that a program is still writing to', async () => {
    const { user, repo, snapshot, place } = await site('mkdir user; echo a > user/a');
    const target = place();
    const draft = join(dirname(target), '.files.belay-draft-elsewhere-1-1/tree');
    mkdirSync(draft, { recursive: true });
    const orphan = spawn('sh', ['-c', 'n=0; while mkdir $n; do n=$((n+1)); done'], { cwd: draft });
    const ended = once(orphan, 'exit');
    await makeCopy(repo, { source: user, target, at: await snapshot(), exclude: [] });
    await ended;
    expect(readdirSync(dirname(target))).toEqual(['.files.belay-notes', 'files']);
  });

  test('is finished by the next call if it ended just before its last step', async () => {
    const { user, repo, snapshot, copy } = await site('mkdir user; echo a > user/a');
    const target = await copy();
    sh(dirname(target), 'echo drafted > files/a; mv files .files.belay-notes/tree');
    await makeCopy(repo, { source: user, target, at: await snapshot(), exclude: [] });
    expect(sh(target, 'cat a')).toBe('drafted');
  });

  test('is undone by removing it, whatever it holds', async () => {
    const { user, copy } = await site('mkdir user; echo a > user/a');
    const [made, before] = [await copy(), contents(user)];
    sh(made, `mkdir -p x/y; ln -s ${user} x/y/link; ln ${user}/a x/y/hard; chmod 0 x/y x`);
    await removeCopy(made);
    await removeCopy(made);
    expect(readdirSync(dirname(made))).toEqual([]);
    expect(contents(user)).toEqual(before);
  });
});

describe('the repositories in a copy', () => {
  const SUBMODULES = `repo inner; repo lib; (cd lib; git submodule -q add ../inner inner; git commit -qm inner)`;
  const ADD = 'git submodule -q add ../lib deps/lib; git commit -qm lib';
  const UPDATE = 'git submodule -q update --init --recursive';
  const layouts: [string, string, string[]][] = [
    [
      'a main worktree with others, nested repositories and stale locks',
      `repo user; cd user; git worktree add -q ../other; git worktree add -q trees/one; repo vendor/x
       printf 'vendor\\ntrees\\n' > .gitignore; touch .git/index.lock .git/refs/heads/main.lock`,
      ['.', 'trees/one', 'vendor/x'],
    ],
    [
      'a linked worktree with submodules',
      `${SUBMODULES}; repo main; cd main; ${ADD}; git worktree add -q ../user; save ahead; cd ../user; ${UPDATE}`,
      ['.', 'deps/lib', 'deps/lib/inner'],
    ],
    [
      'submodules with absolute paths',
      `${SUBMODULES}; repo user; cd user; ${ADD}; echo "gitdir: $PWD/.git/modules/deps/lib" > deps/lib/.git
       git -C deps/lib config core.worktree $PWD/deps/lib; git config core.worktree $PWD`,
      ['.', 'deps/lib'],
    ],
    [
      'a worktree of a bare repository',
      'repo a; git clone -q --bare a b; git -C b worktree add -q ../user',
      ['.'],
    ],
    ['a clone that borrows objects', 'repo a; git clone -q -s a b; git clone -q -s b user', ['.']],
    [
      'a .git that is a link',
      'repo user; mv user/.git store; ln -s $PWD/store user/.git; git -C user config core.worktree $PWD/user',
      ['.'],
    ],
    [
      'a git directory with links in it',
      `repo user; cd user; mv .git/objects ../objects; ln -s $PWD/../objects .git/objects
       mv .git/logs ../logs; ln -s $PWD/../logs .git/logs`,
      ['.'],
    ],
  ];

  test.each(layouts)('stand alone, for %s', async (_, script, folders) => {
    const { top, world, user, copy } = await site(script);
    const states = folders.map((folder) => sh(join(user, folder), `export GIT_OPTIONAL_LOCKS=0; ${STATE}`));
    const before = contents(world);
    const made = await copy();
    const stateOf = (root) => folders.map((folder) => sh(join(root, folder), STATE));
    expect(stateOf(made)).toEqual(states);

    // Where the sandbox shows it, with nothing of the user's in sight.
    sh(top, `mv world away; mkdir world; mv ${made} ${user}`);
    expect(stateOf(user)).toEqual(states);
    sh(top, `mv ${user} ${made}; rmdir world; mv away world`);

    for (const folder of folders) {
      expect(sh(join(made, folder), 'git worktree list --porcelain | grep -c ^worktree')).toBe('1');
      expect(sh(join(made, folder), 'git rev-parse --show-toplevel')).toBe(join(made, folder));
      sh(join(made, folder), WORK);
    }
    expect(contents(world)).toEqual(before);
  });

  test("go on with a linked worktree's merge, and not with the main one's", async () => {
    const { user, copy } = await site(`
      repo main; cd main; git worktree add -q ../user; save first; git bisect start
      cd ../user; echo other >> first; git commit -qam other; git merge main || true`);
    const made = await copy();
    expect(sh(made, 'git status --porcelain; cat .git/MERGE_HEAD')).toBe(
      `UU first\n${sh(user, 'git rev-parse main')}`,
    );
    expect(existsSync(join(made, '.git/BISECT_LOG'))).toBe(false);
  });

  test('do not include one that a pointer merely names', async () => {
    const { world, user, repo, snapshot, place } = await site(`
      repo private; (cd private; echo classified > plans; save plans; git worktree add -q ../theirs); P=$PWD/private/.git
      mkdir -p user/file user/link user/tree; cd user; echo "gitdir: $P" > .git; echo "gitdir: $P" > file/.git
      ln -s $P link/.git; echo "gitdir: $P/worktrees/theirs" > tree/.git
      repo borrower; echo $P/objects > borrower/.git/objects/info/alternates; ln -s $P/refs borrower/.git/refs/more
      repo sharer; echo $P > sharer/.git/commondir`);
    const target = place();
    const { withoutGit } = await makeCopy(repo, { source: user, target, at: await snapshot(), exclude: [] });
    expect(withoutGit.sort()).toEqual(['.', 'file', 'link', 'tree']);
    const secret = sh(world, 'git -C private rev-parse HEAD:plans');
    for (const folder of ['.', 'file', 'link', 'tree', 'borrower', 'sharer'])
      expect(sh(join(target, folder), `git cat-file -e ${secret} || echo absent`)).toBe('absent');
  });

  test('may be damaged', async () => {
    const { copy } = await site(`
      repo user; cd user; repo a; echo junk > a/.git/packed-refs; echo /nowhere > a/.git/objects/info/alternates`);
    expect(sh(await copy(), 'cat a/first a/.git/packed-refs; git -C a config core.bare')).toBe(
      'first\njunk\nfalse',
    );
  });

  test('follow no way out of another copy', async () => {
    const { world, copy } = await site('repo private; (cd private; save plans); repo user');
    const [first, tip] = [await copy(), sh(world, 'git -C private rev-parse HEAD')];
    sh(first, `echo ${world}/private/.git/objects > .git/objects/info/alternates; git branch guess ${tip}`);
    expect(sh(await copy(first), `git cat-file -e ${tip} || echo absent`)).toBe('absent');
  });
});
