import { tokenVariables } from '../../api/access/tokens.js';
import { triggerVariables } from '../../api/triggers/schema.js';
import { secretVariables } from '../../models/providers.js';
import { webhookVariables } from '../../worker/webhooks/schema.js';
import type { Config } from './config.js';

/** The variables that the config names for Belay's own keys. `ownSecretKind` knows the others. */
export function ownSecretsOf({ providers, tokens, webhooks, triggers }: Config): Set<string> {
  return new Set([
    ...Object.values(providers).flatMap(secretVariables),
    ...tokenVariables(tokens),
    ...webhookVariables(webhooks),
    ...triggerVariables(triggers),
  ]);
}
