import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { closeSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { cache, replaceFile } from './checkout.js';

/** Writes a script that runs the Temporal CLI on less CPU, and gives its path. */
export function frugalTemporal(cli) {
  const command = [...loaderOf(cli), cli].map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
  // Go collects garbage less often, and has no spare threads that spin while they look for work.
  const settings = `GOGC=400 GOMAXPROCS="\${GOMAXPROCS:-1}"`;
  const script = `#!/bin/sh\nexport ${settings}\nexec ${command} "$@"\n`;
  const path = join(
    cache,
    `temporal-${createHash('sha256').update(script).digest('hex').slice(0, 8)}`,
    'temporal',
  );
  replaceFile(path, script);
  return path;
}

/**
 * A server spends half of its start on a checksum of the program that the kernel ran. If the CLI is linked
 * dynamically, that can be its small loader.
 */
function loaderOf(cli) {
  const head = Buffer.alloc(4096);
  const file = openSync(cli);
  readSync(file, head);
  closeSync(file);
  const loader = /\/lib[\w/-]*\/ld-[\w.-]+(?=\0)/.exec(head.toString('latin1'))?.[0];
  return loader && spawnSync(loader, [cli, '--version']).status === 0 ? [loader] : [];
}
