// A user's repository with work in progress, and what it must hold after the edits of a run and of its user.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';

const FOLDERS = 4;
const FILES_PER_FOLDER = 50;
const GIT_ENV = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };
const MAY_BE_GAINED =
  /^(objects\/(\w\w\/[\da-f]{38}|pack\/pack-\w+\.\w+)|(logs\/)?refs\/heads\/belay\/[\w-]+)$/;

const numbers = (count) => Array.from({ length: count }, (_, at) => at);
const withLine = (content, line, text) =>
  content
    .split('\n')
    .with(line - 1, text)
    .join('\n');

// An edit is a command, and what that does to a map from paths to contents.

/** Rewrites one line in each file of the first three folders. */
export function rewrite(line, text) {
  return {
    command: `sed -i '${line}s/.*/${text}/' src/d[0-2]/*`,
    apply(tree) {
      for (const [path, content] of tree)
        if (/^src\/d[0-2]\//.test(path)) tree.set(path, withLine(content, line, text));
    },
  };
}

export function create(path, line) {
  return {
    command: `mkdir -p ${dirname(path)}; echo ${line} > ${path}`,
    apply: (tree) => tree.set(path, `${line}\n`),
  };
}

export function remove(path) {
  return { command: `rm ${path}`, apply: (tree) => tree.delete(path) };
}

/** Two of these at once conflict. In either order they come to the same. */
export function enlist(name) {
  return {
    command: `echo ${name} >> names.txt; sort -o names.txt names.txt`,
    apply: (tree) => tree.set('names.txt', `${tree.get('names.txt')}${name}\n`.split(/^/m).sort().join('')),
  };
}

export function makeRepository(dir) {
  const git = (...args) => execFileSync('git', args, { cwd: dir, env: GIT_ENV, stdio: 'pipe' }).toString();
  const start = new Map();
  function put(path, content) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
    start.set(path, content);
  }
  for (const folder of numbers(FOLDERS)) {
    for (const file of numbers(FILES_PER_FOLDER)) {
      const path = `src/d${folder}/f${file}.txt`;
      put(
        path,
        numbers(20).reduce((text, line) => `${text}${path} ${line + 1}\n`, ''),
      );
    }
  }
  put('names.txt', 'first\n');
  put('.gitignore', '.env\n');
  git('init', '-qb', 'main', '--template=');
  git('config', 'user.name', 'Owner');
  git('config', 'user.email', 'owner@example.org');
  git('add', '-A');
  git('commit', '-qm', 'First');
  put('src/d0/f1.txt', withLine(start.get('src/d0/f1.txt'), 20, 'staged'));
  git('add', 'src/d0/f1.txt');
  put('src/d1/f1.txt', withLine(start.get('src/d1/f1.txt'), 20, 'not staged'));
  put('draft.txt', 'untracked\n');
  put('.env', 'ignored\n');
  const gitAtStart = contentsOf(join(dir, '.git'));
  const mine = [];
  const after = (edits) => edits.reduce((tree, edit) => (edit.apply(tree), tree), new Map(start));

  return {
    dir,
    /** The user edits a line that no run does, in the first and the last file that a rewrite changes. */
    edit(line) {
      for (const path of ['src/d0/f0.txt', 'src/d2/f9.txt']) {
        writeFileSync(join(dir, path), withLine(readFileSync(join(dir, path), 'utf8'), line, 'mine'));
        mine.push({ apply: (tree) => tree.set(path, withLine(tree.get(path), line, 'mine')) });
      }
    },
    /** The folder must hold these edits and all of the user's, and nothing else. Yields `[kind, message]`. */
    *auditFiles(edits, when) {
      const [wanted, found] = [after([...edits, ...mine]), contentsOf(dir)];
      const paths = [...new Set([...wanted.keys(), ...found.keys()])].filter(
        (path) => !path.startsWith('.git/'),
      );
      const wrong = paths.filter((path) => wanted.get(path) !== found.get(path));
      const extra = wrong.filter((path) => !wanted.has(path));
      if (extra.length > 0) yield ['stray_file', `${when}, the folder has ${listOf(extra)}`];
      const others = wrong.filter((path) => wanted.has(path));
      if (others.length > 0) yield ['wrong_files', `${when}, these are wrong or missing: ${listOf(others)}`];
    },
    /** What a run reports must be these edits, line for line. */
    *auditChanges(edits, items) {
      const tree = after(edits);
      const wanted = [...new Set([...start.keys(), ...tree.keys()])].flatMap((path) => {
        const [was, is] = [start, tree].map((side) => side.get(path)?.split(/^/m) ?? []);
        const count = (lines, others) => lines.filter((line) => !others.includes(line)).length;
        return start.get(path) === tree.get(path) ? [] : `${path} +${count(is, was)} -${count(was, is)}`;
      });
      const found = items.map(({ path, added, removed }) => `${path} +${added} -${removed}`);
      const missing = wanted.filter((row) => !found.includes(row));
      const extra = found.filter((row) => !wanted.includes(row));
      if (missing.length > 0) yield ['wrong_changes', `its changes lack ${listOf(missing)}`];
      if (extra.length > 0) yield ['wrong_changes', `its changes have ${listOf(extra)}`];
    },
    /** `.git` may only have gained objects and these branches, each as `NAME SUBJECT`. */
    *auditGit(branches) {
      const now = contentsOf(join(dir, '.git'));
      const touched = [...new Set([...gitAtStart.keys(), ...now.keys()])].filter((path) =>
        gitAtStart.has(path) ? gitAtStart.get(path) !== now.get(path) : !MAY_BE_GAINED.test(path),
      );
      if (touched.length > 0) yield ['touched_git', `.git differs in ${listOf(touched)}`];
      const found = git('for-each-ref', '--format=%(refname:short) %(subject)').trim().split('\n');
      if (String(found) !== String([...branches, 'main First']))
        yield ['touched_git', `its branches are ${found}`];
      // It throws if a branch lacks an object.
      git('rev-list', '--objects', '--all', '--quiet');
    },
  };
}

export function filesIn(dir) {
  return readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => relative(dir, join(entry.parentPath, entry.name)));
}

function contentsOf(dir) {
  return new Map(filesIn(dir).map((path) => [path, readFileSync(join(dir, path), 'latin1')]));
}

export function listOf(items) {
  return items.slice(0, 5).join(', ') + (items.length > 5 ? ` and ${items.length - 5} more` : '');
}
