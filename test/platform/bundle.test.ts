import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { transformSync } from 'esbuild';

const LOADER = readFileSync(new URL('../../src/platform/bundle.ts', import.meta.url), 'utf8');
const MAIN = `import { loadBundle } from './loader.mjs';
const [use, status] = process.argv.slice(2);
const caching = { use, saveAfterMs: 0 };
process.exitCode = status;
console.log(await loadBundle(new URL('app/service.js', import.meta.url), caching).answer());
await new Promise((resolve) => setTimeout(resolve, 5));`;

let build: string;
const folder = () => join(build, '.cache/compiled');
const caches = () => readdirSync(folder()).map((name) => join(folder(), name));
// In a process of its own, since V8 also keeps what it has compiled in memory.
const start = (...args: string[]) =>
  execFileSync(process.execPath, [join(build, 'main.mjs'), ...args], { encoding: 'utf8' }).trim();

function writeBundle(hash: string, word: string) {
  const answer = `async () => (await load('node:path')).join('${word}', require('node:path').basename(url))`;
  const body = `(function (module, exports, require, load, url) { exports.answer = ${answer}; })`;
  writeFileSync(join(build, 'app/service.js'), `// ${hash.repeat(64)}\n${body}`);
}

beforeEach(() => {
  build = mkdtempSync(join(tmpdir(), 'belay-bundle-'));
  mkdirSync(join(build, 'app'));
  writeFileSync(join(build, 'loader.mjs'), transformSync(LOADER, { loader: 'ts' }).code);
  writeFileSync(join(build, 'main.mjs'), MAIN);
  writeBundle('a', 'old');
});
afterEach(() => rmSync(build, { recursive: true }));

test('the first four starts add to the cache, and cached code can still import', () => {
  const rounds = [1, 2, 3, 4, 5].map(() => {
    expect(start()).toBe('old/service.js');
    return caches().map((path) => readFileSync(path)[0]);
  });
  expect(rounds).toEqual([[1], [2], [3], [4], [4]]);
});

test('each command that succeeds has a cache of its own', () => {
  for (const word of ['list', '../run', 'list']) start(word);
  expect(() => start('lisst', '2')).toThrow();
  expect(readdirSync(folder()).map((name) => name.split('-')[1])).toEqual(['list', 'run']);
});

test('a new bundle of the same length does not run the code of the old one', () => {
  start();
  writeBundle('b', 'new');
  expect(start()).toBe('new/service.js');
});

test.each(['', '\x04 is no cache of this bundle'])('replaces a cache that holds %j', (text) => {
  start();
  writeFileSync(caches()[0], text);
  expect(start()).toBe('old/service.js');
  expect(readFileSync(caches()[0])[0]).toBe(1);
});

test('runs where no cache can be written', () => {
  writeFileSync(join(build, '.cache'), '');
  expect(start()).toBe('old/service.js');
});
