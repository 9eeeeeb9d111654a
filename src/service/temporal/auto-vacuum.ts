// SQLite gives the space of deleted rows back only in a database that was made with `auto_vacuum`.
// Belay 0.1.0 made Temporal's without it, and the only way to turn it on is to write the database anew.
import { closeSync, existsSync, fsyncSync, openSync, readSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Database } from 'node-sqlite3-wasm';
import { errorMessage } from '../../core/text.js';
import { syncFolder } from '../../platform/atomic-file.js';
import { diskSpace } from '../home/disk.js';
import { DATABASE } from './database.js';

const MAGIC = 'SQLite format 3\0';
/** The field of SQLite's header that is zero without `auto_vacuum`. */
const LARGEST_ROOT_PAGE_AT = 52;

/**
 * Rewrites a database that lacks `auto_vacuum`. A whole copy takes its name at once, so a kill loses nothing.
 * After a failure the old one serves on, and the next start tries again. No server may be running.
 */
export async function enableAutoVacuum(home: string, log: (line: string) => void): Promise<void> {
  const path = join(home, DATABASE);
  if (!lacksAutoVacuum(path)) return;
  const draft = `${path}.draft`;
  // This build of SQLite locks a file by making a folder beside it, which a kill leaves behind.
  const leftovers = [`${path}.lock`, draft, `${draft}.lock`, `${draft}-journal`];
  const tidy = (): void => leftovers.forEach((each) => rmSync(each, { recursive: true, force: true }));
  log(`Rewriting ${path}, so that it shrinks when runs are pruned.`);
  try {
    tidy();
    const { Database } = (await import('node-sqlite3-wasm')).default;
    const database = new Database(path, { fileMustExist: true });
    try {
      writeCopy(database, draft, diskSpace(home).freeBytes);
    } finally {
      database.close();
    }
    // Closing merges the log and removes it. One that stayed would be applied to the copy, and ruin it.
    if (existsSync(`${path}-wal`)) throw new Error('its write-ahead log could not be merged');
    await syncFolder(home);
    withFile(draft, fsyncSync);
    renameSync(draft, path);
  } catch (error) {
    log(`It stays as it is until the next start: ${errorMessage(error)}.`);
  } finally {
    tidy();
  }
  await syncFolder(home);
}

function writeCopy(database: Database, draft: string, freeBytes: number): void {
  // This build has no shared memory, and so reads a write-ahead log only under an exclusive lock.
  database.exec('PRAGMA locking_mode = EXCLUSIVE');
  const read = (name: string): number => Number(database.get(`PRAGMA ${name}`)?.[name]);
  const usedBytes = (read('page_count') - read('freelist_count')) * read('page_size');
  if (usedBytes > freeBytes)
    throw new Error(`a copy needs ${Math.ceil(usedBytes / 2 ** 20)} MB of free space`);
  quoteJsonPaths(database);
  database.exec('PRAGMA auto_vacuum = FULL');
  // Unlike a plain VACUUM this is sure to keep rowids, by which Temporal's text indexes name their rows.
  database.run('VACUUM INTO ?', draft);
}

/** Temporal's tables have strings such as "$.Keyword01". This build makes a table only with standard quotes. */
function quoteJsonPaths(database: Database): void {
  database.function('requote', (sql) => String(sql).replace(/"(\$\.\w+)"/g, "'$1'"));
  database.exec(`PRAGMA writable_schema = ON;
    UPDATE sqlite_schema SET sql = requote(sql) WHERE sql LIKE '%"$.%';
    PRAGMA writable_schema = RESET`);
}

function lacksAutoVacuum(path: string): boolean {
  if (!existsSync(path)) return false;
  const header = Buffer.alloc(LARGEST_ROOT_PAGE_AT + 4);
  withFile(path, (file) => readSync(file, header));
  return header.toString('latin1').startsWith(MAGIC) && header.readUInt32BE(LARGEST_ROOT_PAGE_AT) === 0;
}

function withFile(path: string, use: (file: number) => void): void {
  const file = openSync(path, 'r');
  try {
    use(file);
  } finally {
    closeSync(file);
  }
}
