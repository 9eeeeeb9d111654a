// The program that serves one command's proxy. At the command's end it says what did not get through.
import { writeSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import type { Rules } from './route.js';
import { proxyServer } from './server.js';

const MOST_TOLD = 10;

export type ProxySettings = Rules & { socket: string };

const settings = JSON.parse(process.env.BELAY_NETWORK ?? '') as ProxySettings;
const failures = new Set<string>();

process.on('SIGTERM', () => {
  try {
    for (const failure of failures) writeSync(2, `belay: ${failure}\n`);
  } finally {
    // An exit would wait for a lookup that is under way.
    process.kill(process.pid, 'SIGKILL');
  }
});
// A socket's path may have only about 100 bytes.
process.chdir(dirname(settings.socket));
proxyServer(settings, (failure) => {
  if (failures.size < MOST_TOLD) failures.add(failure);
}).listen(basename(settings.socket), () => writeSync(1, '\n'));
