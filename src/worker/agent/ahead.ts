// Spares a conversation the activities of its next calls, by making them in the activity that has just ended one.
import { quoteAfter, readsAfter } from '../../core/run/agent/ahead.js';
import type { QuoteCall } from '../../core/run/agent/conversation.js';
import type { MadeAhead } from '../../core/run/agent/foresight.js';
import type { Outcome, RunContext, Sent, ToolCall } from '../../core/run/call.js';
import { waitAtMost } from '../../platform/waiting.js';
import type { AgentDeps } from './roles/role.js';

/** The run hears nothing of the call that has ended until this is over. */
const AHEAD_MS = 500;

/** Nothing stops these calls: one that was closed as cancelled would be so for the retry that makes it again. */
export interface AheadDeps extends Pick<AgentDeps, 'toolsOf'> {
  tool(call: Sent<ToolCall>): Promise<Outcome<'tool'>>;
  quote(call: Sent<QuoteCall>): Promise<Outcome<'quote'>>;
}

/**
 * The run has not decided on these calls yet, so only Belay's own tools that read are used, and no command. What
 * breaks or takes too long is left out. The run then makes that call itself, and the journal joins the two.
 */
export async function makeAhead(
  deps: AheadDeps,
  call: Sent,
  outcome: Outcome,
  withinMs = AHEAD_MS,
): Promise<MadeAhead | undefined> {
  const { outlook, version, run } = call;
  if (!outlook) return undefined;
  const requests = readsAfter(outlook, outcome);
  const made: MadeAhead = { reads: requests.map(() => null) };
  const reading = requests.map(async (request, index) => {
    if (await isOwnRead(deps, run, request))
      made.reads[index] = await deps.tool({ ...request, version, run });
  });
  const quoting = Promise.allSettled(reading).then(async () => {
    const request = quoteAfter(outlook, outcome, made.reads);
    if (request) made.quote = await deps.quote({ ...request, version, run });
  });
  await waitAtMost(withinMs, Promise.allSettled([quoting]));
  return (made.quote ?? made.reads.some(Boolean)) ? { ...made, reads: [...made.reads] } : undefined;
}

async function isOwnRead(deps: AheadDeps, run: RunContext, { action }: ToolCall): Promise<boolean> {
  const tool = (await deps.toolsOf(run)).find(({ name }) => action.type === 'use' && name === action.tool);
  return tool?.origin === 'built_in' && tool.effect === 'read';
}
