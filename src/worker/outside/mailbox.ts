// The folder through which workers talk to an outside agent's host. It is all files, so either side may die at any
// moment. It lies outside the sandbox, but for the agent's home.
import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { jsonSchema } from '../../core/plan/schema.js';
import { writeAtomic, writeAtomicSync } from '../../platform/atomic-file.js';
import { codeOf } from '../../platform/error-code.js';
import { readSupervisor } from '../../workspace/command/marks.js';
import { isCommandRunning } from '../../workspace/command/supervise.js';

const SIGN_MS = 2000;
const SILENT_MS = 30_000;

/** A call that the agent wants to make, in the protocol's terms. */
export const permitSchema = z.object({
  kind: z.string(),
  title: z.string(),
  input: jsonSchema,
  paths: z.array(z.string()),
  edits: z.array(z.object({ path: z.string(), before: z.string(), after: z.string() })),
});

/** What the agent waits for. `prompt` names the one that it was working on. */
const askSchema = z.discriminatedUnion('for', [
  z.object({ for: z.literal('model'), prompt: z.string(), route: z.string(), body: z.string() }),
  z.object({ for: z.literal('permission'), prompt: z.string(), call: permitSchema }),
]);

/** In HTTP's terms for a permission too, which is given with 200. */
const answerSchema = z.object({ status: z.int(), type: z.string(), body: z.string() });

const happeningSchema = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'reasoning']), text: z.string() }),
  z.object({
    type: z.literal('call'),
    id: z.string(),
    name: z.string(),
    args: jsonSchema,
    title: z.string(),
  }),
  z.object({
    type: z.literal('result'),
    id: z.string(),
    name: z.string(),
    text: z.string(),
    ok: z.boolean(),
  }),
  /** `gaveUp`: it stopped waiting for a model, whatever it says of that itself. */
  z.object({
    type: z.literal('ended'),
    prompt: z.string(),
    answer: z.string(),
    error: z.string().optional(),
    gaveUp: z.boolean(),
  }),
  /** A worker tells this one, so that a workflow that was reset learns what its agent has cost. They are numbered from 1. */
  z.object({
    type: z.literal('paid'),
    number: z.int(),
    model: z.string(),
    task: z.enum(['turn', 'side']),
    charge: z.object({ tokens: z.number(), microUsd: z.number().nullable() }),
  }),
  /** `isFinal`: it could not begin, and would fare no better again. */
  z.object({ type: z.literal('exited'), message: z.string(), isFinal: z.boolean() }),
]);

/** What the host knows of the agent's session. Prompts are `sent`, and then `done`. */
const progressSchema = z.object({
  session: z.string().optional(),
  sent: z.array(z.string()),
  done: z.array(z.string()),
});

export type Permit = z.infer<typeof permitSchema>;
export type AgentRequest = z.infer<typeof askSchema>;
export type Answer = z.infer<typeof answerSchema>;
export type Happening = z.infer<typeof happeningSchema>;
export type Progress = z.infer<typeof progressSchema>;

/** The host shows that it lives, and a worker that it attends to the agent. */
type Sign = 'alive' | 'attended';

/** An ask is named by a digest of its content. So an answer outlasts the agent's death, and serves the same ask again. */
export class Mailbox {
  readonly home: string;

  constructor(readonly dir: string) {
    this.home = join(dir, 'home');
  }

  make(): void {
    for (const part of ['home', 'prompts', 'asks', 'answers', 'used'])
      mkdirSync(join(this.dir, part), { recursive: true, mode: 0o700 });
  }

  /** Names sort in the order in which the prompts were given. */
  putPrompt(name: string, text: string): void {
    writeAtomicSync(join(this.dir, 'prompts', name), text);
  }

  prompts(): string[] {
    return this.names('prompts').sort();
  }

  prompt(name: string): string {
    return readFileSync(join(this.dir, 'prompts', name), 'utf8');
  }

  putAsk(name: string, ask: AgentRequest): void {
    writeAtomicSync(join(this.dir, 'asks', name), JSON.stringify(ask));
  }

  dropAsk(name: string): void {
    rmSync(join(this.dir, 'asks', name), { force: true });
  }

