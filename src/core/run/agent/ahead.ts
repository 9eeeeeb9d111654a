// Calls that are made ahead. A conversation's call goes out with an outlook: what the run will ask next if nothing
// intervenes. Its activity may go on to make those calls, and bring their outcomes along with its own. The run then
// queues its calls as ever, and one that is exactly what was foreseen ends at once, with no activity.
import { canonical, type Json, own } from '../../json.js';
import { nextPhase } from '../../routing.js';
import {
  type Broken,
  type Call,
  type CallRequest,
  isCall,
  type Outcome,
  type Outlook,
  type ToolCall,
} from '../call.js';
import { runFilesOf } from '../files/snapshots.js';
import type { RunState } from '../state.js';
import type { Conversation, NamedResult, QuoteCall } from './conversation.js';
import type { MadeAhead, Reported } from './foresight.js';
import { positionOf, quoteCallFor, resultsOf, withResults } from './requests.js';
import { toolCallFor } from './tool-use.js';

const ANY_READ = { id: '', tool: '', args: { output: null }, fingerprint: '', reads: true, edits: false };

/** The outlook that goes with a call that is being sent, if it has one. */
export function lookAhead(state: RunState, call: Call): Outlook | undefined {
  const conversation = conversationBehind(state, call);
  if (!conversation || conversation.agent || call.stop || state.halt || state.countedPositions)
    return undefined;
  const outlook = outlookOf(state, conversation, call);
  if (outlook) conversation.foresight = { outlook, files: runFilesOf(state), outcomes: {} };
  return outlook;
}

function outlookOf(state: RunState, conversation: Conversation, call: Call): Outlook | undefined {
  const { position, calls, turnsLeft, uses } = conversation;
  if (isCall(call, 'model') && call.request.quote.task === 'turn' && turnsLeft > 1) {
    const phase = conversation.phase && nextPhase(conversation.phase, { edit: false });
    const quote = quoteCallFor(state, {
      ...conversation,
      turnsLeft: turnsLeft - 1,
      phase,
      overflowed: undefined,
    });
    return { after: 'reply', quote, position, calls, read: toolCallFor(state, conversation, ANY_READ, '') };
  }
  const [last, ...others] = uses.filter((use) => !use.result);
  if (!isCall(call, 'tool') || !last || last !== uses.at(-1) || others.length > 0 || turnsLeft === 0)
    return undefined;
  const quote = quoteCallFor(state, conversation);
  return { after: 'result', quote, earlier: resultsOf(uses), id: last.id, edited: call.edited };
}

/** The calls that follow a reply at once: those of its first uses that only read. */
export function readsAfter(outlook: Outlook, outcome: Outcome): ToolCall[] {
  if (outlook.after !== 'reply' || outcome.kind !== 'replied' || outcome.next.to !== 'use_tools') return [];
  const { uses } = outcome.next;
  const firstWrite = uses.findIndex((use) => !use.reads);
  return uses.slice(0, firstWrite < 0 ? undefined : firstWrite).map(({ tool, args }, index) => ({
    ...outlook.read,
    position: positionOf(outlook.position, outlook.calls + index + 1, `use:${outcome.head}`),
    action: { type: 'use', tool, args },
  }));
}

/** The quote that follows, if every result that it needs is there. */
export function quoteAfter(
  outlook: Outlook,
  outcome: Outcome,
  reads: MadeAhead['reads'],
): QuoteCall | undefined {
  if (outlook.after === 'result') {
    const result = resultIn(outcome, outlook.id, outlook.edited);
    return result && withResults(outlook.quote, [...outlook.earlier, result]);
  }
  if (outcome.kind !== 'replied' || (outcome.next.to !== 'use_tools' && outcome.next.to !== 'go_on'))
    return undefined;
  const uses = outcome.next.to === 'use_tools' ? outcome.next.uses : [];
  const results = uses.flatMap(({ id }, index) => resultIn(reads[index], id) ?? []);
  if (results.length < uses.length) return undefined;
  return withResults({ ...outlook.quote, head: outcome.head }, results);
}

function resultIn(outcome: Outcome | null | undefined, id: string, edited?: Json): NamedResult | undefined {
  if (outcome?.kind === 'done') return { id, output: outcome.output, edited };
  return outcome?.kind === 'failed' ? { id, error: outcome.error, edited } : undefined;
}

/** Keeps what a call's activity has made ahead, under the requests that the worker must have made. */
export function keepMadeAhead(state: RunState, call: Call, outcome: Reported | Broken): void {
  const foresight = conversationBehind(state, call)?.foresight;
  if (!foresight || outcome.kind === 'broken' || !outcome.ahead) return;
  const { outlook, outcomes } = foresight;
  const { reads, quote } = outcome.ahead;
  const keep = (request: CallRequest | undefined, made: Outcome | null | undefined): void => {
    if (request && made) outcomes[canonical(request)] = made;
  };
  readsAfter(outlook, outcome).forEach((request, index) => keep(request, reads[index]));
  keep(quoteAfter(outlook, outcome, reads), quote);
}

/** The outcome of a call that is due, if this very call was made ahead. It serves once. */
export function takeMadeAhead(state: RunState, call: Call): Outcome | undefined {
  const conversation = conversationBehind(state, call);
  if (!conversation?.foresight || call.stop || call.request.kind === 'model') return undefined;
  const { outcomes, files } = conversation.foresight;
  const key = canonical(call.request);
  const outcome = own(outcomes, key);
  delete outcomes[key];
  if (call.request.kind === 'quote') delete conversation.foresight;
  return canonical([files]) === canonical([runFilesOf(state)]) ? outcome : undefined;
}

function conversationBehind(state: RunState, { owner }: Call): RunState['conversations'][string] | undefined {
  return owner.of === 'conversation' ? own(state.conversations, owner.conversation) : undefined;
}
