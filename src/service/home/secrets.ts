// A background service has the environment of whichever shell started it. So that no run gets another shell's secret,
// commands and the worker compare values by their marks: hashes under a key that stays in the home. No value is kept.
import { createHmac, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isObject } from '../../core/json.js';
import { parseJson } from '../../core/plan/references.js';
import { writeAtomicSync } from '../../platform/atomic-file.js';
import { digest } from '../../platform/store/store.js';
import { readText } from './records.js';

const MARK_CHARS = 16;
/** The mark of a variable that is unset or empty. */
export const UNSET = '';

interface PinsFile {
  run: string;
  marks: Record<string, string>;
}

/** For each secret of a run, the mark of the value that the run must get. */
export type Pins = ReadonlyMap<string, string>;

export class HomeSecrets {
  private readonly folder: string;
  private key: Buffer | undefined;

  constructor(home: string) {
    this.folder = join(home, 'secret-marks');
  }

  markOf(env: NodeJS.ProcessEnv, name: string): string {
    const value = env[name];
    return typeof value === 'string' && value !== '' ? this.hash(`${name}=${value}`) : UNSET;
  }

  /** What a service announces of its environment. It gives away neither values nor names. */
  describe(env: NodeJS.ProcessEnv): string {
    return Object.keys(env)
      .flatMap((name) => (env[name] ? [`${this.hash(name)}:${this.markOf(env, name)}`] : []))
      .join(' ');
  }

  /** The mark of a variable in an environment that `describe` has described. */
  markIn(description: string, name: string): string {
    const prefix = `${this.hash(name)}:`;
    const entry = description.split(' ').find((each) => each.startsWith(prefix));
    return entry?.slice(prefix.length) ?? UNSET;
  }

  pinsOf(run: string): Pins {
    return new Map(Object.entries(this.read(this.fileOf(run))?.marks ?? {}));
  }

  pin(run: string, pins: Pins): void {
    if (pins.size === 0) return this.unpin(run);
    const text = JSON.stringify({ run, marks: Object.fromEntries(pins) });
    writeAtomicSync(this.fileOf(run), text, { flush: true });
  }

  unpin(run: string): void {
    rmSync(this.fileOf(run), { force: true });
  }

  /** The runs whose pins were written lately. A list of runs may not show them yet. */
  pinnedWithin(ms: number): string[] {
    return readdirSync(this.folder)
      .filter((name) => name.endsWith('.json'))
      .map((name) => join(this.folder, name))
      .filter((file) => Date.now() - (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0) < ms)
      .flatMap((file) => this.read(file)?.run ?? []);
  }

  /** Why a worker with this environment must not give the run this secret, if it must not. */
  objection(run: string, name: string, env: NodeJS.ProcessEnv): string | undefined {
    const pinned = this.pinsOf(run).get(name);
    if (pinned === undefined || pinned === this.markOf(env, name)) return undefined;
    return (
      `The background service has the ${name} of another shell than the one that started this run, ` +
      'so the command did not run. Retry the run from a shell that has the right value.'
    );
  }

  private read(file: string): PinsFile | undefined {
    const pins = parseJson(readText(file) ?? '');
    return isPinsFile(pins) ? pins : undefined;
  }

  private fileOf(run: string): string {
    return join(this.folder, `${digest(run)}.json`);
  }

  private hash(text: string): string {
    this.key ??= this.readKey();
    return createHmac('sha256', this.key).update(text).digest('hex').slice(0, MARK_CHARS);
  }

  private readKey(): Buffer {
    const file = join(this.folder, 'key');
    if (!existsSync(file)) {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      writeAtomicSync(file, randomBytes(32).toString('hex'), { exclusive: true, flush: true });
    }
    return readFileSync(file);
  }
}

/** With no schema, because every `belay run` loads this module and zod would be a tenth of its time. */
function isPinsFile(value: unknown): value is PinsFile {
  if (!isObject(value) || typeof value.run !== 'string' || !isObject(value.marks)) return false;
  return Object.values(value.marks).every((mark) => typeof mark === 'string');
}
