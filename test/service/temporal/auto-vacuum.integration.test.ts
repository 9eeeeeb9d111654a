import { spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { cpSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import sqlite from 'node-sqlite3-wasm';
import { Temporal, WORKFLOW_TYPE } from '../../../src/api/runs/temporal.js';
import { enableAutoVacuum } from '../../../src/service/temporal/auto-vacuum.js';
import { findTemporalCli } from '../../../src/service/temporal/cli.js';
import { startEmbedded } from '../../../src/service/temporal/embedded.js';
import { eventually } from '../../support/eventually.js';
import { savedFixtures } from '../../system/upgrades/fixture.js';

const MB = 2 ** 20;
const BUILT = new URL('../../../dist/src/service/temporal/auto-vacuum.js', import.meta.url);
/** Dies just before its Nth change to the disk, where a run of writes to one file counts as two. */
const KILLED = `import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { enableAutoVacuum } from '${BUILT.href}';
let left = Number(process.argv[2]);
const recent = [];
for (const name of ['writeSync', 'ftruncateSync', 'unlinkSync', 'renameSync', 'rmdirSync']) {
  const real = fs[name];
  fs[name] = (target, ...rest) => {
    recent.unshift(name + target);
    if (recent[2] !== recent[0] && --left === 0) process.kill(process.pid, 'SIGKILL');
    return real(target, ...rest);
  };
}
syncBuiltinESMExports();
await enableAutoVacuum(process.argv[1], () => {});`;

const release = savedFixtures().find(({ name }) => name === '0.1.0');
let root;
beforeAll(() => (root = mkdtempSync(join(tmpdir(), 'belay-vacuum-'))));
afterAll(() => rmSync(root, { recursive: true }));

const newHome = () => mkdtempSync(join(root, 'é?#%-'));
const databaseFiles = (home) => readdirSync(home).filter((name) => name.startsWith('temporal.db'));

function withDatabase(home, use) {
  const database = new sqlite.Database(join(home, 'temporal.db'));
  database.exec('PRAGMA locking_mode = EXCLUSIVE');
  try {
    return use(database);
  } finally {
    database.close();
  }
}

/** The database of 0.1.0 as a killed server leaves it, with its last commit only in the write-ahead log. */
function killedHome() {
  const [source, home] = [newHome(), newHome()];
  release.restoreHome(source);
  withDatabase(source, (database) => {
    database.exec("PRAGMA journal_mode = WAL; CREATE TABLE last AS SELECT 'committed' AS word");
    for (const name of ['temporal.db', 'temporal.db-wal']) cpSync(join(source, name), join(home, name));
  });
  return home;
}

const contentOf = (home) =>
  withDatabase(home, (database) => ({
    ...database.get('PRAGMA auto_vacuum'),
    ...database.get('PRAGMA quick_check'),
    ...database.get('SELECT word FROM last'),
    ...database.get('SELECT count(*), sum(length(data)) FROM history_node'),
    index: database.all('SELECT rowid, run_id, TemporalKeyword01 FROM executions_visibility ORDER BY rowid'),
  }));

test.each([
  ['a new home', () => {}, 0],
  ['a home of 0.1.0', release.restoreHome, 1],
])('in %s, the database gives back the space of removed runs', async (_, fill, rewrites) => {
  const home = newHome();
  fill(home);
  const said = [];
  const log = (line) => said.push(line);
  const findCli = () => findTemporalCli({ env: process.env, log });
  const embedded = await startEmbedded({ home, findCli, anyPort: true, log });
  const connection = Connection.lazy({ address: embedded.target.address });
  const size = () => statSync(join(home, 'temporal.db')).size;
  try {
    expect(said).toEqual(Array(rewrites).fill(expect.stringMatching(/^Rewriting/)));
    const client = new Client({ connection });
    const [before, runs] = [size(), []];
    while (size() < before + 10 * MB) {
      const args = [randomBytes(MB / 4).toString('hex')];
      const options = { workflowId: `large-${runs.length}`, taskQueue: 'none', args };
      runs.push(await client.workflow.start(WORKFLOW_TYPE, options));
      await runs.at(-1).terminate();
    }
    for (const run of runs) await new Temporal(client).remove(run.workflowId, run.firstExecutionRunId);
    await eventually('the runs to be gone', async () => {
      const left = await Promise.all(runs.map((run) => new Temporal(client).describe(run.workflowId)));
      return left.every((each) => each === undefined);
    });
    await embedded.stop();
    // The file is cut when the write-ahead log is merged, which closing does at once.
    withDatabase(home, (database) => database.get('PRAGMA page_count'));
    expect(size()).toBeLessThan(before + 2 * MB);
  } finally {
    await connection.close();
    await embedded.stop();
  }
});

test('a rewrite that is killed at any change to the disk loses nothing, and the next start finishes it', async () => {
  const original = killedHome();
  const copy = () => {
    const home = newHome();
    cpSync(original, home, { recursive: true });
    return home;
  };
  const expected = { ...contentOf(copy()), auto_vacuum: 1, quick_check: 'ok', word: 'committed' };
  let kills = 0;
  for (; ; kills++) {
    const home = copy();
    const words = ['--input-type=module', '-e', KILLED, home, String(kills + 1)];
    const { signal, stderr } = spawnSync(process.execPath, words, { encoding: 'utf8' });
    expect(stderr).toBe('');
    await enableAutoVacuum(home, () => {});
    expect(databaseFiles(home)).toEqual(['temporal.db']);
    expect(contentOf(home)).toEqual(expected);
    if (signal === null) break;
  }
  expect(kills).toBeGreaterThan(6);
});

test('a database that cannot be rewritten is left as it is', async () => {
  const home = newHome();
  release.restoreHome(home);
  withDatabase(home, (database) =>
    database.exec(`CREATE TABLE odd (a); PRAGMA writable_schema = ON;
      UPDATE sqlite_schema SET sql = 'CREATE TABLE odd (a CHECK (a != "text"))' WHERE name = 'odd'`),
  );
  const said = [];
  await enableAutoVacuum(home, (line) => said.push(line));
  expect(said.at(-1)).toMatch(/^It stays as it is until the next start: no such column/);
  expect(databaseFiles(home)).toEqual(['temporal.db']);
  expect(withDatabase(home, (database) => database.get('PRAGMA quick_check'))).toEqual({ quick_check: 'ok' });
});
