// An event from outside, for a run's `wait` steps.
import type { Json } from '../json.js';

export interface SendRequest {
  name: string;
  /** The output of the step that takes it. Default: null. */
  data?: Json;
  /** An event with the same name and id counts once. */
  id?: string;
}

export interface Sent {
  /** False while the event is recorded but no worker has taken it up. */
  applied: boolean;
  /** An event with this name and id came before, so this one changed nothing. */
  repeated: boolean;
  /** The step that took it. Null if it is kept for a later wait. */
  takenBy: string | null;
}

/** What became of an event, for its sender. */
export function describeSent({ applied, repeated, takenBy }: Sent, name: string): string {
  if (!applied) return `The event ${name} is recorded, and waits for a worker.`;
  if (repeated) return `The event ${name} came before with this id, so nothing changed.`;
  if (takenBy === null) return `No step waits for the event ${name} now. The run keeps it until one does.`;
  return `The step ${takenBy} took the event ${name}.`;
}
