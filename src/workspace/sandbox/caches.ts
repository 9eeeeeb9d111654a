// Toolchains write to caches, and the user's own are read-only in the sandbox. So a command gets a lasting folder of
// Belay's, which nothing outside the sandbox reads, and the user's downloads are lent to it where the tool allows.
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { entryAt, targetAt, within } from './paths.js';

/** Where every command sees its cache. */
export const CACHE = '/var/tmp/belay-cache';

const FOLDERS = {
  XDG_CACHE_HOME: 'xdg',
  NPM_CONFIG_CACHE: 'npm',
  YARN_GLOBAL_FOLDER: 'yarn',
  PIP_CACHE_DIR: 'pip',
  UV_CACHE_DIR: 'uv',
  CARGO_HOME: 'cargo',
  GOCACHE: 'go-build',
  GOMODCACHE: 'go-mod',
  GRADLE_USER_HOME: 'gradle',
  CCACHE_DIR: 'ccache',
};

/** These work read-only, and a person's command may rest on what they hold. So it keeps the user's, unless that is lent. */
const READ_BY_FLOWS = {
  XDG_CACHE_HOME: '.cache',
  YARN_GLOBAL_FOLDER: '.yarn/berry',
  PIP_CACHE_DIR: '.cache/pip',
  CARGO_HOME: '.cargo',
  NPM_CONFIG_CACHE: '.npm',
};

/** The files in which a project chooses its own cache. A variable would override them. */
const CHOSEN_IN: Record<string, [files: string[], setting: RegExp]> = {
  UV_CACHE_DIR: [['uv.toml', 'pyproject.toml'], /^\s*(tool\.)?(uv\.)?cache-dir\s*=/m],
  NPM_CONFIG_CACHE: [['.npmrc'], /^\s*cache\s*=/m],
  YARN_GLOBAL_FOLDER: [['.yarnrc.yml'], /^globalFolder\s*:/m],
};
/** pnpm also records the store in `node_modules`, and would remove that to use another. */
const PNPM_FILES = ['.npmrc', 'pnpm-workspace.yaml', 'node_modules/.modules.yaml'];
const PNPM_STORE = new RegExp(String.raw`^\s*(store-dir\s*=|"?storeDir"?:(?! "?${CACHE}))`, 'm');
const MOST_SETTINGS_BYTES = 8 * 1024 * 1024;

/** Programs and models that the user has installed below the XDG cache. They stay where they are. */
const INSTALLED = {
  PLAYWRIGHT_BROWSERS_PATH: 'ms-playwright',
  CYPRESS_CACHE_FOLDER: 'Cypress',
  COREPACK_HOME: 'node/corepack',
  HF_HOME: 'huggingface',
  TORCH_HOME: 'torch',
  POETRY_VIRTUALENVS_PATH: 'pypoetry/virtualenvs',
};

/**
 * Cargo, npm and Maven before 3.9 read from one cache only, so the user's archives are linked into it. This runs in the sandbox, where
 * nothing that an earlier command has left in the cache can lead it astray.
 */
const LEND_CARGO =
  'for new in "$BELAY_CARGO"/{config*,bin,registry/cache/*,git/db}; do [ "$new" -nt "$CARGO_HOME/lent" ] || continue; ' +
  'mkdir -p "$CARGO_HOME"/{registry,git}; cp -Rsn "$BELAY_CARGO"/{config*,bin,env} "$CARGO_HOME"; ' +
  'cp -Rsn "$BELAY_CARGO/registry/cache" "$CARGO_HOME/registry"; ' +
  'cp -Ru "$BELAY_CARGO/registry/index" "$CARGO_HOME/registry"; cp -Ru "$BELAY_CARGO/git/db" "$CARGO_HOME/git"; ' +
  'touch "$CARGO_HOME/lent"; break; done; ';
const LEND_NPM =
  'mkdir -p "$NPM_CONFIG_CACHE/_cacache"; cp -Rsn "$BELAY_NPM/_cacache/content-v2" "$NPM_CONFIG_CACHE/_cacache"; ';
const LEND_MAVEN =
  `mkdir -p ${CACHE}/maven; (cd "$BELAY_MAVEN" && find . -type f \\( ! -name '*.jar' -o -path '*-SNAPSHOT/*' \\) ` +
  `-exec cp -n --parents -t ${CACHE}/maven {} +); cp -Rsn "$BELAY_MAVEN"/* ${CACHE}/maven; `;
/** Gradle cannot start with a read-only home, and its wrapper writes a lock beside each distribution. */
const LEND_GRADLE =
  'for lent in "$BELAY_GRADLE"/{gradle.properties,init.*,wrapper/dists/*/*/*,jdks/*}; do ' +
  'link=$GRADLE_USER_HOME${lent#"$BELAY_GRADLE"}; [[ -e $lent && ! -e $link && $lent != *.lck && $lent != *.lock ]] && ' +
  'mkdir -p "${link%/*}" && ln -sfn "$lent" "$link"; done; ';

interface CacheUse {
  env: Record<string, string>;
  workspace: string;
  cwd: string;
  /** The command's text. */
  line: string;
  network: boolean;
  /** A person wrote the command. */
  byPerson?: boolean;
}

