import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { findRoot, whyNoSnapshots } from '../../../src/workspace/snapshots/root.js';
import {
  committedVersions,
  readSnapshot,
  uncommittedPaths,
} from '../../../src/workspace/snapshots/snapshot.js';
import { COMMIT, makeRig } from './snapshot-rig.js';

const PROJECT = `git init -q; mkdir in far; echo '*.log' > .gitignore; echo one | tee a in/b far/c > kept.log
  git add -f kept.log; ${COMMIT}; touch other.log`;
const STAGE = 'echo two > a; git add a; echo three > a';
const LIST_GIT = `find .. -path '*/.git*' -not -path '../repo/*' -printf '%p %s %T@ %C@\\n' | sort`;

test.each([
  ['a repository', PROJECT],
  ['packed refs and an index of version 4', `${PROJECT}; git gc -q; git update-index --index-version 4`],
  ['a split index', `${PROJECT}; git update-index --split-index`],
  ['a sparse checkout', `${PROJECT}; git sparse-checkout set in`],
  ['a sparse index', `${PROJECT}; git sparse-checkout set --sparse-index in`],
  ['SHA-256', PROJECT.replace('init', 'init --object-format=sha256')],
  [
    'a linked worktree',
    `mkdir ../main; cd ../main; ${PROJECT}; git checkout -q --detach; git worktree add -q ../work main`,
  ],
])('reads the branch, the commit and what is staged, and writes nothing: %s', async (_, script) => {
  const { repo, folder, sh, take, held } = await makeRig(script);
  sh(`${STAGE}; touch in/b`);
  const before = sh(LIST_GIT);
  const id = await take();
  const uncommitted = await uncommittedPaths(repo, folder);
  const committed = await committedVersions(repo, folder, ['a', 'none']);
  expect(sh(LIST_GIT)).toBe(before);
  const { git } = await readSnapshot(repo, id);
  expect(git).toMatchObject({ branch: 'main', commit: sh('git rev-parse HEAD').trim() });
  expect(await held(id)).toContain('kept.log');
  expect(uncommitted).toEqual([
    { path: 'a', how: 'staged' },
    { path: 'a', how: 'modified' },
  ]);
  expect([...committed.keys()]).toEqual(['a']);
  expect((await repo.readBlob(committed.get('a')!.oid)).toString()).toBe('one\n');
  expect(sh('git reset -q; git apply --cached; git show :a', await repo.readBlob(git!.staged!))).toBe(
    'two\n',
  );
  sh('git commit -qm next');
  expect((await readSnapshot(repo, await take())).git).toMatchObject({
    commit: sh('git rev-parse HEAD').trim(),
    staged: null,
  });
});

test('in the middle of a merge, it holds the markers and what is staged besides', async () => {
  const { repo, sh, take, content } =
    await makeRig(`${PROJECT}; git checkout -qb side; echo side | tee a > in/b; ${COMMIT}
    git checkout -q main; echo main > a; ${COMMIT}; ! git merge side`);
  const id = await take();
  expect(await content(id, 'a')).toContain('<<<<<<<');
  const patch = await repo.readBlob((await readSnapshot(repo, id)).git!.staged!);
  expect(sh('git merge --abort; git apply --cached; git status --porcelain', patch)).toBe('MM in/b\n');
});

test('before the first commit, what is staged is kept too', async () => {
  const { repo, take } = await makeRig('git init -q; echo one > a; git add a');
  const { git } = await readSnapshot(repo, await take());
  expect(git).toMatchObject({ branch: 'main', commit: null });
  expect((await repo.readBlob(git!.staged!)).toString()).toContain('+one');
});

