import { posix } from 'node:path';
import { z } from 'zod';
import { startRequestSchema } from '../../core/api/requests.js';
import { parseLoosely } from '../../core/plan/loose.js';
import { formatPath } from '../../core/plan/path.js';
import { durationSchema, jsonSchema, type Problem } from '../../core/plan/schema.js';
import { stopReasonSchema } from '../../core/view/schema.js';
import { readDocument, refusal } from '../../platform/documents/document.js';

const { context, budget, replan, accept, tools, strategy } = startRequestSchema.shape;
const strategiesSchema = z.array(strategy.unwrap()).min(1);

/** What a suite sets for all its cases, and a case for itself. */
const settings = {
  strategies: strategiesSchema.optional(),
  context,
  budget,
  replan,
  tools,
  timeout: durationSchema.optional(),
  approve: z.array(z.enum(['approval', 'tool'])).optional(),
};

const caseSchema = z.strictObject({
  id: z.string().regex(/^[\w-]{1,100}$/, 'an id is made of 1 to 100 letters, digits, _ and -'),
  goal: z.string().trim().min(1),
  files: z.record(z.string(), z.string()).optional(),
  answers: z.array(z.string().min(1)).optional(),
  accept,
  ...settings,
  expect: z
    .strictObject({
      stopReason: z.array(stopReasonSchema).min(1).optional(),
      output: jsonSchema.optional(),
      contains: z.array(z.string().min(1)).optional(),
      checks: z.array(z.string().min(1)).optional(),
    })
    .optional(),
});

const suiteSchema = z.strictObject({
  description: z.string().optional(),
  ...settings,
  cases: z.array(caseSchema).min(1),
});

export type Case = z.infer<typeof caseSchema>;
export type Strategy = z.infer<typeof strategiesSchema>[number];

/** A suite's cases, with its settings filled in. Throws a RequestError whose problems have lines and columns. */
export async function loadSuite(path: string, warn?: (warnings: Problem[]) => void): Promise<Case[]> {
  const { value: raw, locate, written, warnings } = await readDocument(path);
  const { value, errors } = parseLoosely(suiteSchema, raw, { written });
  if (value) errors.push(...problemsOf(value.cases));
  if (!value || errors.length > 0) throw refusal(path, locate(errors));
  warn?.(warnings);
  const { cases, description, ...shared } = value;
  return cases.map((one) => ({ ...shared, ...one, budget: { ...shared.budget, ...one.budget } }));
}

function* problemsOf(cases: Case[]): Generator<Problem> {
  for (const [index, { id, files = {} }] of cases.entries()) {
    const first = cases.findIndex((other) => other.id === id);
    if (first < index) {
      const message = `case number ${first + 1} already has the id "${id}"; choose another`;
      yield { code: 'duplicate_id', path: formatPath(['cases', index, 'id']), message };
    }
    for (const name of Object.keys(files)) {
      if (!/^\.\.?(\/|$)|^\/|\/$|\0/.test(posix.normalize(name))) continue;
      const message = `"${name}" is not a file inside the case's folder; write a path such as src/sum.js`;
      yield { code: 'invalid_value', path: formatPath(['cases', index, 'files', name]), message };
    }
  }
}
