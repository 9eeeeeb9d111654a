import { CallFailure } from '../../core/run/call.js';
import { ownSecretKind } from '../../platform/own-secrets.js';

/** What tells programs where they are and where their toolchain is. Nothing else is inherited. */
const INHERITED = new RegExp(
  '^(HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|TZ|TMPDIR|CI|NO_COLOR|VIRTUAL_ENV|SDKROOT|CC|CXX|(C|CXX|CPP|LD)FLAGS' +
    '|\\w*PATH|\\w+_(HOME|ROOT|DIR|PREFIX)|(LC|XDG|NODE|NVM|NPM_CONFIG|CARGO|RUSTUP|CONDA|PIP|UV|JAVA|SSL_CERT)_\\w+' +
    '|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|PYTHON\\w+|GO(ROOT|BIN|FLAGS|PROXY|CACHE|MODCACHE|PRIVATE)|\\w+_CA_BUNDLE' +
    '|(HTTPS?|NO|ALL)_PROXY|(https?|no|all)_proxy)$',
);
const WITHHELD =
  /^(BELAY_|TEMPORAL_|CDPATH$|NODE_TEST_|NODE_CHANNEL_)|KEY|TOKEN|SECRET|PASSW|CREDENTIAL|_AUTH(_|$)/i;
const URL_WITH_PASSWORD = /:\/\/[^/\s]*@/;

/** For a model's commands. Nobody is there to close an editor, leave a pager or answer a prompt. */
export const UNATTENDED = {
  GIT_EDITOR: 'true',
  GIT_SEQUENCE_EDITOR: 'true',
  EDITOR: 'true',
  VISUAL: 'true',
  GIT_PAGER: 'cat',
  PAGER: 'cat',
  GIT_TERMINAL_PROMPT: '0',
  GIT_ASKPASS: 'false',
  GCM_INTERACTIVE: 'never',
  SSH_ASKPASS_REQUIRE: 'never',
  NPM_CONFIG_YES: 'true',
  COREPACK_ENABLE_DOWNLOAD_PROMPT: '0',
  PIP_NO_INPUT: '1',
  DEBIAN_FRONTEND: 'noninteractive',
};

/** The worker's environment, and the names in it that the config gives for Belay's own keys and tokens. */
export interface Surroundings {
  env: NodeJS.ProcessEnv;
  ownSecrets: ReadonlySet<string>;
  /** Why a run must not be given this worker's value of a secret, if it must not. */
  objection?: (run: string, name: string) => string | undefined;
}

/** What a command inherits, plus the secrets that its step names. */
export function commandEnvironment(
  { env, ownSecrets, objection }: Surroundings,
  secrets: readonly string[],
  run = '',
): Record<string, string> {
  const inherited = Object.entries(env).flatMap(([name, value = '']) =>
    INHERITED.test(name) &&
    !WITHHELD.test(name) &&
    !ownSecretKind(name, ownSecrets) &&
    !URL_WITH_PASSWORD.test(value)
      ? [[name, value] as const]
      : [],
  );
  const named = secrets.map((name) => {
    if (ownSecretKind(name, ownSecrets) === 'store') {
      const advice = 'If the command needs a database, give it an account and a variable of its own.';
      throw new CallFailure(
        'denied',
        `No command is given ${name}, which opens every run's records. ${advice}`,
      );
    }
    const value = env[name];
    if (typeof value === 'string' && value !== '') {
      const why = objection?.(run, name);
      if (why) throw new CallFailure('denied', why);
      return [name, value] as const;
    }
    const advice =
      'Set it where the service or worker starts. With a background service, set it in your shell and retry.';
    throw new CallFailure(
      'command_failed',
      `The secret ${name} is not set in the worker's environment. ${advice}`,
    );
  });
  return Object.fromEntries([...inherited, ...named]);
}
