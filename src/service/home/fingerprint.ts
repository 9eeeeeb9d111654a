import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { ownSecretKind } from '../../platform/own-secrets.js';

/** Besides Belay's own secrets: what decides who may call the service, where its runs are and how it calls models. */
const WATCHED =
  /_API_KEY$|^TEMPORAL_|^BELAY_(SANDBOX|WORK_DIR|ALLOWED_HOSTS|PUBLIC_URL|RATE_LIMIT|MAX_COMMANDS|MODEL_BACKOFF|MODEL_IDLE|GATEWAY_IDLE|HOST_SILENCE|QUEUE)$|^(HTTPS?|NO)_PROXY$|^(https?|no)_proxy$/;

interface StartupInputs {
  /** The config file, if there is one. */
  file: string | null;
  /** The folder that stands in for a config file, as the only workspace. */
  cwd: string;
  env: NodeJS.ProcessEnv;
  keyNames: string[];
  /** The config's tool modules. */
  modules: string[];
}

/** A hash of what a service reads only once: its build, its config, its tool modules and its keys. */
export function fingerprint({ file, cwd, env, keyNames, modules }: StartupInputs): string {
  const configured = new Set(keyNames);
  const settings = Object.keys(env)
    .filter((name) => env[name] && (WATCHED.test(name) || ownSecretKind(name, configured)))
    .sort()
    .map((name) => [name, env[name]]);
  const sources = modules.map(
    (path) => existsSync(path) && statSync(path).isFile() && readFileSync(path, 'utf8'),
  );
  const parts = [buildId(), realpathSync(file ?? cwd), file && readFileSync(file, 'utf8'), settings, sources];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

/** The package's version and a hash of the sources that it was built from, such as `0.2.0+5f2c…`. */
export function buildVersion(): string {
  const manifest: unknown = JSON.parse(
    readFileSync(new URL('../../../../package.json', import.meta.url), 'utf8'),
  );
  const version =
    typeof manifest === 'object' && manifest !== null && 'version' in manifest && manifest.version;
  return `${String(version)}+${buildId()}`;
}

function buildId(): string {
  return readFileSync(new URL('../../../build-id', import.meta.url), 'utf8').trim();
}