/** The variables that lead toolchains to the cache, and the shell code that readies it. */
export function cacheSettings({ env, workspace, cwd, line, network, byPerson }: CacheUse): {
  variables: Record<string, string | undefined>;
  prelude: string;
} {
  const users = (given: string | undefined, usual: string): string | undefined => {
    const path = given ?? (env.HOME && join(env.HOME, usual));
    return path && entryAt(path) && !within(workspace, path) ? path : undefined;
  };
  const has = (file: string): boolean => entryAt(join(workspace, file)) !== undefined;
  const chooses = (files: string[], setting: RegExp): boolean =>
    [...new Set([workspace, cwd])].some((dir) => files.some((file) => holds(join(dir, file), setting)));
  const variables: Record<string, string | undefined> = {};
  for (const [name, folder] of Object.entries(FOLDERS)) {
    // One that the user keeps in the workspace is writable as it is.
    if (!env[name] || !within(workspace, resolve(workspace, env[name])))
      variables[name] = join(CACHE, folder);
  }
  const xdg = users(env.XDG_CACHE_HOME, '.cache');
  for (const [name, folder] of Object.entries(INSTALLED))
    if (xdg && !env[name] && entryAt(join(xdg, folder))) variables[name] = join(xdg, folder);

  const goPath = env.GOPATH?.split(':')[0];
  const go = users(env.GOMODCACHE ?? (goPath && join(goPath, 'pkg/mod')), 'go/pkg/mod');
  const maven = users(undefined, '.m2/repository');
  const cargo = has('Cargo.toml') || /\bcargo\b/.test(line) ? users(env.CARGO_HOME, '.cargo') : undefined;
  const installs = !network && /\bnpm\s+(ci|i|install|add)\b/.test(line);
  const npm = installs ? users(env.NPM_CONFIG_CACHE, '.npm') : undefined;
  const lentMaven = (byPerson || !network) && /\bmvnw?\b/.test(line) ? maven : undefined;
  const gradle = byPerson && variables.GRADLE_USER_HOME ? users(env.GRADLE_USER_HOME, '.gradle') : undefined;
  // npm warns of a setting that it does not know.
  let pnpm = has('pnpm-lock.yaml') || /\bpnpm\b/.test(line) ? join(CACHE, 'pnpm') : undefined;
  let ownMaven = true;
  if (byPerson) {
    // npm cannot download without writing to its cache.
    const replaced = [cargo && 'CARGO_HOME', (npm ?? network) && 'NPM_CONFIG_CACHE'];
    for (const [name, usual] of Object.entries(READ_BY_FLOWS))
      if (users(env[name], usual) && !replaced.includes(name)) delete variables[name];
    for (const [name, choice] of Object.entries(CHOSEN_IN)) if (chooses(...choice)) delete variables[name];
    if (go) delete variables.GOMODCACHE;
    const pnpmHome = env.PNPM_HOME ?? (env.XDG_DATA_HOME && join(env.XDG_DATA_HOME, 'pnpm'));
    const store =
      env.NPM_CONFIG_STORE_DIR ?? users(pnpmHome && join(pnpmHome, 'store'), '.local/share/pnpm/store');
    if (pnpm && (store || chooses(PNPM_FILES, PNPM_STORE))) pnpm = undefined;
    const settings = users(undefined, '.m2/settings.xml');
    ownMaven = maven === lentMaven && !(settings && holds(settings, /<localRepository>(?!\/path\/to\/)/));
  }
  const tail = maven && !/\s/.test(maven) ? ` -Dmaven.repo.local.tail=${maven}` : '';
  return {
    variables: {
      ...variables,
      npm_config_store_dir: pnpm,
      pnpm_config_store_dir: pnpm,
      UV_LINK_MODE: env.UV_LINK_MODE ?? 'copy',
      // With the network it stays as it is, since `go env -w` may have named a proxy.
      GOPROXY:
        go && !network
          ? `${pathToFileURL(join(go, 'cache/download')).href},${env.GOPROXY ?? 'off'}`
          : undefined,
      GRADLE_RO_DEP_CACHE: users(
        env.GRADLE_USER_HOME && join(env.GRADLE_USER_HOME, 'caches'),
        '.gradle/caches',
      ),
      MAVEN_OPTS: ownMaven ? `-Dmaven.repo.local=${CACHE}/maven${tail}` : undefined,
      BELAY_GRADLE: gradle,
      BELAY_CARGO: cargo,
      BELAY_NPM: npm,
      BELAY_MAVEN: lentMaven,
    },
    prelude: [cargo && LEND_CARGO, npm && LEND_NPM, lentMaven && LEND_MAVEN, gradle && LEND_GRADLE]
      .map((code) => (code ? `{ ${code}} 2>/dev/null; ` : ''))
      .join(''),
  };
}

function holds(file: string, setting: RegExp): boolean {
  const found = targetAt(file);
  if (!found?.isFile() || found.size > MOST_SETTINGS_BYTES) return false;
  try {
    return setting.test(readFileSync(file, 'utf8'));
  } catch {
    // What Belay cannot read, the command cannot either.
    return false;
  }
}
