import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { LIMITS } from '../../../src/workspace/snapshots/held-files.js';
import {
  changesBetween,
  droppedBetween,
  forgetFolder,
  readSnapshot,
  saveFile,
  seedFolder,
} from '../../../src/workspace/snapshots/snapshot.js';
import { COMMIT, inProcess, makeRig } from './snapshot-rig.js';

describe('what a snapshot holds', () => {
  test('exact bytes, links and executable bits, whatever the attributes say', async () => {
    const { take, content, repo, sh } = await makeRig();
    const empty = await take();
    sh(`printf '* text=auto eol=lf ident\\n*.bin filter=lfs\\nwide working-tree-encoding=UTF-16\\n' > .gitattributes
        printf 'a\\r\\n$Id: x $\\r\\n' > crlf; printf '\\0\\377' > a.bin; printf odd > wide
        echo > run; chmod +x run; ln -s /etc outside; mkfifo pipe; mkdir hollow`);
    const id = await take();
    expect(
      (await changesBetween(repo, empty, id)).map(({ path, after }) => `${after?.mode} ${path}`),
    ).toEqual([
      '100644 .gitattributes',
      '100644 a.bin',
      '100644 crlf',
      '120000 outside',
      '100755 run',
      '100644 wide',
    ]);
    const contents = await Promise.all(['crlf', 'a.bin', 'wide', 'outside'].map((path) => content(id, path)));
    expect(contents).toEqual(['a\r\n$Id: x $\r\n', '\0\xff', 'odd', '/etc']);
  });

  test('files with odd names, but none that git would take for its own', async () => {
    const { take, held, leftOut } =
      await makeRig(`touch -- $'new\\nline' $'\\xff\\xfe' -rf ':(top)x' 'git~1' '*' 'a\\b' '.git '
      mkdir .GIT; touch .GIT/x; ln -s x .gitmodules`);
    const id = await take();
    expect(await held(id)).toEqual([
      '*',
      '-rf',
      '.git ',
      ':(top)x',
      'a\\b',
      'git~1',
      'new\nline',
      '\xff\xfe',
    ]);
    expect(await leftOut(id)).toEqual(['unreadable .GIT/x', 'unreadable .gitmodules']);
  });

  test('the same files have the same id, in any folder and by any history', async () => {
    const { take, sh, base } = await makeRig(
      'echo dist > .gitignore; mkdir dist; touch a dist/b; cp -a . ../other',
    );
    const first = await take();
    sh('echo x > a; touch c');
    expect(await take()).not.toBe(first);
    sh(': > a; rm c');
    expect([await take(), await take([], join(base, 'other'))]).toEqual([first, first]);
  });

  test('a file that becomes a folder, a link, a pipe or a repository', async () => {
    const { take, sh, changed } = await makeRig(
      'mkdir d e ../out; touch a b c d/x e/x; echo secret > ../out/x',
    );
    const before = await take();
    sh('rm -r a b c d e; mkdir a; touch a/x d; mkfifo b; git init -q c; touch c/y; ln -s ../out e');
    expect(await changed(before, await take())).toEqual([
      'D a',
      'A a/x',
      'D b',
      'D c',
      'A c/y',
      'A d',
      'D d/x',
      'A e',
      'D e/x',
    ]);
  });

  test('an edit of the same size in the same second, even if it keeps the old time', async () => {
    const { take, sh, content } = await makeRig();
    for (const word of ['one', 'two', 'six', 'ten']) {
      sh(`printf ${word} > a; printf ${word} > b; touch -t 200101010000 b`);
      const id = await take();
      expect([await content(id, 'a'), await content(id, 'b')]).toEqual([word, word]);
    }
  });

  test('unusual mode bits, also where nothing else of the file has changed', async () => {
    const { take, sh, repo } = await makeRig(
      'touch key late plain tool; chmod 600 key; chmod 700 tool; sleep 1',
    );
    await take();
    sh('chmod 640 late');
    const before = await take();
    sh('rm key late plain tool');
    const changes = await changesBetween(repo, before, await take());
    expect(changes.map((change) => change.before?.permissions)).toEqual([0o600, 0o640, undefined, 0o700]);
  });

  test('many files, under another umask', async () => {
    const { take, sh, repo, held } = await makeRig(
      'umask 002; for n in {1..1100}; do echo $n > $n; done; chmod 644 2',
    );
    const before = await take();
    sh('rm 1 2');
    expect(await held(before)).toHaveLength(1100);
    const changes = await changesBetween(repo, before, await take());
    expect(changes.map((change) => change.before?.permissions)).toEqual([0o664, undefined]);
    expect((await repo.readBlob(changes[0].before!.oid)).toString()).toBe('1\n');
  });

  test('files that come and go during the scan do not stop it', async () => {
    const rig = await makeRig('echo kept > kept');
    const churn = await inProcess(
      rig,
      `const fs = require('fs'); console.log('ready'); let n = 0;
      setInterval(() => { fs.writeFileSync(folder + '/t' + ++n, 'x'.repeat(n)); fs.rmSync(folder + '/t' + (n - 20), { force: true }); }, 1);`,
    );
    try {
      await new Promise((resolve) => churn.stdout.once('data', resolve));
      for (let round = 0; round < 6; round++) expect(await rig.held(await rig.take())).toContain('kept');
    } finally {
      churn.kill('SIGKILL');
    }
  });
});

