// Runs a script of scripts/bundle-service.js, and keeps what V8 compiles of it for the next process.
import {
  accessSync,
  constants,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { cachedDataVersionTag } from 'node:v8';
import { Script } from 'node:vm';

/** V8 compiles a function at its first call, so this many processes each add what they have called. */
const ROUNDS = 4;
/** A cache opens with the number of its round. V8 wants what follows to be aligned. */
const HEADER_BYTES = 8;
/** A service has started by then, and it may never exit in good order. */
const SAVE_AFTER_MS = 8000;

type Body = (
  module: { exports: unknown },
  exports: unknown,
  require: NodeJS.Require,
  load: (name: string) => Promise<unknown>,
  url: string,
) => void;

/** Gives a bundle's exports. Its first line is a comment with its hash, and the rest is a `Body` in ASCII. */
export function loadBundle(url: URL, saveAfterMs = SAVE_AFTER_MS): unknown {
  const filename = fileURLToPath(url);
  const source = readFileSync(filename, 'latin1');
  const build = dirname(dirname(filename));
  // V8 compares only the length of the source. The cache is code, so it lies in the build, where no command writes.
  const name = [basename(filename, '.js'), source.slice(3, 19), process.arch, cachedDataVersionTag()].join(
    '-',
  );
  const path = join(build, '.cache/compiled', name);
  const saved = readCache(path);
  const script = new Script(source, { filename, cachedData: saved?.subarray(HEADER_BYTES) });
  const round = script.cachedDataRejected ? 0 : (saved?.[0] ?? 0);
  if (round < ROUNDS && statSync(build).uid === process.getuid?.()) {
    setTimeout(() => writeCache(path, round + 1, script), saveAfterMs).unref();
  }
  const module = { exports: {} };
  const body = script.runInThisContext() as Body;
  body(module, module.exports, createRequire(url), (specifier) => import(specifier), url.href);
  return module.exports;
}

function readCache(path: string): Buffer | undefined {
  try {
    return readFileSync(path);
  } catch {
    return undefined;
  }
}

/** V8 trusts the bytes, so the file is there whole or not at all. A disk that refuses it only makes starts slower. */
function writeCache(path: string, round: number, script: Script): void {
  const draft = `${path}.${process.pid}`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o755 });
    accessSync(dirname(path), constants.W_OK);
    try {
      const bytes = Buffer.concat([Buffer.alloc(HEADER_BYTES, round), script.createCachedData()]);
      writeFileSync(draft, bytes, { flush: true, mode: 0o644 });
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch {
    // The next process compiles for itself.
  }
}
