import { z } from 'zod';
import { normalHosts } from '../../core/hosts.js';
import { hostsSchema } from '../../core/plan/schema.js';
import { parseRule } from './rules.js';

/** These take no command, path or URL, so a pattern on them would never match. */
const NO_PATTERN = /^(calc|numbers)$|__/;

const rules = z.array(
  z
    .string()
    .refine((text) => parseRule(text), 'expected a rule such as "read_file" or "bash(git push*)"')
    .refine((text) => {
      const rule = parseRule(text);
      return rule?.pattern === undefined || !NO_PATTERN.test(rule.tool);
    }, 'a pattern is for a command, a path or a URL, and this tool has none; name the tool alone'),
);

export const permissionsSchema = z.strictObject({
  mode: z
    .enum(['read_only', 'workspace_write', 'full_access'])
    .optional()
    .describe('What calls can reach. Default workspace_write.'),
  approval: z
    .enum(['ask', 'safe', 'auto'])
    .optional()
    .describe("Which of a model's calls wait for a person. Default safe."),
  allow: rules.optional().describe('Calls that run unasked: TOOL or TOOL(GLOB).'),
  ask: rules.optional().describe('Calls that always wait for a person.'),
  deny: rules.optional().describe('Calls that never run.'),
  hosts: hostsSchema
    .optional()
    .describe(
      "Hosts that a model's command may reach unasked. Once set, its `network: true` means these only.",
    ),
});

/** With the defaults filled in. `hosts` has none: an empty list is not the same as no list. */
export const filledPermissionsSchema = permissionsSchema.required().partial({ hosts: true });

export type Permissions = z.infer<typeof filledPermissionsSchema>;

export function permissionsOf(written: z.infer<typeof permissionsSchema> = {}): Permissions {
  const { mode = 'workspace_write', approval = 'safe', allow = [], ask = [], deny = [], hosts } = written;
  return { mode, approval, allow, ask, deny, ...(hosts && { hosts: normalHosts(hosts) }) };
}