describe('what a snapshot leaves out', () => {
  test('what any ignore rule names, unless it is tracked', async () => {
    const { take, held, leftOut, sh } = await makeRig(`git init -q; mkdir -p dist/deep modules ~/.config/git
      printf 'dist\\nmodules\\n*.log\\n' > .gitignore; echo local > .git/info/exclude; echo '*.swp' > ~/.config/git/ignore
      touch dist/{kept,built,deep/x} modules/x a.log b.log local a.swp a.bak; git add -f dist/kept a.log`);
    const id = await take();
    expect(await held(id)).toEqual(['.gitignore', 'a.bak', 'a.log', 'dist/kept']);
    expect(await leftOut(id)).toEqual(
      ['a.swp', 'b.log', 'dist/built', 'dist/deep/', 'local', 'modules/'].map((path) => `ignored ${path}`),
    );
    expect(await take()).toBe(id);
    sh(
      `git config --global core.excludesFile '~/mine'; echo '*.bak' > ~/mine; touch b.bak; git add -f b.log`,
    );
    expect(await held(await take())).toEqual(['.gitignore', 'a.bak', 'a.log', 'a.swp', 'b.log', 'dist/kept']);
  });

  test('a changed .gitignore adds nothing and deletes nothing, and a later deletion is seen', async () => {
    const { take, sh, changed } = await makeRig(
      `printf '.env\\ndata\\n' > .gitignore; mkdir data src; touch .env data/x src/{a,b}`,
    );
    const first = await take();
    sh('echo src > .gitignore');
    const second = await take();
    expect(await changed(first, second)).toEqual(['M .gitignore']);
    expect(await changed(second, first)).toEqual(['M .gitignore']);
    sh('rm src/a src/b; touch src/unseen');
    const third = await take();
    expect(await changed(second, third)).toEqual(['D src/a', 'D src/b']);
    expect(await take()).toBe(third);
    sh('touch src/a');
    expect(await changed(third, await take())).toEqual(['A src/a']);
  });

  test('a copy holds what its source holds', async () => {
    const { take, sh, repo, base, changed } = await makeRig('touch a');
    await take();
    sh('echo a > .gitignore; cp -a . ../copy');
    const [like, copy] = [await take(), join(base, 'copy')];
    await seedFolder(repo, copy, like);
    expect(await take([], copy)).toBe(like);
    await forgetFolder(repo, copy);
    const unseeded = await take([], copy);
    expect(unseeded).not.toBe(like);
    expect(await changed(like, unseeded)).toEqual([]);
  });

  test('excluded paths, which are no change when the list is another', async () => {
    const { take, held, leftOut, changed } = await makeRig(
      `mkdir -p .belay 'a*' ab; touch .belay/x .belay.txt 'a*/x' ab/x`,
    );
    const [all, some] = [await take(), await take(['.belay', 'a*'])];
    expect([await held(some), await leftOut(some)]).toEqual([['.belay.txt', 'ab/x'], []]);
    expect([await changed(all, some), await changed(some, all)]).toEqual([[], []]);
    expect(await take()).toBe(all);
  });

  test('files that are too large, and it tells which of them were held', async () => {
    const { take, sh, repo, leftOut, changed } = await makeRig('echo small | tee grown > huge');
    const before = await take();
    sh(`truncate -s ${LIMITS.fileBytes + 1} new grown; truncate -s ${LIMITS.heldFileBytes + 1} huge`);
    const after = await take();
    expect(await leftOut(after)).toEqual(['too_large huge', 'too_large new']);
    expect(await changed(before, after)).toEqual(['M grown']);
    const dropped = await droppedBetween(repo, before, after);
    expect(dropped).toMatchObject([{ path: 'huge', why: 'too_large' }]);
    expect((await repo.readBlob(dropped[0].before.oid)).toString()).toBe('small\n');
  });

  test('a folder that is too large is refused with advice', async () => {
    const { take, sh, held } = await makeRig(`mkdir data; truncate -s ${LIMITS.fileBytes} data/{1..90}`);
    await expect(take()).rejects.toThrow(/has 2,250 MB .* at most 2,048 MB\. Name data .* \.gitignore/);
    sh('echo data > .gitignore');
    expect(await held(await take())).toEqual(['.gitignore']);
  });

  test('files and folders that cannot be read', async () => {
    const rig = await makeRig('mkdir shut; touch open closed shut/x');
    const before = await rig.take();
    const isRoot = process.getuid?.() === 0;
    rig.sh(`chmod 0 closed shut; ${isRoot ? 'chown -R 65534 ..' : ''}`);
    const child = await inProcess(
      rig,
      'console.log(await takeSnapshot(repo, folder, { exclude: [] }))',
      isRoot ? 'process.setuid(65534);' : '',
    );
    const after = (await text(child.stdout)).trim();
    rig.sh('chmod 700 shut');
    expect(await rig.leftOut(after)).toEqual(['unreadable closed', 'unreadable shut/']);
    expect([await rig.changed(before, after), await rig.changed(after, before)]).toEqual([[], []]);
  });
});

