import { createHash, timingSafeEqual } from 'node:crypto';
import { RequestError } from '../../core/api/request-error.js';
import { OWN_TOKEN_NAME, type Role, type Tokens } from './tokens.js';

const SHORTEST_TOKEN = 16;

/** Whoever sent a request, as its token tells. */
export interface Caller {
  name: string;
  roles: Role[];
  /** The most that its gateway calls may cost in a UTC day. */
  usdPerDay?: number;
}

export interface Keyring {
  identify(token: string): Caller | undefined;
  /** All whose tokens can be used. */
  callers(): Caller[];
  /** Takes in any change to the tokens. It never rejects. */
  refresh?: () => Promise<void>;
  /** About tokens that cannot be used. */
  warnings: { message: string; fix: string }[];
}

/** The service's own token, if it has one yet, and the config's named ones. */
export function makeKeyring(own: string | undefined, tokens: Tokens, env: NodeJS.ProcessEnv): Keyring {
  const keys: { caller: Caller; digest: Buffer }[] = [];
  const warnings: Keyring['warnings'] = [];
  const add = (caller: Caller, digest: Buffer): void => {
    const twin = keys.find((key) => key.digest.equals(digest))?.caller.name;
    if (twin !== undefined) {
      throw new RequestError(
        'invalid',
        `The tokens "${twin}" and "${caller.name}" are the same. Give each its own.`,
      );
    }
    keys.push({ caller, digest });
  };

  if (own !== undefined) add({ name: OWN_TOKEN_NAME, roles: ['admin'] }, digestOf(own));
  for (const [name, { tokenEnv = '', sha256, role, usdPerDay }] of Object.entries(tokens)) {
    const caller = { name, roles: [role].flat(), usdPerDay };
    const value = env[tokenEnv]?.trim() ?? '';
    if (sha256 !== undefined) add(caller, Buffer.from(sha256, 'hex'));
    else if (value.length >= SHORTEST_TOKEN) add(caller, digestOf(value));
    else {
      const fault = value ? `has fewer than ${SHORTEST_TOKEN} characters` : 'is not set';
      const fix = 'Set it where the service starts, for example to the output of `openssl rand -hex 24`.';
      warnings.push({ message: `The token "${name}" cannot be used: ${tokenEnv} ${fault}.`, fix });
    }
  }
  return {
    warnings,
    callers: () => keys.map(({ caller }) => caller),
    identify(token) {
      const given = digestOf(token);
      // Every key is compared, so that the time does not tell which one matched.
      return keys.filter(({ digest }) => timingSafeEqual(given, digest))[0]?.caller;
    },
  };
}

/** Digests have one length, so comparing them gives away neither the token nor its length. */
function digestOf(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
