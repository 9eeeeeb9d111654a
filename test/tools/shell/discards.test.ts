import { analyseCommand } from '../../../src/tools/shell/analyse.js';
import { discardsOf } from '../../../src/tools/shell/discards.js';

const stakeText = ({ of, states, paths, names }) =>
  of === 'files'
    ? `${states.map((state) => state[0]).join('')}:${paths ?? '*'}`
    : `${of}${of === 'branches' ? `:${names ?? '*'}` : ''}`;
const discards = (line) => discardsOf(analyseCommand(line));

// The letters are staged, modified, untracked and ignored.
test.each([
  ['git reset --hard', 'sm:*'],
  ['git reset -q --har HEAD', 'sm:*'],
  ['git reset HEAD~1 --hard', 'smu:* commits'],
  ['git add -A && git reset --hard', 'smu:*'],
  ['git checkout -- a b', 'sm:a,b'],
  ['git checkout .', 'sm:.'],
  ['git checkout main', 'sm:main'],
  ['git checkout HEAD a', 'sm:HEAD,a'],
  ['git checkout main -- a', 'smu:a'],
  ['git checkout -qf', 'sm:*'],
  ['git checkout --force -b new main', 'smu:*'],
  ['git checkout -- "$file"', 'sm:*'],
  ["git checkout -- '*.ts'", 'sm:*'],
  ['git checkout -- :/', 'sm:*'],
  ['git checkout --pathspec-from-file list', 'sm:*'],
  ['git diff --name-only | xargs git checkout --', 'sm:*'],
  ['git switch --discard-changes main', 'smu:*'],
  ['git restore a', 'sm:a'],
  ['git restore --staged a', 's:a'],
  ['git restore -SW -s v1 a', 'smu:a'],
  ['git clean -fd', 'u:.'],
  ['git clean -fdx -e keep build', 'ui:build'],
  ['git clean -ffd', 'ui:.'],
  ['git clean -fX', 'i:.'],
  ['git stash drop', 'stashes'],
  ['git stash -u; git stash clear', 'stashes smu:*'],
  ['git branch -D a b', 'branches:a,b'],
  ['git branch --delete --force "$b"', 'branches:*'],
  ['git rm -rf a', 'sm:a'],
  ['/usr/bin/git --no-pager -c a.b=c reset --hard', 'sm:*'],
  ["git -c alias.undo='reset --hard' undo", 'sm:*'],
  ['env A=1 timeout 5 bash -c "true || git restore a"', 'sm:a'],
  ['echo $(git restore a)', 'sm:a'],
])('%s has %s at stake', (line, wanted) => {
  expect(
    discards(line)
      .flatMap(({ stakes }) => stakes.map(stakeText))
      .join(' '),
  ).toBe(wanted);
});

test.each([
  'git reset --soft HEAD~1',
  'git checkout -b new main',
  'git switch main',
  'git clean -nd',
  'git stash pop',
  'git branch -d merged',
  'git rm a',
  'git rm -f --cached a',
  'git commit -m "reset --hard"',
  'echo git reset --hard',
])('%s throws nothing away', (line) => expect(discards(line)).toEqual([]));

test.each([
  ['cd a && git -C b -C c restore .', ['a/b/c']],
  ['cd a; git restore .', ['a', '.']],
  ['(cd a && git restore .)', null],
  ['env -C a git restore .', null],
  ['git -C "$d" restore .', null],
  ['git --work-tree=a restore .', null],
])('%s runs in %j', (line, folders) => expect(discards(line)[0].folders).toEqual(folders));
