import { z } from 'zod';

/**
 * A path below a folder's root, as its bytes: one character for each, as `latin1` reads them.
 * A file's name need not be text in any encoding, and this way every name leads back to its file.
 */
export type RawPath = string;

export function toRawPath(text: string): RawPath {
  return Buffer.from(text).toString('latin1');
}

/** For people and for rules. It may not lead back to the file. */
export function pathText(path: RawPath): string {
  return Buffer.from(path, 'latin1').toString();
}

/** What the file system's functions take. */
export function pathOnDisk(root: string, path: RawPath): Buffer {
  return Buffer.concat([Buffer.from(`${root}/`), Buffer.from(path, 'latin1')]);
}

const fileVersionSchema = z.object({
  /** As git has it: a file, an executable file or a link. */
  mode: z.enum(['100644', '100755', '120000']),
  /** The blob with its exact bytes, or with a link's target. */
  oid: z.string().regex(/^[0-9a-f]{40}$/),
  /** All its mode bits, where they are not the usual ones, so that a private file comes back private. */
  permissions: z.int().optional(),
});

export const fileChangeSchema = z.object({
  path: z.string(),
  /** Null where there is no file. */
  before: fileVersionSchema.nullable(),
  after: fileVersionSchema.nullable(),
});

export type FileVersion = z.infer<typeof fileVersionSchema>;
export type FileChange = z.infer<typeof fileChangeSchema>;

export function isSameVersion(one: FileVersion | null, other: FileVersion | null): boolean {
  return one?.oid === other?.oid && one?.mode === other?.mode;
}

export function reversed({ path, before, after }: FileChange): FileChange {
  return { path, before: after, after: before };
}

export function blobsOf(changes: FileChange[]): string[] {
  return [...new Set(changes.flatMap(({ before, after }) => [before?.oid ?? [], after?.oid ?? []].flat()))];
}

/** A snapshot or a copy could not be made, or files could not be written. The message is for the user. */
export class FilesFailure extends Error {
  override name = 'FilesFailure';
}
