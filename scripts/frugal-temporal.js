import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { cache, replaceFile } from './checkout.js';

/** Writes a script that runs the Temporal CLI on less CPU, and gives its path. `cli` is the words that run it. */
export function frugalTemporal(cli) {
  const command = cli.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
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
