// Hashes and reads many blobs without a process for each.
import { webcrypto } from 'node:crypto';
import { FilesFailure } from './change.js';
import { sha1, SMALL_BYTES } from './objects.js';
import type { Repository } from './repository.js';

const BATCH_BYTES = 16 * 1024 * 1024;
const BATCH_BLOBS = 1000;

/** A large one in the thread pool. */
export async function hashBlob(content: Buffer): Promise<string> {
  const object = Buffer.concat([Buffer.from(`blob ${content.length}\0`), content]);
  if (object.length <= SMALL_BYTES) return sha1(object);
  return Buffer.from(await webcrypto.subtle.digest('SHA-1', object)).toString('hex');
}

/** Has no entry for a blob that the repository lacks. */
export async function blobSizes(repo: Repository, oids: string[]): Promise<Map<string, number>> {
  if (oids.length === 0) return new Map();
  const listing = await repo.git(['cat-file', '--batch-check'], { input: `${oids.join('\n')}\n` });
  const found = [...listing.toString().matchAll(/^(\w+) blob (\d+)$/gm)];
  return new Map(found.map(([, oid = '', size]) => [oid, Number(size)]));
}

/** Gives each item with its blob, in order, and holds only a few megabytes or one blob at a time. */
export async function* withBlobs<Item extends { oid: string }>(
  repo: Repository,
  items: Item[],
): AsyncGenerator<[Item, Buffer]> {
  const sizes = await blobSizes(
    repo,
    items.map(({ oid }) => oid),
  );
  let batch: { item: Item; size: number }[] = [];
  let bytes = 0;
  for (const [index, item] of items.entries()) {
    const size = sizes.get(item.oid);
    if (size === undefined) throw new FilesFailure(`The saved content ${item.oid} is not in ${repo.dir}.`);
    batch.push({ item, size });
    bytes += size;
    if (bytes < BATCH_BYTES && batch.length < BATCH_BLOBS && index < items.length - 1) continue;
    const input = batch.map((entry) => `${entry.item.oid}\n`).join('');
    const output = await repo.git(['cat-file', '--batch'], { input });
    let offset = 0;
    for (const entry of batch) {
      const start = output.indexOf('\n', offset) + 1;
      offset = start + entry.size + 1;
      yield [entry.item, output.subarray(start, start + entry.size)];
    }
    batch = [];
    bytes = 0;
  }
}
