import type { PathSpelling } from './rules.js';

/** A path as it was written, and with every link resolved. */
export interface Located {
  written: PathSpelling;
  resolved: PathSpelling;
  /** Where the resolved path really is, which differs in a private copy. */
  onDisk: string;
  /** It leads into the run's scratch folder, which is as open to a call as the workspace. */
  inScratchDir?: boolean;
}

/** Whether it leads into the workspace or the scratch folder. */
export function isInside({ resolved, inScratchDir = false }: Located): boolean {
  return resolved.relative !== null || inScratchDir;
}

export type Target =
  | {
      kind: 'command';
      /** Every spelling of the line and of its commands that a deny or an ask rule may match. */
      spellings: string[];
      /** What allow rules must cover, one by one; null if no pattern can. */
      commands: string[] | null;
      /** False if it may run a command that is not among them. */
      complete: boolean;
    }
  | { kind: 'path'; file: Located; protection?: 'hidden' | 'read_only' }
  | { kind: 'url'; url: URL }
  | { kind: 'none' };

/** All that the permissions need to know of a call. */
export interface PermissionRequest {
  tool: string;
  /** `tainted`: a person wrote it, but a step's output decides its program, script or host. */
  author: 'person' | 'model' | 'tainted';
  /** Its step refuses every mutation. */
  readonly: boolean;
  /** It does not provably only read. */
  mutates: boolean;
  /** Its row in the table: it reads in the workspace, stays inside it or the sandbox, or goes beyond. */
  reach: 'reads' | 'inside' | 'beyond';
  /** Completes "It …". */
  does: string;
  target: Target;
  /** The files that it names and may read. */
  reads: Located[];
  /** It has settings that no rule can see, so no allow rule speaks for a model's use of them. */
  unseen?: boolean;
  /** Its step has a private copy, and it works on the real files all the same. */
  bypassesCopy?: boolean;
  /** One of its git commands that throws work away, and may take the user's with it. */
  discarding?: string;
  /** All that it can connect to. `reach` leaves these out, since each is judged by itself. */
  hosts?: readonly string[];
  secrets?: readonly string[];
}
