// What must hold after a restore, its undo and an apply, judged only by reading the folder.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { carry } from '../../../src/workspace/snapshots/carry.js';
import { reversed } from '../../../src/workspace/snapshots/change.js';
import { compose } from '../../../src/workspace/snapshots/merge.js';
import { changesBetween, takeSnapshot } from '../../../src/workspace/snapshots/snapshot.js';
import { openRig, readTree, type Tree } from './carry-rig.js';
import {
  areNested,
  contentOf,
  filesIn,
  isInGit,
  isLink,
  mayBeIgnored,
  randomEditor,
} from './random-folder.js';

/** What one side did to one file, in one go. */
interface Edit {
  who: 'u' | 'r';
  path: string;
  before: Tree[string] | undefined;
  after: Tree[string] | undefined;
}

const marksOf = (entry): string[] => contentOf(entry).match(/<[ur]\d+>/g) ?? [];
const without = (marks: string[], others: string[]) => marks.filter((mark) => !others.includes(mark));
const added = ({ before, after }: Edit) => without(marksOf(after), marksOf(before));
const removed = ({ before, after }: Edit) => without(marksOf(before), marksOf(after));
const pathsOf = (...trees: Tree[]) => Object.keys(Object.assign({}, ...trees));
const gitFilesIn = (folder) => Object.entries(readTree(folder)).filter(([path]) => isInGit(path));

/** Git knows only whether a file is executable, so only that can be asked of a file that the run has replaced. */
function asGitHasIt(entry) {
  if (entry === undefined || isLink(entry)) return entry;
  return { text: contentOf(entry), isExecutable: Boolean(entry.bits & 0o100) };
}

function same(actual, expected, claim: string, path = '') {
  const [is, should] = [actual, expected].map((value) => JSON.stringify(value));
  assert(isDeepStrictEqual(actual, expected), `${claim} ${JSON.stringify(path)}: ${is}, not ${should}`);
}

/** Gives how often each kind of case came up. */
export async function checkSeed(seed: number) {
  const rig = await openRig();
  try {
    const seen = { restored: 0, merged: 0, collided: 0, conflicts: 0, applied: 0, refused: 0 };
    const { home, folder } = rig.scene({});
    const outside = join(home, 'outside');
    mkdirSync(outside);
    const editor = randomEditor(seed, outside);
    editor.fill(folder);
    const gitFiles = gitFilesIn(folder);

    function edit(where: string, who: Edit['who'], most: number): Edit[] {
      const before = filesIn(where);
      editor.edit(where, who, most);
      const after = filesIn(where);
      return pathsOf(before, after)
        .filter((path) => !isDeepStrictEqual(before[path], after[path]))
        .map((path) => ({ who, path, before: before[path], after: after[path] }));
    }

    async function call(where: string) {
      const from = await takeSnapshot(rig.repo, where, { exclude: [] });
      const edits = edit(where, 'r', 7);
      const to = await takeSnapshot(rig.repo, where, { exclude: [] });
      return { edits, changes: await changesBetween(rig.repo, from, to) };
    }

    async function carried(name: string, changes, onConflict) {
      const [before, beyond] = [filesIn(folder), readTree(outside)];
      const result = await carry(rig.repo, folder, changes, { onConflict, intent: join(home, name) });
      same(readTree(outside), beyond, `The ${name} went through a link`);
      assert(isDeepStrictEqual(gitFilesIn(folder), gitFiles), `A .git has changed by the end of the ${name}`);
      const after = filesIn(folder);
      const changed = pathsOf(before, after).filter((path) => !isDeepStrictEqual(before[path], after[path]));
      const written = result.written.map(({ path }) => path);
      same(written, changed.sort(), `The ${name} does not say what it wrote`);
      return { ...result, before, after };
    }

    const edits: Edit[] = [];
    const changes = [];
    for (let calls = 0; calls < 3; calls++) {
      const made = await call(folder);
      edits.push(...made.edits, ...edit(folder, 'u', 4));
      changes.push(...made.changes);
    }
    const composed = await compose(rig.repo, changes, async () => {});
    const collided = composed.filter((change) => change.collided).map(({ path }) => path);
    const restore = await carried('restore', composed.filter((one) => !one.collided).map(reversed), 'skip');
    checkRestore(restore, [...collided, ...restore.conflicts], edits, seen);
    seen.collided += collided.length;
    seen.conflicts += restore.conflicts.length;

    const undo = await carried('undo', restore.written.map(reversed), 'abort');
    for (const path of pathsOf(restore.before, undo.after))
      same(undo.after[path], restore.before[path], 'The undo did not bring back', path);

    const copy = join(home, 'copy');
    execFileSync('cp', ['-a', folder, copy]);
    const inCopy = await call(copy);
    const meanwhile = edit(folder, 'u', 4);
    const apply = await carried('apply', inCopy.changes, 'abort');
    checkApply(apply, inCopy.edits, meanwhile);
    seen[apply.conflicts.length > 0 ? 'refused' : 'applied']++;
    return seen;
  } finally {
    rig.remove();
  }
}

