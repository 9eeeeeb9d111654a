// Runs a script of scripts/bundle-app.js, and keeps what V8 compiles of it for the next process.

// An `import` of these would also load all that they export lazily, which takes a tenth of a short command's time.
const fs = process.getBuiltinModule('node:fs');
const { createRequire } = process.getBuiltinModule('node:module');
const paths = process.getBuiltinModule('node:path');
const { fileURLToPath } = process.getBuiltinModule('node:url');
const { Script } = process.getBuiltinModule('node:vm');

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

interface Caching {
  /** For a process that ends soon: a word for what it does. Each has a small cache of its own, saved after a success. */
  use?: string;
  saveAfterMs?: number;
}

/** Gives a bundle's exports. Its first line is a comment with its hash, and the rest is a `Body` in ASCII. */
export function loadBundle(url: URL, { use, saveAfterMs = SAVE_AFTER_MS }: Caching = {}): unknown {
  const filename = fileURLToPath(url);
  const source = fs.readFileSync(filename, 'latin1');
  const build = paths.dirname(paths.dirname(filename));
  // V8 compares only the length of the source. The cache is code, so it lies in the build, where no command writes.
  const name = [
    paths.basename(filename, '.js'),
    use?.replace(/[^a-z]/g, '').slice(0, 12),
    source.slice(3, 19),
  ];
  const path = paths.join(
    build,
    '.cache/compiled',
    [...name, process.arch, process.version].filter(Boolean).join('-'),
  );
  const saved = readCache(path);
  const script = new Script(source, { filename, cachedData: saved?.subarray(HEADER_BYTES) });
  const round = script.cachedDataRejected ? 0 : (saved?.[0] ?? 0);
  if (round < ROUNDS && fs.statSync(build).uid === process.getuid?.()) {
    const save = (): void => writeCache(path, round + 1, script);
    if (use === undefined) setTimeout(save, saveAfterMs).unref();
    else process.once('exit', (status) => status === 0 && save());
  }
  const module = { exports: {} };
  const body = script.runInThisContext() as Body;
  body(module, module.exports, createRequire(url), (specifier) => import(specifier), url.href);
  return module.exports;
}

function readCache(path: string): Buffer | undefined {
  try {
    return fs.readFileSync(path);
  } catch {
    return undefined;
  }
}

/** V8 trusts the bytes, so the file is there whole or not at all. A disk that refuses it only makes starts slower. */
function writeCache(path: string, round: number, script: InstanceType<typeof Script>): void {
  const draft = `${path}.${process.pid}`;
  try {
    fs.mkdirSync(paths.dirname(path), { recursive: true, mode: 0o755 });
    fs.accessSync(paths.dirname(path), fs.constants.W_OK);
    try {
      const bytes = Buffer.concat([Buffer.alloc(HEADER_BYTES, round), script.createCachedData()]);
      fs.writeFileSync(draft, bytes, { flush: true, mode: 0o644 });
      fs.renameSync(draft, path);
    } finally {
      fs.rmSync(draft, { force: true });
    }
  } catch {
    // The next process compiles for itself.
  }
}
