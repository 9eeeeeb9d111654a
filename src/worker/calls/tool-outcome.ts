// How the end of a command or a tool call is told to its run.
import type { Asks, Done, Doubt, Failed, ToolCall } from '../../core/run/call.js';
import type { Check } from '../../core/view/schema.js';
import type { ResolvedCall, Result } from './context.js';

const SHOWN_CHARS = 2000;
const UNKNOWN = 'The outcome is unknown: look at what the command changed before you repeat it.';

export type Executed =
  | Asks
  | { kind: 'ended'; entry: string; result: Result }
  /** `why` continues a sentence that begins with the call's name. */
  | { kind: 'doubt'; entry: string; idempotencyKey: string; why: string }
  | { kind: 'stopped'; unsettled: boolean };

export function doubtOf(
  { role, step }: ToolCall,
  { subject }: ResolvedCall,
  { entry, idempotencyKey, why }: Executed & { kind: 'doubt' },
): Doubt {
  const message = `${role === 'undo' ? 'The undo of' : 'Step'} ${step ?? ''} ${why}`;
  return { kind: 'doubt', entry, message, subject: { ...subject, idempotencyKey } };
}

export function outcomeOf(
  { effect, tellsDoubt }: ResolvedCall,
  { entry, result }: Executed & { kind: 'ended' },
): Done | Failed {
  if (result.ok)
    return { kind: 'done', output: result.output, journal: entry ? { entry, effect } : undefined };
  const { error } = result;
  const unsettled = effect === 'once' ? result.interrupted : undefined;
  if (unsettled && tellsDoubt)
    return { kind: 'failed', error: { ...error, message: `${error.message}\n${UNKNOWN}` } };
  return { kind: 'failed', error, unsettled };
}

export function checkOutcomeOf({ subject }: ResolvedCall, result: Result): Done | Failed {
  if (!result.ok && result.error.type === 'cancelled') return { kind: 'failed', error: result.error };
  const command = typeof subject.command === 'string' ? subject.command.slice(0, SHOWN_CHARS) : '';
  const check: Check = {
    command,
    passed: result.ok,
    exitCode: result.exitCode ?? null,
    output: result.printed ?? '',
  };
  if (result.ok) return { kind: 'done', output: { output: null }, check };
  const message = `The check \`${command}\` failed. ${result.error.message}`;
  return { kind: 'failed', error: { ...result.error, type: 'check_failed', message }, check };
}
