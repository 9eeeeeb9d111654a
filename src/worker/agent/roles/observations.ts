import { writeJson } from '../../../core/json-text.js';
import { isInside } from '../../../core/plan/step-id.js';
import { allSteps } from '../../../core/plan/tree.js';
import type { Observation, ObservedResult } from '../../../core/run/agent/conversation.js';
import { repeatsError } from '../../../core/view/nesting.js';
import { clipMiddle, type Excerpts } from '../excerpt.js';

/** For each step, so that a planner can write a group out again as it was. */
const DEFINITION_CHARS = 4000;

/** Each step with its definition, its status and what came of it. */
export async function describeSteps(steps: Observation[], excerpts: Excerpts): Promise<string> {
  const among = steps.flatMap(withInside).filter(({ output, error }) => output ?? error).length;
  const lines = [];
  for (const step of steps) {
    const results = withInside(step);
    const room = DEFINITION_CHARS * [...allSteps({ steps: [step.def] })].length;
    for (const result of results) {
      const { id, status, round, output, error } = result;
      const heading = `## ${id}: ${status}${round === undefined ? '' : `, in round ${round}`}`;
      lines.push(...(result === step ? [heading, clipMiddle(writeJson(step.def), room)] : [`#${heading}`]));
      if (output) lines.push(`Output:\n${await excerpts.of(output, among)}`);
      if (!error || passesOnError(result, results)) continue;
      if (error.type === 'check_failed') lines.push('Its own work succeeded, and then a check failed.');
      lines.push(`Error (${error.type}):\n${await excerpts.error(error, among)}`);
    }
  }
  return lines.join('\n');
}

/** Belay says this itself, so that no answer can hide a step that failed. */
export function failureFootnote(steps: Observation[]): string | undefined {
  const results = steps.flatMap(withInside);
  const lines = results
    .filter((result) => result.status === 'failed' && !passesOnError(result, results))
    .map(
      ({ id, error }) =>
        `Step ${id} failed: ${clipMiddle(error?.message.split('\n')[0] ?? '', 400).replace(/:$/, '.')}`,
    );
  return lines.length > 0 ? `\n\n${lines.join('\n')}` : undefined;
}

function withInside(step: Observation): ObservedResult[] {
  return [step, ...(step.inside ?? [])];
}

/** A list's `item_failed` is not passed on, since it also says how many items failed. */
function passesOnError({ id, error }: ObservedResult, results: ObservedResult[]): boolean {
  return results.some(
    (inner) =>
      isInside(inner.id, id) && inner.error?.type === error?.type && repeatsError(error, inner.error),
  );
}
