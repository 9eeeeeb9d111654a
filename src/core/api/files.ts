// What can be asked about a run's files. A path is relative to the run's workspace.
import { z } from 'zod';
import { budgetSchema } from '../plan/schema.js';
import { branchSchema, changedFileSchema } from '../view/files.js';
import { runIdSchema } from './requests.js';

const paths = z.array(z.string());
const headSchema = z.object({ branch: z.string().nullable(), commit: z.string().nullable() });

const gitChangeSchema = z.object({
  before: headSchema,
  after: headSchema,
  command: z
    .string()
    .nullable()
    .describe('Returns the branch and the commit. Null if they are as they were.'),
  unstaged: z.boolean().describe('What was staged before the run no longer is. `diff?staged=true` has it.'),
});

/** The answer of `GET /v1/runs/:id/changes`. */
export const changesSchema = z.object({
  items: z.array(changedFileSchema),
  next: z.string().nullable(),
  total: z.object({ files: z.int(), added: z.int(), removed: z.int() }).describe('Over all pages.'),
  git: gitChangeSchema
    .nullable()
    .describe("Null unless the run's calls moved HEAD or changed what is staged."),
  leftOut: z
    .array(z.object({ path: z.string(), why: z.enum(['ignored', 'too_large', 'unreadable']) }))
    .describe('The first of the paths that snapshots do not hold.'),
  escaped: paths.describe(
    "Of an isolated run: what changed in the user's folder during its unsandboxed calls.",
  ),
});

export const diffQuerySchema = z.strictObject({
  step: z.string().min(1).optional(),
  path: z.string().min(1).optional().describe('A file, or a folder.'),
  staged: z.stringbool().optional().describe('What was staged before the run, for `git apply --cached`.'),
});

/** The body of `POST /v1/runs/:id/restore`. */
export const restoreRequestSchema = z.strictObject({
  to: z
    .string()
    .min(1)
    .optional()
    .describe('Keeps the changes of this step and of those that ended before it.'),
  paths: z.array(z.string().min(1)).min(1).optional().describe('Only these files or folders.'),
  dryRun: z.boolean().optional().describe('Answers what would be restored, and changes nothing.'),
  force: z.boolean().optional().describe("Also restores files where the user's later edits collide."),
  undo: z.boolean().optional().describe('Takes the latest restore back.'),
});

export const restoredSchema = z.object({
  restored: paths,
  conflicts: paths.describe("Left alone, since the user's edits collide with the run's."),
  git: gitChangeSchema.nullable(),
  notes: z.array(z.string()).describe('What the user should know.'),
});

/** The body of `POST /v1/runs/:id/apply`. */
export const applyRequestSchema = z.strictObject({
  dryRun: z.boolean().optional().describe('Answers what would be applied, and changes nothing.'),
  force: z.boolean().optional().describe('Also applies a copy in which protected files were changed.'),
});

export const appliedSchema = z.object({
  applied: paths,
  conflicts: paths.describe('If there is one, no file was changed.'),
  branches: z.array(branchSchema),
  ignored: paths.describe('They changed in the copy, and are not applied.'),
});

/** The body of `POST /v1/runs/:id/fork`. */
export const forkRequestSchema = z.strictObject({
  after: z.string().min(1).describe('A completed step. The new run begins at the moment of its end.'),
  id: runIdSchema.optional().describe('The same id with the same request returns the same run.'),
  message: z.string().trim().min(1).max(20_000).optional().describe('For its planner and its agents.'),
  budget: budgetSchema.optional(),
});

export type Changes = z.infer<typeof changesSchema>;
export type GitChange = z.infer<typeof gitChangeSchema>;
export type DiffQuery = z.infer<typeof diffQuerySchema>;
export type RestoreRequest = z.infer<typeof restoreRequestSchema>;
export type Restored = z.infer<typeof restoredSchema>;
export type ApplyRequest = z.infer<typeof applyRequestSchema>;
export type Applied = z.infer<typeof appliedSchema>;
export type ForkRequest = z.infer<typeof forkRequestSchema>;
