import type { RunToStart } from '../../core/api/schedule.js';
import { openingOf, type RunInput } from '../../core/run/history.js';
import { keywordOf, plainSummary } from './keywords.js';

/** What Temporal shows of a run from its start, whether the API or a schedule's firing starts it. */
export function startOptionsOf(input: RunInput): RunToStart['options'] {
  const { id, queue, goal, flow } = input.state.spec;
  const { memo, attributes } = openingOf(input);
  const typedSearchAttributes = Object.entries(attributes).flatMap(([name, value]) =>
    value === null ? [] : [{ key: { name, type: 'KEYWORD' as const }, value: keywordOf(value) }],
  );
  return {
    taskQueue: queue,
    memo: { ...memo },
    typedSearchAttributes,
    staticSummary: plainSummary(goal ?? flow ?? id),
  };
}
