// What the examples with a trigger share: a mock of the systems around them, and a folder to work in.
import { once } from 'node:events';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import process from 'node:process';
import { buffer } from 'node:stream/consumers';

/** The address that the examples' files give for their mock. */
const WRITTEN_ADDRESS = '127.0.0.1:9000';

/** The folder that the command line names, which must be new or empty. */
export function emptyFolder() {
  const dir = process.argv[2];
  if (dir && !(existsSync(dir) && readdirSync(dir).length > 0)) return dir;
  process.stderr.write('Name a new or empty folder: node setup.mjs FOLDER\n');
  process.exit(2);
}

/** Listens on a free loopback port, and returns its address. `answer(request, body)` gives `[status, body, headers]`. */
export async function serveMock(answer) {
  const server = createServer(async (request, response) => {
    const [status, body, headers] = await answer(request, await buffer(request));
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${server.address().port}`;
}

/** Copies an example's flows and then its config, with the address that the mock really has. */
export function copyExample(from, to, address, moreConfig = '') {
  cpSync(join(import.meta.dirname, 'deliver.mjs'), join(to, 'deliver.mjs'));
  cpSync(join(from, 'flows'), join(to, 'flows'), { recursive: true });
  const textOf = (name) => readFileSync(join(from, name), 'utf8').replaceAll(WRITTEN_ADDRESS, address);
  for (const name of readdirSync(join(to, 'flows')))
    writeFileSync(join(to, 'flows', name), textOf(`flows/${name}`));
  writeFileSync(join(to, 'belay.yaml'), textOf('belay.yaml') + moreConfig);
}
