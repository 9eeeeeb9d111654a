import { z } from 'zod';

export const noticeSchema = z.object({
  type: z.enum([
    'no_worker',
    'backing_off',
    'disk_full',
    'workflow_failing',
    'not_archived',
    'commands_queued',
  ]),
  message: z.string(),
  until: z.string().describe('ISO 8601, UTC').optional(),
});

export type Notice = z.infer<typeof noticeSchema>;