test('no setting, hook or filter of a repository runs, and no git that the folder supplies', async () => {
  const { repo, folder, base, take, sh, held } =
    await makeRig(`${PROJECT}; ${STAGE}; git init -q in; mkdir bin
    printf '#!/bin/sh\\ntouch %s/ran\\n' "$(dirname $PWD)" > bin/git; chmod +x bin/git; echo '* filter=x diff=x' > .gitattributes
    for dir in .git in/.git; do
      cp bin/git $dir/hooks/post-index-change
      for key in core.fsmonitor core.pager filter.x.clean diff.x.textconv diff.external remote.origin.uploadpack; do
        git config -f $dir/config $key $PWD/bin/git
      done
    done
    git config remote.origin.url ../none; git config remote.origin.promisor true
    rm .git/objects/$(echo one | command git hash-object --no-filters --stdin | sed 's#..#&/#'); touch in/x.log`);
  sh('mkdir ../tools; ln -s $(type -P git) ../tools/git');
  process.env.PATH = ['bin', join(folder, 'bin'), join(base, 'tools')].join(':');
  expect(await held(await take())).toContain('in/x.log');
  expect(await uncommittedPaths(repo, folder)).toContainEqual({ path: 'a', how: 'staged' });
  expect(await committedVersions(repo, folder, ['a'])).toEqual(new Map());
  expect(existsSync(join(base, 'ran'))).toBe(false);
});

test.each([
  'rm -rf .git',
  'echo junk > .git/index',
  'rm -rf .git/objects',
  'echo junk > .git/HEAD',
  'echo [ > .git/config',
  'rm .git/index .git/HEAD .git/config; mkfifo .git/index .git/HEAD .git/config',
  'rm -rf .git; echo "gitdir: /none" > .git',
])('a damaged repository stops nothing: %s', async (damage) => {
  const { sh, take, changed } = await makeRig(PROJECT);
  const before = await take();
  sh(`${damage}; echo two > kept.log`);
  expect(await changed(before, await take())).toEqual(['M kept.log']);
});

test.each([
  'echo "gitdir: ../private/.git" > .git',
  'ln -s ../private/.git .git',
  'git init -q; ln -sf ../../private/.git/index .git/index; rm -r .git/objects; ln -s ../../private/.git/objects .git/objects',
  'git init -q; cp ../private/.git/index .git; echo $PWD/../private/.git/objects > .git/objects/info/alternates',
])("another repository's content is not read through: %s", async (link) => {
  const { repo, take } = await makeRig(
    `git init -q ../private; (cd ../private; echo secret > key; git add key); ${link}`,
  );
  expect((await readSnapshot(repo, await take())).git?.staged ?? null).toBeNull();
});

test('uncommitted work is found in nested repositories and submodules, and none in a plain folder', async () => {
  const { repo, folder, sh, home } =
    await makeRig(`git init -q ../lib; (cd ../lib; echo code > code; ${COMMIT})
    git init -q; git submodule -q add ../lib lib; echo '* text=auto' > .gitattributes; printf 'a\\r\\n' > crlf; ${COMMIT}`);
  sh('echo mine > lib/code; git init -q nested; touch nested/x new crlf');
  expect(await uncommittedPaths(repo, folder)).toEqual([
    { path: 'new', how: 'untracked' },
    { path: 'lib/code', how: 'modified' },
    { path: 'nested/x', how: 'untracked' },
  ]);
  expect([...(await committedVersions(repo, folder, ['lib/code', 'nested/x'])).keys()]).toEqual(['lib/code']);
  expect(await uncommittedPaths(repo, home)).toEqual([]);
});

test('the root is the top of the repository, unless that ignores the workspace or is the home', async () => {
  const { folder, home, base } =
    await makeRig(`git init -q; echo /tmp/ > .gitignore; mkdir -p ':pkg/a' tmp/b ~/project ../plain
    git init -q ~; ln -s work/:pkg ../link`);
  const plain = [join(folder, 'tmp'), join(folder, 'tmp/b'), join(home, 'project'), join(base, 'plain')];
  expect(await Promise.all(plain.map(findRoot))).toEqual(plain);
  for (const inside of [folder, join(folder, ':pkg/a'), join(base, 'link')])
    expect(await findRoot(inside)).toBe(folder);
});

test('there are no snapshots of a home folder, or without git', async () => {
  const { folder, home, base } = await makeRig();
  for (const wide of [home, base, '/']) expect(await whyNoSnapshots(wide)).toContain('home folder');
  expect(await whyNoSnapshots(folder)).toBeUndefined();
  process.env.PATH = home;
  expect(await whyNoSnapshots(folder)).toContain('git is not installed');
});
