import { fingerprint, ignoredChanges } from '../../../src/workspace/copies/inspect.js';
import { sh, site } from './site.js';

test('ignored paths count as changed only once they are added, changed or removed in the copy', async () => {
  const { repo, copy, snapshot } = await site(`
    repo user; cd user; printf '*.log\\nbuild*/\\n' > .gitignore; touch same.log edited.log gone.log
    for dir in build1 build2 build3 build4; do mkdir -p $dir/deep; touch $dir/deep/a $dir/deep/b; done`);
  const made = await copy();
  const changes = async () => ignoredChanges(repo, made, await snapshot(made));
  expect(await changes()).toEqual([]);
  sh(
    made,
    'echo x > edited.log; echo x > build1/deep/a; rm -r gone.log build2/deep/a build3; touch new.log; save held',
  );
  expect(await changes()).toEqual(['build1/', 'build2/', 'build3/', 'edited.log', 'gone.log', 'new.log']);
});

describe('a fingerprint', () => {
  const TREE = `
    mkdir -p user; cd user; mkdir -p .git tests/tmp src/tests 'app/(auth)' 'app/[id]'; echo tests > .gitignore
    touch .git/a.py tests/.a tests/b.py tests/tmp/c.py src/d.py src/tests/e 'app/(auth)/f' 'app/[id]/g'; ln -s src link`;

  test('covers what the globs match', async () => {
    const { user } = await site(TREE);
    const tests = ['tests/.a', 'tests/b.py', 'tests/tmp/c.py'];
    const cases = [
      [['tests'], ['src/tests/e', ...tests]],
      [['./tests/'], ['src/tests/e', ...tests]],
      [['/tests'], tests],
      [['./tests/**'], tests],
      [['*.py'], ['src/d.py', 'tests/b.py', 'tests/tmp/c.py']],
      [['tests/*.py'], ['tests/b.py']],
      [['{src,tests/tmp}/*.py'], ['src/d.py', 'tests/tmp/c.py']],
      [
        ['tests/**', '!./tests/tmp'],
        ['tests/.a', 'tests/b.py'],
      ],
      [['/tests', '!tmp', 'c.py'], tests],
      [
        ['app/(auth)/*', 'app/[id]/g'],
        ['app/(auth)/f', 'app/[id]/g'],
      ],
      [['link/d.py'], ['link']],
      [['!tests'], []],
    ];
    for (const [globs, paths] of cases)
      expect([globs, Object.keys(await fingerprint(user, globs)).sort()]).toEqual([globs, paths]);
  });

  test.each([
    ['its content', 'echo x > tests/b.py'],
    ['its executable bit', 'chmod +x tests/b.py'],
    ['its kind', 'rm tests/b.py; mkfifo tests/b.py'],
    ['a new file', "touch 'tests/new\nline.py'"],
    ['a link in the place of its folder', 'mv tests moved; ln -s moved tests'],
  ])('changes with %s, and not with a time', async (_, script) => {
    const { user } = await site(TREE);
    const before = await fingerprint(user, ['tests/**/*.py']);
    sh(user, 'touch -t 200102030405 tests/b.py');
    expect(await fingerprint(user, ['tests/**/*.py'])).toEqual(before);
    sh(user, script);
    expect(await fingerprint(user, ['tests/**/*.py'])).not.toEqual(before);
  });
});
