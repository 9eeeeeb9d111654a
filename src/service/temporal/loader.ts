import { closeSync, existsSync, openSync, readSync } from 'node:fs';

/** A program names its loader just after its headers. */
const HEAD_BYTES = 4096;
const LOADER = /\/lib[\w/-]*\/ld-[\w.-]+(?=\0)/;

/**
 * The words that run a dynamically linked program through its loader, and for any other the program alone.
 * Temporal's server spends most of its start on a checksum of the file that the kernel ran, and a loader is small.
 */
export function throughLoader(program: string): string[] {
  const head = readHead(program);
  const loader = head.startsWith('\x7fELF') && LOADER.exec(head)?.[0];
  return loader && existsSync(loader) ? [loader, program] : [program];
}

/** Empty for a program that may be run and not read. */
function readHead(program: string): string {
  let file: number | undefined;
  try {
    file = openSync(program, 'r');
    const head = Buffer.alloc(HEAD_BYTES);
    return head.toString('latin1', 0, readSync(file, head));
  } catch {
    return '';
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
