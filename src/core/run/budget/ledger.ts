import type { EventOf } from '../../view/events.js';
import type { Charge, Quote, Spend } from '../agent/conversation.js';
import { type Call, ownerStep } from '../call.js';
import { resume } from '../queue.js';
import { callOf, emit, type RunState } from '../state.js';
import { yieldSlot } from '../steps/slots.js';
import { exhaust } from './limits.js';
import { MILLION, outputTokensFor } from './shares.js';

const UNITS = ['microUsd', 'tokens', 'modelCalls'] as const;

/** Reserves the most that a model call can cost. False means that the call must wait. */
export function reserve(state: RunState, call: Call, quote: Quote): boolean {
  const { ledger } = state;
  const left = leftOf(state);
  const alone = ledger.reserved.modelCalls === 0;
  const outputTokens = outputTokensFor(state, quote, left);
  const need = worstCase({ ...quote, outputTokens });
  const short = UNITS.find((unit) => need[unit] > left[unit]);
  if (short === undefined && state.budgetGate === null) {
    quote.outputTokens = outputTokens;
    call.reserved = need;
    add(ledger.reserved, need, 1);
    return true;
  }
  call.status = 'gated';
  ledger.waiting.push(call.id);
  if (!alone) return false;
  if (short) exhaust(state, shortfall(state, short, need));
  yieldSlot(state, ownerStep(call));
  return false;
}

/** Replaces a call's reservation with what it cost, and lets waiting calls try again. */
export function settle(
  state: RunState,
  call: Call<'model'>,
  { model, charge, head }: { model: string; charge: Charge | 'unknown' | 'none'; head?: string },
): void {
  const { reserved, request, owner } = call;
  if (!reserved) return;
  delete call.reserved;
  add(state.ledger.reserved, reserved, -1);
  releaseWaiting(state);
  if (charge === 'none') return;
  const inFull = { ...reserved, microUsd: request.quote.microUsdPerMtok && reserved.microUsd };
  book(state, charge === 'unknown' ? inFull : charge, {
    agent: owner.conversation,
    model,
    task: request.quote.task,
    unconfirmed: charge === 'unknown' || undefined,
    transcript: head ?? request.quote.head,
  });
}

export function book(
  state: RunState,
  { microUsd, tokens }: Charge,
  {
    agent,
    model,
    task,
    unconfirmed,
    transcript,
  }: Omit<EventOf<'model.called'>, 'type' | 'seq' | 'at' | 'tokens' | 'usd'>,
): void {
  add(state.ledger.spent, { microUsd: microUsd ?? 0, tokens, modelCalls: 1 }, 1);
  if (microUsd === null) state.ledger.priced = false;
  const usd = microUsd === null ? null : microUsd / MILLION;
  emit(state, { type: 'model.called', agent, model, task, tokens, usd, unconfirmed, transcript });
}

export function releaseWaiting(state: RunState): void {
  if (state.halt?.abort) return;
  for (const id of state.ledger.waiting.splice(0)) resume(state, callOf(state, id));
}

export function leftOf({ spec: { budget }, ledger: { spent, reserved } }: RunState): Spend {
  // The nudge keeps 0.29 from becoming 289,999.
  const microUsd = Math.floor((budget.usd ?? Infinity) * MILLION + 1e-6);
  const left = { microUsd, tokens: budget.tokens ?? Infinity, modelCalls: budget.modelCalls ?? Infinity };
  add(left, spent, -1);
  add(left, reserved, -1);
  return left;
}

function worstCase({ inputTokens, outputTokens, microUsdPerMtok: price }: Quote): Spend {
  const microUsd = price ? Math.ceil((inputTokens * price.input + outputTokens * price.output) / MILLION) : 0;
  return { microUsd, tokens: inputTokens + outputTokens, modelCalls: 1 };
}

function add(total: Spend, part: Spend, sign: 1 | -1): void {
  for (const unit of UNITS) total[unit] += sign * part[unit];
}

function shortfall(
  { spec: { budget }, ledger: { spent } }: RunState,
  unit: keyof Spend,
  need: Spend,
): string {
  switch (unit) {
    case 'microUsd':
      return `The run has spent $${spent.microUsd / MILLION} of its $${budget.usd ?? 0}, and its next model call may cost $${need.microUsd / MILLION}.`;
    case 'tokens':
      return `The run has used ${spent.tokens} of its ${budget.tokens ?? 0} tokens, and its next model call may take ${need.tokens}.`;
    case 'modelCalls':
      return `The run has made ${spent.modelCalls} of its ${budget.modelCalls ?? 0} model calls, and needs another.`;
  }
}
