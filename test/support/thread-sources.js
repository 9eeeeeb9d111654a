// Jest compiles TypeScript only for its own thread. This has the threads that the sources start compile it too.
import { createRequire } from 'node:module';

const threads = createRequire(import.meta.url)('node:worker_threads');
const HOOKS = new URL('typescript-hooks.js', import.meta.url).href;
const SOURCES = new URL('../../src/', import.meta.url).href;
const started = [];

// The module outlives a test file, and so does this change to it.
threads.PlainWorker ??= threads.Worker;
threads.Worker = class extends threads.PlainWorker {
  constructor(entry, options) {
    const isSource = String(entry).startsWith(SOURCES);
    const start = `require('node:module').register(${JSON.stringify(HOOKS)}); import(${JSON.stringify(entry)});`;
    super(isSource ? start : entry, isSource ? { ...options, eval: true } : options);
    if (isSource) started.push(this);
  }
};

// The timer that would end an idle thread goes with the test file.
globalThis.afterAll(() => Promise.all(started.map((thread) => thread.terminate())));
