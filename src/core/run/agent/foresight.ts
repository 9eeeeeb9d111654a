// What was made ahead, on its way to the run and in its state. `ahead.ts` has the rules.
import type { Outcome, Outlook } from '../call.js';
import type { RunFiles } from '../files/contract.js';

/** The outcomes of `readsAfter`, with null for a call that was not made, and that of `quoteAfter`. */
export interface MadeAhead {
  reads: (Outcome<'tool'> | null)[];
  quote?: Outcome<'quote'>;
}

/** An outcome as its activity reports it. */
export type Reported = Outcome & { ahead?: MadeAhead };

/** What a conversation keeps from when a call is sent with an outlook until it has asked for what was made ahead. */
export interface Foresight {
  outlook: Outlook;
  files: RunFiles | undefined;
  /** By the canonical text of the request. */
  outcomes: Record<string, Outcome>;
}
