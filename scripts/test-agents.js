// Runs the tests of real agents and official clients. Those programs call home, so they are installed without their
// scripts, and the tests run with a clean environment in a network namespace that has nothing but loopback.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { exclusively, orExit, root, say } from './checkout.js';
import { setUpCheckout, spawnJest } from './jest.js';

const PINS = join(root, 'test/agents/programs');
const KEPT = ['PATH', 'TMPDIR', 'TERM', 'BELAY_CHROMIUM'];

/** Outside the checkout, since they take over a gigabyte. */
function installPrograms() {
  const pins = createHash('sha256').update(readFileSync(join(PINS, 'package-lock.json')));
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
  const folder = join(cache, `belay-agents-${pins.digest('hex').slice(0, 8)}`);
  if (existsSync(join(folder, 'bin/opencode'))) return folder;
  say(`Installing the agents into ${folder}`);
  cpSync(PINS, folder, { recursive: true });
  execFileSync('npm', ['ci', '--ignore-scripts', '--loglevel=error'], { cwd: folder, stdio: 'inherit' });
  mkdirSync(join(folder, 'bin'), { recursive: true });
  // Its package leaves this link to a script.
  symlinkSync(`../node_modules/opencode-linux-${process.arch}/bin/opencode`, join(folder, 'bin/opencode'));
  return folder;
}

const own = await setUpCheckout();
const programs = await orExit(() => exclusively('agents', installPrograms));
const dropped = Object.keys(process.env).filter((name) => !KEPT.includes(name));
for (const name of dropped) delete process.env[name];
const PATH = [join(programs, 'bin'), join(programs, 'node_modules/.bin'), process.env.PATH].join(':');
await spawnJest(['agents'], process.argv.slice(2), { ...own, PATH, BELAY_TEST_AGENTS: programs }, [
  'bwrap',
  '--unshare-net',
  '--die-with-parent',
  '--dev-bind',
  '/',
  '/',
]);
