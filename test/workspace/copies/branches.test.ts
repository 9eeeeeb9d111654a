import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { addBranches, newBranches } from '../../../src/workspace/copies/branches.js';
import { contents, sh, site } from './site.js';

async function copied(script) {
  const made = await site(script);
  const { repo, user } = made;
  const copy = await made.copy();
  const list = (name = 'run', from = copy) => newBranches(repo, { copy: from, target: user, name });
  const add = (branches, from = copy) => addBranches(repo, { copy: from, target: user }, branches);
  return { ...made, another: made.copy, copy, list, add };
}

const names = (branches) => branches.map(({ name }) => name);

test('new commits arrive as branches, and the target gains only objects and refs', async () => {
  const { user, copy, list, add } = await copied('repo user; cd user; git branch old; git branch same');
  sh(
    copy,
    'git checkout -qb fresh; save f; git checkout -q old; save o; git checkout -q main; save a; save b',
  );
  sh(user, 'save theirs');
  const branches = await list();
  expect(branches).toMatchObject([
    { name: 'belay/run', repository: '.', count: 2, commits: [{ subject: 'b' }, { subject: 'a' }] },
    { name: 'fresh', count: 1, tip: sh(copy, 'git rev-parse fresh') },
    { name: 'belay/run-old', count: 1, commits: [{ id: sh(copy, 'git rev-parse old'), subject: 'o' }] },
  ]);

  const before = contents(user);
  expect(await add(branches)).toEqual(branches);
  const after = contents(user);
  expect(after).toMatchObject(before);
  const gained = Object.keys(after).filter((path) => !(path in before));
  expect(gained.filter((path) => !/^\.git\/(objects\/pack\/pack-|refs\/heads\/)/.test(path))).toEqual([]);
  expect(sh(user, 'git fsck --strict; git show belay/run:b fresh:f')).toBe('b\nf');

  expect(await add(branches)).toEqual(branches);
  expect(contents(user)).toEqual(after);
  expect(await list()).toEqual([]);
});

test('what the user has deleted or rewritten is not new, and is brought along where it is needed', async () => {
  const { user, copy, list, add } = await copied(
    'repo user; cd user; git checkout -qb gone; save g; git checkout -q main; save m',
  );
  sh(
    user,
    'git branch -qD gone; git commit -q --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now',
  );
  expect(await list()).toEqual([]);
  sh(copy, 'git checkout -q --detach gone; save mine');
  expect(await add(await list())).toMatchObject([{ name: 'belay/run', count: 1 }]);
  expect(sh(user, 'git fsck; git log --format=%s belay/run')).toBe('mine\ng\nfirst');
});

test('a copy of a copy has the commits of both, and can give its own to the first', async () => {
  const { repo, copy, another, list } = await copied('repo user');
  sh(copy, 'save one');
  const second = await another(copy);
  sh(second, 'save two');
  expect(await list('run', second)).toMatchObject([{ count: 2 }]);
  const folders = { copy: second, target: copy };
  const branches = await addBranches(repo, folders, await newBranches(repo, { ...folders, name: 'step' }));
  expect(branches).toMatchObject([{ name: 'belay/step', count: 1 }]);
});

test('exactly the tips that were listed are added', async () => {
  const { user, copy, list, add } = await copied('repo user');
  sh(copy, 'save seen');
  const branches = await list();
  sh(copy, 'save unseen');
  await add(branches);
  expect(sh(user, `git cat-file -e ${sh(copy, 'git rev-parse HEAD')} || echo absent`)).toBe('absent');
});

test('a name is made valid, and gets a number where it is taken', async () => {
  const { user, copy, list, add } = await copied(
    'repo user; cd user; git tag v1; git branch belay/run; git pack-refs --all',
  );
  sh(copy, 'save a; git tag -d v1; git branch v1');
  for (const name of ['a b..c~[0]: @{x}.lock', '/.x//', '', 'é'.repeat(300)])
    for (const branch of await list(name)) sh(user, `git check-ref-format 'refs/heads/${branch.name}'`);
  const branches = await list();
  expect(names(await add(branches))).toEqual(['belay/run-2', 'belay/run-v1']);
  sh(user, 'git branch -qD belay/run belay/run-2 belay/run-v1; git branch belay');
  expect(names(await add(branches))).toEqual(['belay-2/run', 'belay-2/run-v1']);
});

test("the target's unborn branch stays unborn", async () => {
  const { user, copy, list, add } = await copied('git init -q user');
  sh(copy, 'save a; git checkout -qb side');
  expect(names(await add(await list()))).toEqual(['belay/run', 'belay/run-main']);
  expect(sh(user, 'git rev-parse -q --verify HEAD || echo unborn')).toBe('unborn');
});

