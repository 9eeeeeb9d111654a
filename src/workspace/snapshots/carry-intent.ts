import { appendFileSync, existsSync, truncateSync } from 'node:fs';
import { mkdir, readFile, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { z } from 'zod';
import { syncFolder, writeAtomic } from '../../platform/atomic-file.js';
import { bootId } from '../../platform/processes.js';
import { type Write, writeSchema } from './carry-plan.js';
import { fileChangeSchema, FilesFailure } from './change.js';

const carriedSchema = z.object({ written: z.array(fileChangeSchema), conflicts: z.array(z.string()) });
const recordSchema = z.object({
  writes: z.array(writeSchema),
  boot: z.string(),
  result: carriedSchema.optional(),
});

export type Carried = z.infer<typeof carriedSchema>;
type IntentRecord = z.infer<typeof recordSchema>;

const BEGUN = '.';
const ROLLING_BACK = '<';

/**
 * The file that lets a carry outlive its process: a line of JSON with the planned writes, or in the end with the
 * result, and then a mark for each write that was begun. The marks survive a kill, but maybe not a power cut.
 */
export class Intent {
  private constructor(
    readonly file: string,
    private record: IntentRecord = { writes: [], boot: bootId() },
    private marks = '',
    private recordBytes = 0,
  ) {}

  static async open(file: string): Promise<Intent> {
    if (!existsSync(file)) return new Intent(file);
    const [line = '', marks] = (await readFile(file, 'utf8')).split('\n');
    try {
      return new Intent(file, recordSchema.parse(JSON.parse(line)), marks, Buffer.byteLength(line) + 1);
    } catch {
      throw new FilesFailure(`${file}, the record of an earlier change to these files, is damaged.`);
    }
  }

  get writes(): Write[] {
    return this.record.writes;
  }

  get result(): Carried | undefined {
    return this.record.result;
  }

  get begun(): number {
    return this.marks.lastIndexOf(BEGUN) + 1;
  }

  get mayHaveLostMarks(): boolean {
    return this.record.boot !== bootId();
  }

  get isRollingBack(): boolean {
    return this.marks.endsWith(ROLLING_BACK);
  }

  plan(made: Write[], toMake: Write[]): Promise<void> {
    return this.save({ writes: [...made, ...toMake], boot: bootId() }, BEGUN.repeat(made.length));
  }

  beginWrite(): void {
    this.mark(BEGUN);
  }

  /** The write that was begun last has turned out not to be made. */
  retractWrite(): void {
    this.marks = this.marks.slice(0, -1);
    truncateSync(this.file, this.recordBytes + this.marks.length);
  }

  beginRollback(): void {
    if (this.isRollingBack) return;
    try {
      this.mark(ROLLING_BACK);
    } catch {
      // A full disk must not keep the files from going back. Without the mark, a later call goes forward again.
      this.marks += ROLLING_BACK;
    }
  }

  finish(result: Carried): Promise<void> {
    return this.save({ writes: [], boot: bootId(), result }, '');
  }

  async forget(): Promise<void> {
    if (existsSync(this.file)) await rm(this.file);
    this.record = { writes: [], boot: bootId() };
    this.marks = '';
  }

  private mark(mark: string): void {
    appendFileSync(this.file, mark);
    this.marks += mark;
  }

  private async save(record: IntentRecord, marks: string): Promise<void> {
    const line = `${JSON.stringify(record)}\n`;
    await mkdir(dirname(this.file), { recursive: true, mode: 0o700 });
    await writeAtomic(this.file, line + marks);
    this.record = record;
    this.marks = marks;
    this.recordBytes = Buffer.byteLength(line);
    await syncFolder(dirname(this.file));
  }
}
