// After a crash, the service is often started again from a shell that lacks a run's secrets. To fail then would leave a
// deploy half done, with undos that cannot run either. So a secret that a run has once been given is waited for.
import { recordText } from '../../platform/store/records.js';
import { digest } from '../../platform/store/store.js';
import type { CallContext } from './context.js';

/** Temporal offers the call again, and meanwhile the run shows the message as a notice. */
export class SecretLost extends Error {}

export async function insistOnSecrets(
  { call, deps }: CallContext,
  names: readonly string[] = [],
): Promise<void> {
  const bucket = deps.store.run(call.run.id);
  for (const name of names) {
    const key = `secrets/${digest(name)}`;
    const wasGiven = (await bucket.read(key)) !== undefined;
    if (deps.surroundings.env[name]) {
      if (!wasGiven) await bucket.write(key, recordText({}));
    } else if (wasGiven) {
      throw new SecretLost(
        `This worker lacks the secret ${name}, which the run has used. Start the service again where it is set. ` +
          'For a background service, that is `belay stop`, and then `belay follow` in a shell that has it.',
      );
    }
  }
}
