// The rest of the config is read once. Its tokens are read again whenever the file changes, so that a revoked one stops at once.
import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { type Keyring, makeKeyring } from '../../api/access/keyring.js';
import type { Tokens } from '../../api/access/tokens.js';
import { errorMessage } from '../../core/text.js';
import { type Config, loadConfig } from './config.js';

interface LiveTokens extends Keyring {
  /** The named tokens, as of the last `refresh`. */
  named: () => Tokens;
}

/** Throws if the tokens are faulty at the start. Later faults are logged. */
export function followTokens(
  { file, dir, tokens }: Pick<Config, 'file' | 'dir' | 'tokens'>,
  { own, env, log }: { own: string; env: NodeJS.ProcessEnv; log: (line: string) => void },
): LiveTokens {
  let keyring = makeKeyring(own, tokens, env);
  let named = tokens;
  let lastGood = tokens;
  let seen: string | undefined;
  let reading = Promise.resolve();

  async function read(path: string): Promise<void> {
    try {
      const next = (await loadConfig({ cwd: dir, env, file: path })).tokens;
      keyring = makeKeyring(own, next, env);
      if (JSON.stringify(next) !== JSON.stringify(named)) {
        log(`The tokens in ${path} have changed, and count from now on.`);
        for (const { message, fix } of keyring.warnings) log(`${message} ${fix}`);
      }
      named = lastGood = next;
    } catch (error) {
      named = stillWritten(lastGood, await readFile(path, 'utf8').catch(() => ''));
      keyring = makeKeyring(own, named, env);
      const cause = errorMessage(error);
      log(`The config cannot be used (${cause}). Until it is mended, only tokens that are still in it work.`);
    }
  }

  return {
    warnings: keyring.warnings,
    named: () => named,
    identify: (token) => keyring.identify(token),
    callers: () => keyring.callers(),
    refresh() {
      if (file === null) return reading;
      const stamp = stampOf(file);
      if (stamp !== seen) reading = reading.then(() => read(file));
      seen = stamp;
      return reading;
    },
  };
}

function stampOf(file: string): string {
  try {
    const { ino, size, ctimeNs } = statSync(file, { bigint: true });
    return `${ino} ${size} ${ctimeNs}`;
  } catch {
    return 'absent';
  }
}

/** A typing error must neither lock everyone out, nor keep alive a token that the same edit took out. */
function stillWritten(tokens: Tokens, text: string): Tokens {
  const words = new Set(text.replace(/(?<!\S)(?:#|\/\/).*/g, '').match(/\w+/g));
  return Object.fromEntries(
    Object.entries(tokens).filter(([, { tokenEnv, sha256 }]) => words.has(tokenEnv ?? sha256 ?? '')),
  );
}
