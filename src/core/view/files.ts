// How a run's files are shown. A path is relative to the run's workspace.
import { z } from 'zod';

const paths = z.array(z.string());

export const changedFileSchema = z.object({
  path: z.string(),
  change: z.enum(['added', 'modified', 'deleted']),
  added: z.int().describe('Lines.'),
  removed: z.int(),
  binary: z.boolean(),
  hidden: z.literal(true).optional().describe('A `read_file` rule covers it, so no diff shows its content.'),
});

export const branchSchema = z.object({
  name: z.string().describe("What it is called in the user's repository."),
  repository: z.string().describe('Its folder: `.`, or that of a submodule or a nested repository.'),
  tip: z.string(),
  commits: z
    .array(z.object({ id: z.string(), subject: z.string() }))
    .describe('The newest of its new commits.'),
  count: z.int().describe('How many new commits it has.'),
});

/** The subject of a `changes` gate. Its lists hold their first entries, and the run's diff has the rest. */
export type ChangesSubject = {
  /** Of all the changes and commits. An approval applies exactly these. */
  hash: string;
  total: { files: number; added: number; removed: number };
  files: ChangedFile[];
  diff: string;
  /** `diff` is only the beginning. */
  truncated: boolean;
  branches: Branch[];
  /** They changed in the copy, and will not be applied. */
  ignored: string[];
  /** They changed in the user's folder during unsandboxed calls. */
  escaped: string[];
  /** The user's edits collide there, so nothing can be applied yet. */
  conflicts: string[];
  /** A rejection with a comment sends the planner or the agent back to work. */
  revisable: boolean;
};

export const filesViewSchema = z.object({
  isolated: z.boolean().describe('The run works in a private copy.'),
  warnings: z
    .array(z.string())
    .describe('Why snapshots cannot be taken, or what isolation cannot hold back.'),
  touched: paths.describe('The first files that its calls changed. The changes route has the net result.'),
  unapplied: z.boolean().describe("Its copy has changed since it was last applied to the user's folder."),
  applied: z
    .literal(true)
    .optional()
    .describe('Files have been applied, whatever its copy has gained since.'),
  branches: z.array(z.string()).describe("Those that applying has added to the user's repository."),
  restored: z.boolean().describe('A restore has taken changes back, and has not been undone.'),
});

export type ChangedFile = z.infer<typeof changedFileSchema>;
export type Branch = z.infer<typeof branchSchema>;
export type FilesView = z.infer<typeof filesViewSchema>;
