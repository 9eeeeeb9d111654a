import { randomInt } from 'node:crypto';
import { runIdFrom } from '../../core/api/run-id.js';

export function newRunId(): string {
  return runIdFrom(randomInt);
}
