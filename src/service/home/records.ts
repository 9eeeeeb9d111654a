import { readFileSync } from 'node:fs';
import { writeAtomicSync } from '../../platform/atomic-file.js';
import { hasCode } from '../../platform/error-code.js';
import type { ProcessId } from '../../platform/processes.js';

/** What a process has written about itself in the home. */
type ProcessRecord = ProcessId & Record<string, unknown>;

export function readText(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error;
  }
}

export function writeRecord(path: string, record: ProcessId): void {
  writeAtomicSync(path, formatRecord(record));
}

export function formatRecord(record: ProcessId): string {
  return `${JSON.stringify(record, null, 2)}\n`;
}

/** A damaged record reads as none: only a power cut damages one, and that ends its process too. */
export function readRecord(path: string): ProcessRecord | undefined {
  const text = readText(path);
  try {
    const record: unknown = JSON.parse(text ?? 'null');
    return isProcessRecord(record) ? record : undefined;
  } catch {
    return undefined;
  }
}

function isProcessRecord(value: unknown): value is ProcessRecord {
  if (typeof value !== 'object' || value === null) return false;
  return 'pid' in value && Number.isInteger(value.pid) && 'start' in value && typeof value.start === 'string';
}