test('submodules and nested repositories get their own, unless only the copy has them', async () => {
  const { world, copy, list, add } = await copied(`
    repo lib; repo main; cd main; git submodule -q add ../lib lib; git commit -qm lib; git worktree add -q ../user
    cd ../user; git submodule -q update --init; repo nested`);
  sh(copy, 'save a; (cd lib; save b); (cd nested; save c); repo own');
  const branches = await add(await list());
  expect(branches.map(({ repository }) => repository)).toEqual(['.', 'lib', 'nested']);
  const subjects = 'for dir in main user/lib user/nested; do git -C $dir log -1 --format=%s belay/run; done';
  expect(sh(world, subjects)).toBe('a\nb\nc');
});

test.each([
  ['a shallow clone', '--depth 1 file://$PWD/origin'],
  ['a clone without blobs', '--filter=blob:none --sparse file://$PWD/origin'],
  ['a clone without trees', '--filter=tree:0 file://$PWD/origin'],
  ['a clone that borrows objects', '--shared origin'],
])('%s takes them, with its remote out of reach', async (_, how) => {
  const { world, user, copy, list, add } = await copied(
    `repo origin; (cd origin; mkdir deep; save deep/a; save first); git clone -q ${how} user
     git -C user branch old; git -C user pack-refs --all`,
  );
  sh(copy, 'save mine; git branch -f old');
  sh(world, 'mv origin away');
  expect(names(await add(await list()))).toEqual(['belay/run', 'belay/run-old']);
  sh(world, 'mv away origin');
  expect(sh(user, 'git fsck; git show belay/run:mine belay/run:deep/a')).toBe('mine\ndeep/a');
});

test('a repository with SHA-256 names takes them', async () => {
  const { user, copy, list, add } = await copied('git init -q --object-format=sha256 user; cd user; save a');
  sh(copy, 'save mine');
  await add(await list());
  expect(sh(user, 'git fsck; git show belay/run:mine')).toBe('mine');
});

test('no program that either repository names is run', async () => {
  const { top, user, copy, another, snapshot, list, add } = await copied('repo user');
  const at = await snapshot(copy);
  sh(copy, 'save mine');
  sh(top, `printf '#!/bin/sh\\ntouch ${top}/ran\\n' > program; chmod +x program`);
  for (const folder of [copy, user]) {
    sh(
      folder,
      `mkdir -p .git/hooks; echo '* filter=x diff=x' > .gitattributes
       for hook in reference-transaction post-index-change pre-auto-gc; do cp ${top}/program .git/hooks/$hook; done
       for key in core.fsmonitor core.alternateRefsCommand filter.x.clean uploadpack.packObjectsHook gpg.program; do
         git config $key ${top}/program; done`,
    );
  }
  expect(await add(await list())).toHaveLength(1);
  await another(copy, at);
  expect(existsSync(join(top, 'ran'))).toBe(false);
});

test.each([
  ['alternates', 'echo $P/objects > .git/objects/info/alternates'],
  ['a link for the objects', 'rm -rf .git/objects; ln -s $P/objects .git/objects'],
  [
    'links for single objects',
    'cd $P; for f in objects/??/*; do mkdir -p $C/${f%/*}; ln -sf $P/$f $C/$f; done',
  ],
  ['a link for .git', 'rm -rf .git; ln -s $P .git'],
  ['a .git file', 'git -C $P config core.worktree $PWD; rm -rf .git; echo "gitdir: $P" > .git'],
])('nothing is read through %s in the copy', async (_, script) => {
  const { world, copy, list } = await copied('repo private; (cd private; save plans); repo user');
  sh(copy, `P=${world}/private/.git; C=$PWD/.git; cp $P/refs/heads/main .git/refs/heads/main; ${script}`);
  expect(await list()).toEqual([]);
});

test('nothing is written through a link in the target', async () => {
  const { world, user, copy, list, add } = await copied('repo user; mkdir elsewhere');
  sh(copy, 'save mine');
  sh(user, `ln -s ${world}/elsewhere .git/refs/heads/belay`);
  await expect(add(await list())).rejects.toThrow('leads through a link');
  expect(contents(join(world, 'elsewhere'))).toEqual({});
});

test.each([
  ['is missing', 'rm -f $(file HEAD:mine)'],
  ['has the content of another', 'cp -f $(file HEAD:first) $(file HEAD:mine)'],
  [
    'would put a file into .git',
    `tree=$(printf '100644 blob %s\\t.git\\n' $(git rev-parse HEAD:mine) | git mktree)
     git update-ref HEAD $(git commit-tree -p HEAD -m bad $tree)`,
  ],
])('the target is left alone if an object %s', async (_, script) => {
  const { user, copy, list, add } = await copied('repo user');
  sh(copy, `save mine; file() { git rev-parse $1 | sed 's|..|.git/objects/&/|'; }; ${script}`);
  const before = contents(user);
  await expect(add(await list())).rejects.toMatchObject({ name: 'FilesFailure' });
  expect(contents(user)).toEqual(before);
});
