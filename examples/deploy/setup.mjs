// Makes a folder with the example's flows, and plays CI, three hosts and a pager until stopped.
// Each line of the folder's mocks.log is something that one of them was asked to do.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { copyExample, emptyFolder, serveMock } from '../mock-site.mjs';

const BAD = { host: 'b', sha: 'badc0de' };
const dir = emptyFolder();
const note = (line) => appendFileSync(join(dir, 'mocks.log'), `${line}\n`);
const versions = { a: '0000000', b: '0000000', c: '0000000' };
const polls = new Map();
let busy = true;

/** Work on the bad host is slow, which leaves time to kill the service. */
async function install(verb, host, sha) {
  const before = versions[host];
  versions[host] = sha;
  note(`${host}: ${verb} ${sha}`);
  if (host === BAD.host && [before, sha].includes(BAD.sha)) await setTimeout(2000);
  return [200, before];
}

const routes = {
  ci(sha) {
    polls.set(sha, (polls.get(sha) ?? 0) + 1);
    if (polls.get(sha) === 1) note(`ci: first asked about ${sha}`);
    if (polls.get(sha) === 3) note(`ci: ${sha} is green`);
    return [200, polls.get(sha) < 3 ? 'pending' : 'green'];
  },
  deploy(host, sha) {
    if (!busy) return install('deployed', host, sha);
    busy = false;
    note(`${host}: busy`);
    return [503];
  },
  'roll-back': (host, sha) => install('rolled back to', host, sha),
  health: (host) => (host === BAD.host && versions[host] === BAD.sha ? [500] : [200, versions[host]]),
  page(_, message) {
    note(`pager: ${message}`);
    return [204];
  },
};

const address = await serveMock(({ url }, body) => {
  const [, route, name] = url.split('/');
  return Object.hasOwn(routes, route) ? routes[route](name, String(body)) : [404];
});
copyExample(import.meta.dirname, dir, address);
