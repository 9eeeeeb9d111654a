import { z } from 'zod';
import { isWebUrl } from '../../core/hosts.js';
import { type Subscription, WEBHOOK_EVENTS } from '../../core/run/webhook-batch.js';
import { digest } from '../../platform/store/store.js';

const MOST_WEBHOOKS = 20;

// Refinements, not patterns, so that a URL or a secret pasted here is not repeated in a message.
const variable = z
  .string()
  .refine((name) => /^(?!whsec_)[A-Za-z_]\w*$/.test(name), 'expected the name of a variable, not its value');

const webhookSchema = z
  .strictObject({
    url: z.string().refine(isWebUrl, 'expected an http or https URL without a user or password').optional(),
    urlEnv: variable.optional().describe('The name of the variable that holds the URL, instead of url.'),
    secretEnv: variable.optional().describe('The name of the variable that holds the signing secret.'),
    events: z.array(z.enum(WEBHOOK_EVENTS)).min(1).optional().describe('Default: all of them.'),
    format: z.enum(['standard', 'slack']).optional().describe('Default: standard.'),
  })
  .refine(
    ({ url, urlEnv }) => (url === undefined) !== (urlEnv === undefined),
    'give exactly one of "url" and "urlEnv"',
  )
  .refine(
    ({ secretEnv, format }) => secretEnv !== undefined || format === 'slack',
    'give "secretEnv": only the slack format may go unsigned',
  );

export type WebhookConfig = z.infer<typeof webhookSchema>;

export const webhooksSchema = z
  .array(webhookSchema)
  .max(MOST_WEBHOOKS)
  .refine(
    (webhooks) => new Set(webhooks.map(keyOf)).size === webhooks.length,
    'two webhooks have the same URL and format; list their events in one',
  );

/** Names a webhook in history without giving away its URL, wherever it stands in the list. */
export function keyOf({
  url,
  urlEnv,
  format = 'standard',
}: Pick<WebhookConfig, 'url' | 'urlEnv' | 'format'>): string {
  return digest(`${format} ${url ?? urlEnv}`, 12);
}

export function subscriptionOf(webhook: WebhookConfig): Subscription {
  return { key: keyOf(webhook), events: webhook.events ?? [...WEBHOOK_EVENTS] };
}

export function webhookVariables(webhooks: WebhookConfig[]): string[] {
  return webhooks.flatMap(({ urlEnv, secretEnv }) => [urlEnv ?? [], secretEnv ?? []].flat());
}
