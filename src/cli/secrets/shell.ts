// Compares this shell's secrets with those of the home's service, and replaces a background service if nothing needs its own.
import type { BelayClient } from '../../client/client.js';
import { RequestError } from '../../core/api/request-error.js';
import { endProcess } from '../../platform/processes.js';
import { refuseFullDisk } from '../../service/home/disk.js';
import { liveService, resolveHome } from '../../service/home/home.js';
import { STOP_GRACE_MS } from '../../service/home/lock.js';
import { HomeSecrets, type Pins, UNSET } from '../../service/home/secrets.js';
import type { Context } from '../context.js';
import { note } from '../output.js';
import { allItems } from '../pages.js';
import { findRun, secretsOfRequest, secretsOfRun } from './needs.js';

/** How long after its pins a run may still be on its way, or missing from lists. */
const STARTING_MS = 30_000;

export class ShellSecrets {
  readonly home: string;
  readonly marks: HomeSecrets;

  constructor(
    private readonly context: Context,
    private readonly client: BelayClient,
  ) {
    this.home = resolveHome(context.place);
    this.marks = new HomeSecrets(this.home);
  }

  /** The mark of this shell's value. */
  own(name: string): string {
    return this.marks.markOf(this.context.place.env, name);
  }

  served(name: string): string {
    return this.marks.markIn(liveService(this.home)?.variables ?? '', name);
  }

  /** False for a service that someone started by hand, whose environment is their choice. A difference is only noted. */
  async isBackground(names: string[]): Promise<boolean> {
    // A service that has just gone is started again by any request.
    if (!liveService(this.home)) await this.client.service();
    const service = liveService(this.home);
    if (service?.background) return true;
    const other = names.filter((name) => this.own(name) !== UNSET && this.own(name) !== this.served(name));
    if (service?.variables && other.length > 0) {
      const advice = 'Steps get their secrets from `belay serve`: restart it to change one.';
      note(`This shell's ${other.join(', ')} will not be used. ${advice}`, 'yellow');
    }
    return false;
  }

  /** A step finds out only when it starts, which may be after an hour's build and an approval. */
  warnOfUnset(names: string[]): void {
    const service = liveService(this.home);
    if (!service?.variables) return;
    const unset = names.filter((name) => (service.background ? this.own(name) : this.served(name)) === UNSET);
    const where = service.background ? 'in this shell' : 'where `belay serve` runs';
    for (const name of unset)
      note(
        `${name} is not set ${where}, so a step that needs it will fail. Belay reads no .env file.`,
        'yellow',
      );
  }

  /** Sees to it that the background service has these values, or throws. `user` is the run or schedule that wants them. */
  async provide(wanted: Pins, user: { run: string } | { schedule: string }): Promise<void> {
    const wrong = (): string[] =>
      [...wanted].flatMap(([name, mark]) => (this.served(name) === mark ? [] : [name]));
    const names = wrong().join(', ');
    if (names === '') return;
    const lacking = [...wanted].flatMap(([name, mark]) => (this.own(name) === mark ? [] : [name]));
    if (lacking.length > 0) {
      throw new RequestError(
        'conflict',
        `The background service does not have the ${names} that this run was started with. ` +
          `Repeat the command in a shell that has the run's ${lacking.join(', ')}.`,
      );
    }
    const differs = `The background service was started from a shell where ${names} was not as it is here`;
    const service = liveService(this.home);
    const other = await this.otherUser(user);
    if (other) {
      const stop = this.context.hint('stop');
      throw new RequestError(
        'conflict',
        `${differs}, and ${other} still needs the service's value. Wait for that to end, or give this shell ` +
          `a service of its own by setting BELAY_HOME to another folder. \`${stop}\` ends the service regardless.`,
      );
    }
    refuseFullDisk(this.home);
    note(`${differs}, so it is being restarted.`, 'dim');
    if (service?.background) await endProcess(service, STOP_GRACE_MS);
    await this.client.service();
    if (wrong().length > 0) throw new RequestError('conflict', `${differs}. Repeat the command.`);
  }

  /** A live run or an active schedule that would lose a secret if the service had this shell's environment. */
  private async otherUser(user: { run: string } | { schedule: string }): Promise<string | undefined> {
    const { client, marks } = this;
    const loses = (name: string, pins?: Pins): boolean =>
      this.own(name) !== this.served(name) && (pins?.get(name) ?? this.served(name)) === this.served(name);
    const listed = await Promise.all(
      (['running', 'waiting'] as const).map((status) => allItems((page) => client.list({ ...page, status }))),
    );
    for (const id of new Set([...listed.flat().map((run) => run.id), ...marks.pinnedWithin(STARTING_MS)])) {
      if ('run' in user && id === user.run) continue;
      const [run, pins] = [await findRun(client, id), marks.pinsOf(id)];
      if (run?.endedAt) continue;
      const needs = run && (await secretsOfRun(client, run));
      const names = needs ? [...needs.ahead, ...needs.undoing] : [...pins.keys()];
      if (names.some((name) => loses(name, pins))) return `run ${id}`;
    }
    for (const { id, paused, run } of await allItems((page) => client.schedules.list(page))) {
      if (paused || ('schedule' in user && id === user.schedule)) continue;
      if ((await secretsOfRequest(this.context, run)).some((name) => loses(name))) return `schedule ${id}`;
    }
    return undefined;
  }
}