  /** Those with no answer yet. Answers are listed first, since the host drops an ask before it takes the answer. */
  openAsks(): string[] {
    const answered = this.names('answers').map(askOf);
    return this.names('asks').filter((name) => !answered.includes(name));
  }

  async ask(name: string): Promise<AgentRequest | undefined> {
    const text = await readFile(join(this.dir, 'asks', name), 'utf8').catch(unlessMissing);
    return text === undefined ? undefined : askSchema.parse(JSON.parse(text));
  }

  /** `id` is the same whenever this answer is put again, which then serves no second time. */
  async putAnswer(ask: string, id: string, answer: Answer): Promise<void> {
    await writeAtomic(join(this.dir, 'answers', `${ask}-${id}`), JSON.stringify(answer));
  }

  /** Ends the ask with an answer to it that has not served yet, if there is one. */
  takeAnswer(ask: string): Answer | undefined {
    for (const name of this.names('answers').filter((each) => askOf(each) === ask)) {
      const [path, used] = [join(this.dir, 'answers', name), join(this.dir, 'used', name)];
      const answer = existsSync(used)
        ? undefined
        : answerSchema.parse(JSON.parse(readFileSync(path, 'utf8')));
      if (answer) this.dropAsk(ask);
      renameSync(path, used);
      truncateSync(used);
      if (answer) return answer;
    }
    return undefined;
  }

  /** The line break in front ends whatever line a killed host has left unfinished. */
  tell(happening: Happening): void {
    appendFileSync(join(this.dir, 'log'), `\n${JSON.stringify(happening)}\n`);
  }

  /** The whole lines among the next bytes of the log, each with where it ends. A broken one has no happening. */
  async told(from: number, mostBytes: number): Promise<{ happening?: Happening; upTo: number }[]> {
    const size = statSync(join(this.dir, 'log'), { throwIfNoEntry: false })?.size ?? 0;
    if (size <= from) return [];
    const file = await open(join(this.dir, 'log'));
    const room = Buffer.alloc(Math.min(size - from, mostBytes));
    await file.read(room, { position: from }).finally(() => file.close());
    const lines = [];
    for (let start = 0, end; (end = room.indexOf('\n', start)) >= 0; start = end + 1)
      lines.push({ happening: happeningIn(room.toString('utf8', start, end)), upTo: from + end + 1 });
    return lines;
  }

  get progress(): Progress {
    const text = this.read('progress');
    return text === undefined ? { sent: [], done: [] } : progressSchema.parse(JSON.parse(text));
  }

  set progress(progress: Progress) {
    writeAtomicSync(join(this.dir, 'progress'), JSON.stringify(progress));
  }

  /** The spool folder of the host that was started last. Any other host has no business here. */
  get host(): string | undefined {
    return this.read('host');
  }

  admit(folder: string): void {
    writeAtomicSync(join(this.dir, 'host'), folder);
    for (const name of this.names('asks')) this.dropAsk(name);
    this.sign('alive');
    this.sign('attended');
  }

  /** A host on this machine is looked at. One elsewhere shows every few seconds that it lives. */
  hostLives(): boolean {
    const { host } = this;
    if (host === undefined) return false;
    return readSupervisor(host) ? isCommandRunning(host) : this.msSince('alive') < SILENT_MS;
  }

  /** Cheap enough to call at every look. */
  sign(sign: Sign): void {
    if (this.msSince(sign) > SIGN_MS) writeFileSync(join(this.dir, sign), '.');
  }

  msSince(sign: Sign): number {
    return Date.now() - (statSync(join(this.dir, sign), { throwIfNoEntry: false })?.mtimeMs ?? 0);
  }

  private read(name: string): string | undefined {
    const path = join(this.dir, name);
    return existsSync(path) ? readFileSync(path, 'utf8') : undefined;
  }

  /** Without the drafts of atomic writes. */
  private names(part: string): string[] {
    return readdirSync(join(this.dir, part)).filter((name) => /^[\da-f-]+$/.test(name));
  }
}

function askOf(answer: string): string {
  return answer.slice(0, answer.indexOf('-'));
}

function happeningIn(line: string): Happening | undefined {
  try {
    return happeningSchema.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}

function unlessMissing(error: unknown): undefined {
  if (codeOf(error) !== 'ENOENT') throw error;
  return undefined;
}
