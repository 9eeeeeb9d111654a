// What a tool of `belay mcp` is, and how its answer or its failure is put to a model.
import type { z } from 'zod';
import { type BelayClient, BelayError } from '../../client/client.js';
import { RequestError } from '../../core/api/request-error.js';
import type { Problem } from '../../core/plan/schema.js';
import { clip, errorMessage } from '../../core/text.js';
import type { Context } from '../context.js';
import { problemLine } from '../failure.js';

const MOST_PROBLEMS = 30;

export interface ToolCall {
  context: Context;
  /** Starts the service if need be. */
  client: () => Promise<BelayClient>;
  /** Aborted once the agent has given the call up. */
  signal: AbortSignal;
  /** When the call came. Its wait is counted from then. */
  startMs: number;
  progress: (message: string) => void;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> {
  name: string;
  description: string;
  input: Input;
  readOnly: boolean;
  run(input: z.output<Input>, call: ToolCall): Promise<string>;
}

/** Types `run` by `input`. */
export function tool<Input extends z.ZodObject>(definition: Tool<Input>): Tool {
  return definition;
}

export function problemList(heading: string, problems: Problem[]): string[] {
  if (problems.length === 0) return [];
  const more = problems.length - MOST_PROBLEMS;
  return [
    heading,
    ...problems.slice(0, MOST_PROBLEMS).map((problem) => `- ${clip(problemLine(problem), 600)}`),
    ...(more > 0 ? [`- and ${more} more`] : []),
  ];
}

export function describeFailure(error: unknown): string {
  const message = errorMessage(error);
  const problems = error instanceof BelayError || error instanceof RequestError ? error.errors : [];
  const status = error instanceof BelayError ? error.status : undefined;
  if (status === 422 && problems.length > 0)
    return problemList('Nothing was done. Mend these, and call again:', problems).join('\n');
  const untold = problems.filter((problem) => !message.includes(problem.message));
  return [message, ...problemList('Problems:', untold), ...adviceOn(status)].join('\n');
}

function adviceOn(status: number | undefined): string[] {
  if (status === 401 || status === 403) return ['Only the user can give this server a token that may do it.'];
  return status === 404 ? ["list_runs gives the ids of runs, and run_status those of a run's steps."] : [];
}
