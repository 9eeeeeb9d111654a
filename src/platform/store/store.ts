import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import { errorMessage } from '../../core/text.js';
import { hasCode, isOutOfSpace } from '../error-code.js';

/** Everything that is kept for one run, or for one other thing. Keys are made of `[\w.-]` and `/`. A write is whole or absent. */
export interface Bucket {
  read(key: string): Promise<Buffer | undefined>;
  stream(key: string): Promise<Readable | undefined>;
  /** Durable once it returns. */
  write(key: string, data: string | Uint8Array | Readable): Promise<void>;
  /** Like `write`, but the first writer wins. False if the key was taken. */
  create(key: string, data: string): Promise<boolean>;
  /** The names directly below a key such as `journal`. */
  list(folder: string): Promise<string[]>;
  /** Does nothing if the key is absent. */
  remove(key: string): Promise<void>;
  bytes(): Promise<number>;
  drop(): Promise<void>;
}

/** Buckets, in named areas. Runs share nothing, so removing a run is dropping its bucket. */
export interface Store {
  /** Other homes use it too, so it must also hold what they cannot read from this one's spool. */
  readonly shared: boolean;
  /** An area is a word in lower case. A name is any text, and only its digest is kept. */
  bucket(area: string, name: string): Bucket;
  /** Those that have been written to. */
  buckets(area: string): Promise<Bucket[]>;
  /** A bucket of the area `runs`. */
  run(id: string): Bucket;
  runs(): Promise<Bucket[]>;
  close(): Promise<void>;
}

/** What a kind of store provides. It is given checked areas, and digests for names. */
interface StoreBackend {
  shared: boolean;
  open(area: string, id: string): Bucket;
  ids(area: string): Promise<string[]>;
  close(): Promise<void>;
}

export function storeOn(backend: StoreBackend): Store {
  const bucket: Store['bucket'] = (area, name) => backend.open(checkedArea(area), digest(name));
  const buckets: Store['buckets'] = async (area) =>
    (await backend.ids(checkedArea(area))).map((id) => backend.open(area, id));
  return {
    shared: backend.shared,
    bucket,
    buckets,
    run: (id) => bucket('runs', id),
    runs: () => buckets('runs'),
    close: () => backend.close(),
  };
}

function checkedArea(area: string): string {
  if (/^[a-z][a-z-]*$/.test(area)) return area;
  throw new StorageFailure(`"${area}" is not an area of the store.`);
}

export function checkedKey(key: string): string {
  if (/^[\w-][\w.-]*(\/[\w-][\w.-]*)*$/.test(key)) return key;
  throw new StorageFailure(`"${key}" is not a store key.`);
}

/** The store could not be written or read. */
export class StorageFailure extends Error {
  override name = 'StorageFailure';
}

/** The store is away or full, which may well pass, so work waits for it. */
export class StoreOutage extends StorageFailure {}

/** Its message names no server, so any caller may be shown it. */
export class StoreFull extends StoreOutage {}

/** Whether this is a `StoreOutage`'s message. Of an error that fails a workflow task, Temporal keeps no class. */
export function tellsOfOutage(message: string): boolean {
  return /^Belay cannot reach its store|The disk (of Belay's PostgreSQL store )?is full/.test(message);
}

export function digest(data: string | Uint8Array, chars = 32): string {
  return createHash('sha256').update(data).digest('hex').slice(0, chars);
}

export function storageFailure(verb: string, error: unknown): StorageFailure {
  const cause = errorMessage(error);
  const advice =
    isOutOfSpace(error) || hasCode(error, 'EFBIG')
      ? ' The disk is full: free some space, for example with `belay prune`.'
      : '';
  // A limit on the size of files does not pass.
  const Failure = isOutOfSpace(error) ? StoreFull : StorageFailure;
  return new Failure(`Belay could not ${verb} its store (${cause}).${advice}`, { cause: error });
}
