import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { CACHE, cacheSettings } from '../../../src/workspace/sandbox/caches.js';

let root;
beforeEach(() => void (root = mkdtempSync(join(tmpdir(), 'belay-test-'))));
afterEach(() => rmSync(root, { recursive: true }));

function settings(files, { env = {}, ...use } = {}) {
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const workspace = join(root, 'w');
  const place = { workspace, cwd: workspace, env: { HOME: join(root, 'user'), ...env } };
  return cacheSettings({ ...place, line: './build.sh', network: false, byPerson: true, ...use });
}

test.each([
  ['npm_config_store_dir', 'user/.local/share/pnpm/store/v10', ''],
  ['npm_config_store_dir', 'w/.npmrc', 'store-dir=.store'],
  ['npm_config_store_dir', 'w/pnpm-workspace.yaml', 'storeDir: .store'],
  ['npm_config_store_dir', 'w/node_modules/.modules.yaml', '{\n  "storeDir": "/data/store/v10"\n}'],
  ['UV_CACHE_DIR', 'w/pyproject.toml', '[tool.uv]\r\ncache-dir = ".cache"\r\n'],
  ['NPM_CONFIG_CACHE', 'user/.npm/_npx', ''],
  ['NPM_CONFIG_CACHE', 'w/.npmrc', 'cache = .npm'],
  ['CARGO_HOME', 'user/.cargo/registry', ''],
  ['GOMODCACHE', 'user/go/pkg/mod/cache', ''],
  ['MAVEN_OPTS', 'user/.m2/repository/org', ''],
  ['MAVEN_OPTS', 'user/.m2/settings.xml', '<localRepository>/data/maven</localRepository>'],
])("%s is left alone for a person's command, and not for a model's, given %s", (name, file, text) => {
  expect(settings({ 'w/pnpm-lock.yaml': '' }).variables[name]).toContain(CACHE);
  expect(settings({ [file]: text }).variables[name]).toBeUndefined();
  expect(settings({}, { byPerson: false }).variables[name]).toContain(CACHE);
});

test("a person's command gets Belay's cache where it downloads, is lent the user's, or has used it before", () => {
  const files = {
    'user/.npm/_cacache': '',
    'user/.cargo/registry': '',
    'w/node_modules/.modules.yaml': `storeDir: ${CACHE}/pnpm/v10`,
  };
  expect(settings(files, { line: 'cargo fetch; pnpm install', network: true }).variables).toMatchObject({
    NPM_CONFIG_CACHE: `${CACHE}/npm`,
    CARGO_HOME: `${CACHE}/cargo`,
    npm_config_store_dir: `${CACHE}/pnpm`,
  });
});

test('a cache with a relative path stays in the workspace', () => {
  expect(settings({}, { env: { UV_CACHE_DIR: '.uv' } }).variables.UV_CACHE_DIR).toBeUndefined();
});

test("Gradle is lent the user's settings and distributions, without their locks", () => {
  const names = ['gradle.properties', 'init.d/a.gradle', 'wrapper/dists/g/h/g.zip.ok'];
  const all = [...names, 'wrapper/dists/g/h/g.zip.lck'].map((name) => [`user/.gradle/${name}`, '']);
  const { variables, prelude } = settings(Object.fromEntries(all));
  const env = { ...process.env, BELAY_GRADLE: variables.BELAY_GRADLE, GRADLE_USER_HOME: join(root, 'own') };
  const script = `${prelude}${prelude}cd "$GRADLE_USER_HOME"; find -L * -type f | sort`;
  expect(execFileSync('bash', ['-c', script], { env, encoding: 'utf8' }).trim().split('\n')).toEqual(names);
});
