import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readlinkSync,
  realpathSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { copyBuild, loadBuilt } from '../../scripts/copy-build.js';
import { CALLED_FLOWS } from './flow-scenarios.js';

/** A scratch folder with a home, a workspace and its own copy of the build, which a rebuild cannot disturb. */
export async function makeSite(givenDist) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'belay-chaos-')));
  const names = ['app', 'home', 'workspace', 'repositories', 'logs'];
  const [app, home, workspace, repositories, logs] = names.map((name) => join(root, name));
  for (const folder of [
    home,
    logs,
    repositories,
    ...['ledgers', 'locks', 'flows'].map((name) => join(workspace, name)),
  ]) {
    mkdirSync(folder, { recursive: true });
  }
  await copyBuild(app, givenDist);
  cpSync(join(import.meta.dirname, 'ledger.sh'), join(workspace, 'ledger.sh'));
  cpSync(join(import.meta.dirname, '../worker/outside/small-agent.mjs'), join(workspace, 'agent.mjs'));
  for (const [name, flow] of Object.entries(CALLED_FLOWS))
    writeFileSync(join(workspace, 'flows', `${name}.json`), JSON.stringify(flow));
  // Inside the copy, whose package is what the module's import of `belay` then finds.
  const toolModule = join(app, 'ledger-tools.js');
  cpSync(join(import.meta.dirname, 'ledger-tools.js'), toolModule);

  const built = (path) => join(app, 'dist', path);
  return {
    root,
    home,
    workspace,
    repositories,
    logs,
    toolModule,
    built,
    load: loadBuilt,
    /** The processes that work in this site. Supervisors and commands leave their parent, but not the folder. */
    processes: () =>
      readdirSync('/proc')
        .filter((name) => /^\d+$/.test(name))
        .map((name) => ({ pid: Number(name), cwd: linkText(`/proc/${name}/cwd`) }))
        .filter(({ cwd }) => cwd?.startsWith(`${root}/`))
        .map((found) => ({ ...found, program: linkText(`/proc/${found.pid}/exe`) })),
  };
}

export function killNow(pid) {
  try {
    return process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (error.code === 'ESRCH') return false;
    throw error;
  }
}

function linkText(path) {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}
