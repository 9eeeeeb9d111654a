import { z } from 'zod';
import { LONGEST_COMMAND_SECONDS } from '../core/limits.js';
import { networkSchema } from '../core/plan/schema.js';
import { CallFailure } from '../core/run/call.js';
import type { Tool } from './tool.js';

const input = z.strictObject({
  command: z.string().min(1).describe('A bash command line or script.'),
  timeout: z.number().positive().max(LONGEST_COMMAND_SECONDS).optional().describe('In seconds. Default 600.'),
  background: z
    .boolean()
    .optional()
    .describe(
      'Keep it running until your step ends, such as a server that later calls reach on localhost, with no network.',
    ),
  network: networkSchema
    .optional()
    .describe(
      'The outside hosts it needs, as in ["pypi.org", "*.example.org"]. A person may be asked. Use true only if a list cannot work.',
    ),
});

/** Only a declaration: the command runner carries out its calls, as it does a `bash` step's. */
export const bashTool: Tool<z.infer<typeof input>> = {
  name: 'bash',
  description:
    'Runs a bash command in the workspace and returns all that it prints. An exit status other than 0 is a failure. ' +
    'Each call starts a new shell without a terminal, so cd and variables do not carry over and nothing can prompt. ' +
    'To read, search or change files, prefer the file tools.',
  input,
  effect: 'once',
  run() {
    throw new CallFailure('internal', 'bash calls belong to the command runner.');
  },
};
