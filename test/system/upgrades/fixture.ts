import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';

export const RELEASE_0_1_0 = '9693d803ae79e0e9f702ecde1d5fd6f30b99530d';

const FIXTURES = fileURLToPath(new URL('../../fixtures/', import.meta.url));

const pack = (value) => gzipSync(JSON.stringify(value), { level: 9 });
const readJson = (name, file) => JSON.parse(readFileSync(join(FIXTURES, name, file), 'utf8'));
const unpack = (path) => JSON.parse(gunzipSync(readFileSync(path)).toString());

export const hasFixture = (name) => existsSync(join(FIXTURES, name));

/**
 * `home` maps each file's path to its bytes as latin1, and `histories` a workflow's id to Temporal's JSON
 * of its executions. `readable` maps the names of more files to their JSON.
 */
export function saveFixture(name, { home, histories, readable }) {
  const folder = join(FIXTURES, name);
  mkdirSync(folder);
  for (const [file, value] of Object.entries(readable))
    writeFileSync(join(folder, file), `${JSON.stringify(value, null, 1)}\n`);
  writeFileSync(join(folder, 'home.json.gz'), pack(home));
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

function fixturesWith(manifest) {
  const names = readdirSync(FIXTURES).filter((name) => existsSync(join(FIXTURES, name, manifest)));
  return names.map((name) => ({
    name,
    ...readJson(name, manifest),
    histories: unpack(join(FIXTURES, name, 'histories.json.gz')),
    restoreHome(home) {
      for (const [path, bytes] of Object.entries(unpack(join(FIXTURES, name, 'home.json.gz')))) {
        mkdirSync(dirname(join(home, path)), { recursive: true });
        writeFileSync(join(home, path), bytes, 'latin1');
      }
    },
  }));
}
