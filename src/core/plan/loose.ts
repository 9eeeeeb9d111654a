import type { z } from 'zod';
import { checkBounds } from './bounds.js';
import { explain, type Finding, NAMING_KEYS } from './issues.js';
import { normalise, type Draft, type NormaliseOptions } from './normalise.js';
import { formatPath } from './path.js';
import type { Problem } from './schema.js';

const MOST_PROBLEMS = 1000;

/** Checks what a person wrote against a schema, forgiving the spelling. `value` is set only without errors. */
export function parseLoosely<T>(
  schema: z.ZodType<T>,
  raw: unknown,
  options: NormaliseOptions = {},
): { value?: T; errors: Problem[] } {
  const excess = checkBounds(raw);
  if (excess) return { errors: [excess] };
  const draft = normalise(schema, raw, options);
  const parsed = schema.safeParse(draft.value, NAMING_KEYS);
  const errors = problemsOf(draft, parsed.error?.issues.map((issue) => explain(issue, draft.value)) ?? []);
  return parsed.success && errors.length === 0 ? { value: parsed.data, errors } : { errors };
}

/** The draft's own problems and the findings, with paths as written. */
export function problemsOf(draft: Draft, findings: Finding[]): Problem[] {
  const total = draft.errors.length + findings.length;
  const placed = findings
    .slice(0, MOST_PROBLEMS)
    .map(({ code, at, message }) => ({ code, path: formatPath(draft.origin(at)), message }));
  const problems = [...draft.errors, ...placed].slice(0, MOST_PROBLEMS);
  if (total > MOST_PROBLEMS) {
    const message = `only the first ${MOST_PROBLEMS} of ${total} problems are shown`;
    problems.push({ code: 'limit_exceeded', path: '', message });
  }
  return problems;
}
