// What a run asks of a worker that listens to an outside agent, and what it hears. outside.ts acts on that.
import type { ErrorType } from '../../view/schema.js';
import type { Changed } from '../files/contract.js';
import type { Charge, Next, Quote, QuoteCall } from './conversation.js';

/** Tells the agent what is pending, and waits until it wants something. It costs nothing, and may be repeated. */
export interface ListenCall extends Omit<QuoteCall, 'kind' | 'opening' | 'overflowed'> {
  kind: 'listen';
  agent: string;
  step: string;
  /** The conversation's position. */
  conversation: string;
  /** How long the agent may be silent. */
  timeoutMs: number;
}

export interface Heard {
  kind: 'heard';
  head: string;
  /** The transcript has new messages. */
  said: boolean;
  /** The agent's own calls that have begun or ended meanwhile. */
  calls: ({ tool: string; about: string } | { tool: string; errorType: ErrorType | null })[];
  changed: Changed[];
  /** Model calls that the run has forgotten, since its workflow was reset to before them. */
  unbooked: { model: string; task: Quote['task']; charge: Charge }[];
  /** What does not hold for this agent. */
  warnings: string[];
  next: Next | { to: 'ask_model'; quote: Quote };
}