function checkRestore({ before, after }, leftAlone: string[], edits: Edit[], seen) {
  for (const path of new Set([...pathsOf(before, after), ...edits.map((edit) => edit.path)])) {
    const all = edits.filter((edit) => edit.path === path);
    const first = all.findIndex(({ who }) => who === 'r');
    if (first < 0) {
      same(after[path], before[path], 'The restore touched what the run had not, in', path);
      continue;
    }
    const history = all.slice(first);
    const [runs, users] = ['r', 'u'].map((side) => history.filter(({ who }) => who === side));
    const original = history[0].before;
    const usersMarks = [...marksOf(original), ...users.flatMap(added)];
    const mustStay = without(
      marksOf(before[path]).filter((mark) => usersMarks.includes(mark)),
      runs.flatMap(added),
    );
    same(without(mustStay, marksOf(after[path])), [], "The restore lost lines of the user's in", path);
    if (leftAlone.includes(path)) {
      same(after[path], before[path], 'The restore wrote to the conflict', path);
      const isBlocked = pathsOf(after).some((other) => areNested(path, other));
      assert(users.length > 0 || isBlocked || mayBeIgnored(path), `${path} is a conflict for no reason`);
    } else if (mayBeIgnored(path)) continue;
    else if (users.length === 0) {
      const isWhole = runs.every((edit) => [edit.before, edit.after].every((one) => one && !isLink(one)));
      const keepsBits = isWhole && runs.every((edit) => edit.before['bits'] === edit.after['bits']);
      const view = keepsBits ? (entry) => entry : asGitHasIt;
      same(view(after[path]), view(original), 'The restore did not bring back', path);
      seen.restored++;
    } else if (users.every((edit) => edit.before !== undefined && edit.after !== undefined)) {
      let expected = marksOf(original);
      for (const edit of users) expected = [...without(expected, removed(edit)), ...added(edit)];
      same(marksOf(after[path]).sort(), expected.sort(), "Not just the user's edits are left in", path);
      seen.merged++;
    }
  }
}

function checkApply({ before, after, conflicts }, runs: Edit[], users: Edit[]) {
  for (const path of conflicts) {
    const isExplained = users.some((edit) => edit.path === path || areNested(edit.path, path));
    const isUnseen = pathsOf(before).some((other) => mayBeIgnored(other) && areNested(other, path));
    assert(isExplained || isUnseen || mayBeIgnored(path), `${path} is a conflict for no reason`);
  }
  for (const path of new Set([...pathsOf(before, after), ...runs.map((edit) => edit.path)])) {
    const [run, user] = [runs, users].map((edits) => edits.find((edit) => edit.path === path));
    if (!run || conflicts.length > 0) {
      same(after[path], before[path], 'The apply should not have touched', path);
    } else if (mayBeIgnored(path) && isDeepStrictEqual(after[path], before[path])) continue;
    else if (!user) same(asGitHasIt(after[path]), asGitHasIt(run.after), 'The apply did not bring', path);
    else {
      const expected = new Set([...without(marksOf(user.after), removed(run)), ...added(run)]);
      same(marksOf(after[path]).sort(), [...expected].sort(), 'The apply did not merge both sides of', path);
    }
  }
}