describe('repositories inside the folder', () => {
  test('each is held file by file, by its own rules', async () => {
    const { take, held, leftOut, sh, changed } =
      await makeRig(`git init -q; printf '*.log\\nskipped\\n' > .gitignore
      git init -q skipped; touch skipped/x; git init -q $'in\\xff'; cd in*; echo '*.tmp' > .gitignore; echo own > .git/info/exclude
      mkdir own; touch a.log b.tmp c.tmp own/x; git add -f c.tmp; git init -q deep; touch deep/d.tmp`);
    const id = await take();
    expect(await held(id)).toEqual([
      '.gitignore',
      ...['.gitignore', 'a.log', 'c.tmp', 'deep/d.tmp'].map((path) => `in\xff/${path}`),
    ]);
    expect(await leftOut(id)).toEqual(['ignored in\xff/b.tmp', 'ignored in\xff/own/', 'ignored skipped/']);
    expect(await take()).toBe(id);
    sh('cd in*; touch e.log f.tmp; echo x > c.tmp; rm a.log');
    expect(await changed(id, await take())).toEqual(['D in\xff/a.log', 'M in\xff/c.tmp', 'A in\xff/e.log']);
  });

  test('a submodule is held even in an ignored folder, and can be a root itself', async () => {
    const { take, held, repo, folder } = await makeRig(`git init -q ../lib; (cd ../lib; touch code; ${COMMIT})
      git init -q; git submodule -q add ../lib vendor/lib; echo vendor > .gitignore; touch vendor/other`);
    const id = await take();
    expect(await held(id)).toEqual(['.gitignore', '.gitmodules', 'vendor/lib/code']);
    expect(await take()).toBe(id);
    expect((await readSnapshot(repo, await take([], join(folder, 'vendor/lib')))).git?.branch).toBe('main');
  });
});

test('saveFile stores one file whatever the rules say, and follows no link', async () => {
  const { repo, folder } =
    await makeRig(`echo '*' > .gitignore; echo key > .env; chmod 600 .env; touch ~/x; ln -s ~ out
    mkfifo pipe; truncate -s ${LIMITS.heldFileBytes + 1} huge`);
  const save = (path: string) => saveFile(repo, folder, path);
  const version = await save('.env');
  expect(version).toMatchObject({ mode: '100644', permissions: 0o600 });
  expect((await repo.readBlob(version!.oid)).toString()).toBe('key\n');
  expect(await save('out')).toMatchObject({ mode: '120000' });
  expect(await Promise.all(['out/x', 'pipe', 'none', '.env/x'].map(save))).toEqual([null, null, null, null]);
  await expect(save('huge')).rejects.toThrow('huge cannot be saved: it is larger than 250 MB.');
  await expect(save('../home/x')).rejects.toThrow('not in');
});
