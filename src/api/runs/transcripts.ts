import { RequestError } from '../../core/api/request-error.js';
import { ANSWER, PLANNER, WATCHER } from '../../core/run/agent/conversation.js';
import type { PlanRevision, TranscriptMessage } from '../../core/view/records.js';
import type { Message } from '../../models/contract.js';
import { callsOf, reasoningOf, textOf } from '../../models/parts.js';
import { wholeTranscripts } from '../../worker/agent/transcript.js';
import type { RunsDeps } from './deps.js';
import { stepIn } from './read.js';

/** Every conversation that a step, the planner, the watcher or the answer's writer has had, oldest first. */
export async function transcriptOf(
  deps: RunsDeps,
  id: string,
  conversation: string,
): Promise<TranscriptMessage[]> {
  const { log } = await deps.timelines.of(id).read();
  if (
    ![PLANNER, WATCHER, ANSWER].includes(conversation) &&
    stepIn(log.view(), conversation).type !== 'agent'
  ) {
    throw new RequestError(
      'not_found',
      `Step ${conversation} of run ${id} is not an agent, so it has no transcript.`,
    );
  }
  const heads = log.events.flatMap((event) =>
    'transcript' in event && event.agent === conversation ? [event.transcript] : [],
  );
  return (await wholeTranscripts(deps.store.run(id), heads)).map(shown);
}

export async function revisionsOf({ timelines }: RunsDeps, id: string): Promise<PlanRevision[]> {
  const { log } = await timelines.of(id).read();
  return log.events.flatMap((event) => {
    if (event.type !== 'plan.adopted') return [];
    const { revision, rationale, author, at, kept, definition } = event;
    return [{ revision, rationale, author, at, kept, plan: definition }];
  });
}

/** Without what only providers can read. */
function shown(message: Message): TranscriptMessage {
  switch (message.role) {
    case 'system':
    case 'tool':
      return message;
    case 'user':
      return { role: 'user', text: typeof message.content === 'string' ? message.content : '' };
    case 'assistant': {
      const calls = callsOf(message).map(({ id, name, args, raw }) => ({
        id,
        name,
        args: args ?? raw ?? null,
      }));
      const reasoning = reasoningOf(message).join('\n').trim() || undefined;
      return { role: 'assistant', model: message.model, text: textOf(message), reasoning, calls };
    }
  }
}
