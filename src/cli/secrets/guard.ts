// Every command that starts or continues work comes through here first, so that no run gets another shell's secrets.
// A run is pinned to the values of the shell that starts or retries it. With BELAY_URL, the service's own are used.
import { BelayError } from '../../client/error.js';
import { RequestError } from '../../core/api/request-error.js';
import type { StartRequest } from '../../core/api/requests.js';
import { refuseFullDisk } from '../../service/home/disk.js';
import { type Pins, UNSET } from '../../service/home/secrets.js';
import type { Context } from '../context.js';
import { note } from '../output.js';
import { findRun, secretsOfRequest, secretsOfRun } from './needs.js';
import { ShellSecrets } from './shell.js';

/** `renew` goes on with this shell's values in place of the run's. `stop` is never refused. */
export type Intent = 'retry' | 'continue' | 'renew' | 'stop';

export async function guardStart<T>(
  context: Context,
  request: StartRequest,
  start: () => Promise<T>,
): Promise<T> {
  const names = context.place.env.BELAY_URL ? [] : await secretsOfRequest(context, request);
  return guardNew(context, request.id, names, start);
}

/** A fork is a new run, and so gets this shell's values. */
export async function guardFork<T>(
  context: Context,
  parent: string,
  id: string,
  fork: () => Promise<T>,
): Promise<T> {
  if (context.place.env.BELAY_URL) return fork();
  const client = await context.client();
  const { all } = await secretsOfRun(client, await client.get(parent));
  return guardNew(context, id, all, fork);
}

async function guardNew<T>(
  context: Context,
  id: string | undefined,
  names: string[],
  start: () => Promise<T>,
): Promise<T> {
  const shell = await shellFor(context, names);
  if (shell && id !== undefined && (await findRun(await context.client(), id)))
    return guardRun(context, id, 'continue', start);
  if (names.length > 0) (shell ?? new ShellSecrets(context, await context.client())).warnOfUnset(names);
  if (!shell || id === undefined) return start();
  return pinned(shell, id, new Map(names.map((name) => [name, shell.own(name)])), start);
}

/** `reloaded` is the flow that a retry takes in place of the run's. */
export async function guardRun<T>(
  context: Context,
  id: string,
  intent: Intent,
  act: () => Promise<T>,
  reloaded?: StartRequest,
): Promise<T> {
  if (context.place.env.BELAY_URL) return act();
  const client = await context.client();
  const run = await findRun(client, id);
  // The service refuses these itself.
  if (!run || (run.endedAt !== null) !== (intent === 'retry')) return act();
  const { all, ahead, undoing } = await secretsOfRun(client, run);
  const added = reloaded ? await secretsOfRequest(context, reloaded) : [];
  const names = intent === 'retry' ? [...new Set([...all, ...added])] : intent === 'stop' ? undoing : ahead;
  const shell = await shellFor(context, names);
  if (!shell) return act();

  const pins = shell.marks.pinsOf(id);
  const wanted = new Map<string, string>();
  for (const name of names) {
    const [own, standing] = [shell.own(name), pins.get(name) ?? shell.served(name)];
    const isOther = own !== UNSET && own !== standing && intent !== 'stop';
    if (isOther && intent === 'continue' && standing !== UNSET) {
      throw new RequestError(
        'conflict',
        `Run ${id} has another ${name} than this shell. To go on with the run's, repeat the command without ` +
          `that variable (env -u ${name} belay …). To give it this shell's, use \`belay approve --new-secrets\`.`,
      );
    }
    wanted.set(name, isOther ? own : standing);
  }
  if (intent !== 'stop') return pinned(shell, id, wanted, act);
  await shell.provide(wanted, { run: id }).catch((error: unknown) => {
    if (!(error instanceof RequestError)) throw error;
    note(
      `An undo that needs ${names.join(', ')} may fail: the service has another shell's values.`,
      'yellow',
    );
  });
  return act();
}

/** A schedule's runs get the values of the service that is up when it fires. */
export async function guardSchedule(context: Context, id: string, request?: StartRequest): Promise<void> {
  if (context.place.env.BELAY_URL) return;
  const run = request ?? (await (await context.client()).schedules.get(id)).run;
  const names = await secretsOfRequest(context, run);
  const shell = await shellFor(context, names);
  // One that exists may go on with the service's value, where this shell has none.
  const wanted = names.filter((name) => request !== undefined || shell?.own(name) !== UNSET);
  await shell?.provide(new Map(wanted.map((name) => [name, shell.own(name)])), { schedule: id });
}

async function shellFor(context: Context, names: string[]): Promise<ShellSecrets | undefined> {
  if (names.length === 0) return undefined;
  const shell = new ShellSecrets(context, await context.client());
  return (await shell.isBackground(names)) ? shell : undefined;
}

/** The pins come first: from then on the worker refuses any other value, whoever replaces the service. */
async function pinned<T>(shell: ShellSecrets, run: string, wanted: Pins, act: () => Promise<T>): Promise<T> {
  refuseFullDisk(shell.home);
  const before = shell.marks.pinsOf(run);
  shell.marks.pin(run, new Map([...before, ...wanted]));
  try {
    await shell.provide(wanted, { run });
    return await act();
  } catch (error) {
    // A request that got no answer may have arrived.
    const refused = error instanceof BelayError ? error.status >= 400 && error.status < 500 : true;
    if (refused) shell.marks.pin(run, before);
    throw error;
  }
}
