import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';

/** A registry on loopback with one package, `rope`. Its download stops halfway until `finish()`. */
export async function startRegistry(folder) {
  const manifest = { name: 'rope', version: '1.0.0' };
  mkdirSync(join(folder, 'package'), { recursive: true });
  writeFileSync(join(folder, 'package/package.json'), JSON.stringify(manifest));
  const tarball = execFileSync('tar', ['-czf', '-', 'package'], { cwd: folder });
  const downloads = [];
  const server = createServer(({ url, headers }, response) => {
    if (url === '/rope.tgz') return downloads.push(response) && response.write(tarball.subarray(0, 50));
    const versions = { '1.0.0': { ...manifest, dist: { tarball: `http://${headers.host}/rope.tgz` } } };
    response.end(JSON.stringify({ name: 'rope', 'dist-tags': { latest: '1.0.0' }, versions }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    host: `registry.localhost:${server.address().port}`,
    downloads,
    finish: () => downloads.forEach((response) => response.end(tarball.subarray(50))),
    close: () => server.close().closeAllConnections(),
  };
}
