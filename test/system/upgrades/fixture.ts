import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';
import { HOME_MARK, takeSite } from './site.js';
import { writeTree } from './tree.js';

export const RELEASE_0_1_0 = '9693d803ae79e0e9f702ecde1d5fd6f30b99530d';

const FIXTURES = fileURLToPath(new URL('../../fixtures/', import.meta.url));

const pack = (value) => gzipSync(JSON.stringify(value), { level: 9 });
const readJson = (name, file) => JSON.parse(readFileSync(join(FIXTURES, name, file), 'utf8'));
const unpack = (path) => JSON.parse(gunzipSync(readFileSync(path)).toString());
const restore = (name, file, folder, home) =>
  writeTree(folder, unpack(join(FIXTURES, name, file)), (text) => text.replaceAll(HOME_MARK, home));

export const hasFixture = (name) => existsSync(join(FIXTURES, name));

/**
 * `home` and `site` are trees, and `histories` maps a workflow's id to Temporal's JSON of its executions.
 * `readable` maps the names of more files to their JSON.
 */
export function saveFixture(name, { home, site, histories, readable }) {
  const folder = join(FIXTURES, name);
  mkdirSync(folder);
  for (const [file, value] of Object.entries(readable))
    writeFileSync(join(folder, file), `${JSON.stringify(value, null, 1)}\n`);
  writeFileSync(join(folder, 'home.json.gz'), pack(home));
  writeFileSync(join(folder, 'site.json.gz'), pack(site));
  writeFileSync(join(folder, 'histories.json.gz'), pack(histories));
}

/** The fixtures whose runs had all ended or parked. */
export function savedFixtures() {
  return fixturesWith('runs.json').map((fixture) => ({
    ...fixture,
    openapi: readJson(fixture.name, 'openapi.json'),
    contract: readJson(fixture.name, 'contract.json'),
  }));
}

/** The fixtures of a service that was killed at work. */
export const inFlightFixtures = () => fixturesWith('in-flight.json');

/** Oldest first. */
function fixturesWith(manifest) {
  const names = readdirSync(FIXTURES).filter((name) => existsSync(join(FIXTURES, name, manifest)));
  const fixtures = names.map((name) => ({
    name,
    stateVersion: 1,
    recordedAt: '',
    ...readJson(name, manifest),
    histories: unpack(join(FIXTURES, name, 'histories.json.gz')),
    restoreHome: (home) => restore(name, 'home.json.gz', home, home),
    /** Puts the runs' folders back, for a service on that home. Gives the function that removes them. */
    async restoreSite(home) {
      const { site, workspace } = readJson(name, manifest);
      if (!site) return void mkdirSync(workspace, { recursive: true });
      const free = await takeSite(site);
      restore(name, 'site.json.gz', site, home);
      return free;
    },
  }));
  return fixtures.sort((a, b) => a.recordedAt.localeCompare(b.recordedAt));
}
