import { writeJson } from '../../../core/json-text.js';
import type { Observation } from '../../../core/run/agent/conversation.js';
import { clip, type Excerpts } from '../excerpt.js';

const DEFINITION_CHARS = 4000;

/** Each step with its definition, its status and what came of it. */
export async function describeSteps(steps: Observation[], excerpts: Excerpts): Promise<string> {
  const among = steps.filter(({ output, error }) => output ?? error).length;
  const lines = [];
  for (const { id, status, def, output, error } of steps) {
    lines.push(`## ${id}: ${status}`, clip(writeJson(def), DEFINITION_CHARS));
    if (output) lines.push(`Output:\n${await excerpts.of(output, among)}`);
    if (error?.type === 'check_failed') lines.push('Its own work succeeded, and then a check failed.');
    if (error) lines.push(`Error (${error.type}):\n${await excerpts.error(error, among)}`);
  }
  return lines.join('\n');
}

/** Belay says this itself, so that no answer can hide a step that failed. */
export function failureFootnote(steps: Observation[]): string | undefined {
  const lines = steps.flatMap(({ id, status, error }) =>
    status === 'failed'
      ? [`Step ${id} failed: ${clip(error?.message.split('\n')[0] ?? '', 400).replace(/:$/, '.')}`]
      : [],
  );
  return lines.length > 0 ? `\n\n${lines.join('\n')}` : undefined;
}
