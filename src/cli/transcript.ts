import type { BelayClient } from '../client/client.js';
import type { RunEvent } from '../core/view/events.js';
import { groupsAround, isOver } from '../core/view/nesting.js';
import type { TranscriptMessage } from '../core/view/records.js';
import { inertJson } from '../platform/inert-text.js';
import { note, printData, printJson } from './output.js';
import { indent, oneLine } from './text.js';

const STEP_ENDINGS = new Set(['step.completed', 'step.failed', 'step.skipped', 'step.cancelled']);

/** Prints the conversation of an agent step, or of `@planner` and its like. With `follow`, until it ends. */
export async function printTranscript(
  client: BelayClient,
  { id, conversation, json, follow }: { id: string; conversation: string; json: boolean; follow: boolean },
): Promise<void> {
  if (json && !follow) return printJson(await client.transcript(id, conversation));
  let printed = 0;
  const printNew = async (): Promise<void> => {
    const { items } = await client.transcript(id, conversation);
    for (const message of items.slice(printed))
      await printData(`${json ? inertJson(message) : messageText(message)}\n`);
    printed = items.length;
  };
  const run = await client.get(id);
  await printNew();
  const isStep = !conversation.startsWith('@');
  if (follow && (isStep ? !isOver(run.steps, conversation) : run.endedAt === null)) {
    for await (const event of client.events(id, { after: run.seq })) {
      if (event.type === 'model.called' && event.agent === conversation) await printNew();
      if (!mayEnd(event, conversation) || !isOver((await client.get(id)).steps, conversation)) continue;
      await printNew();
      break;
    }
  }
  if (printed === 0) note(`${conversation} of run ${id} has called no model.`);
}

/** In a loop, a step ends for good only with its group. */
function mayEnd(event: RunEvent, step: string): boolean {
  return (
    STEP_ENDINGS.has(event.type) &&
    'step' in event &&
    [step, ...groupsAround(step)].includes(event.step ?? '')
  );
}

/** Only Belay's headings start at the margin, so that no text can pass for another message. */
export function messageText({
  role,
  model,
  name,
  isError,
  reasoning,
  text,
  calls = [],
}: TranscriptMessage): string {
  const head = [role, model ?? name, isError && '(failed)'].filter(Boolean).join(' ');
  const body = [
    reasoning && `(reasoning) ${reasoning}`,
    text.trimEnd(),
    ...calls.map((call) => `→ ${call.name} ${inertJson(call.args)}`),
  ];
  return `[${oneLine(head)}]\n${indent(body.filter(Boolean).join('\n'))}\n`;
}
