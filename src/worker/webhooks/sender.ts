import type { Client } from '@temporalio/client';
import { Webhook } from 'standardwebhooks';
import { isWebUrl } from '../../core/hosts.js';
import { writeJson } from '../../core/json-text.js';
import { parseRetryAfter } from '../../core/retry-after.js';
import type { Announcement, Delivery, Receipt } from '../../core/run/webhook-batch.js';
import { fetchByProxy, ProxyFailure } from '../../platform/proxy.js';
import { digest } from '../../platform/store/store.js';
import { poll } from '../../platform/waiting.js';
import { keyOf, type WebhookConfig } from './schema.js';

const TIMEOUT_MS = 15_000;
const GONE = 410;
/** At least 24 bytes, as the convention asks. */
const SECRET = /^(whsec_)?([A-Za-z\d+/]{4}){8,}([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?$/;
const CLOSING_WAIT_MS = 15_000;

interface SenderOptions {
  webhooks: WebhookConfig[];
  env: NodeJS.ProcessEnv;
  ownUrl: () => string | undefined;
  /** Resolves once the execution has closed, or soon anyway. */
  closed: (run: string, execution: string) => Promise<void>;
  log: (line: string) => void;
}

/** Makes one attempt. No receipt and no line of the log holds a URL, a secret or the receiver's words. */
export type WebhookSender = (delivery: Delivery) => Promise<Receipt>;

export function openWebhookSender({ webhooks, env, ownUrl, closed, log }: SenderOptions): WebhookSender {
  for (const [index, webhook] of webhooks.entries()) {
    const target = targetOf(webhook, env);
    if (typeof target === 'string') log(`webhooks[${index}] ${target}`);
  }

  return async (delivery) => {
    const { run, execution, news, webhook: key } = delivery;
    const index = webhooks.findIndex((webhook) => keyOf(webhook) === key);
    const webhook = webhooks[index];
    const failed = (
      why: string,
      more?: Pick<Receipt & { delivered: false }, 'final' | 'retryAfterMs'>,
    ): Receipt => {
      const problem = `${webhook ? `webhooks[${index}]` : `Webhook ${key}`} ${why}`;
      log(`${news.type} of run ${run.id} was not delivered: ${problem}`);
      return { delivered: false, problem, ...more };
    };
    if (!webhook) return failed("is not in this worker's config.");
    const target = targetOf(webhook, env);
    if (typeof target === 'string') return failed(target);
    // A receiver that asks about the run must find it ended.
    if ('stopReason' in news) await closed(run.id, execution);

    const id = `msg_${digest(JSON.stringify([run.id, news.seq, news.at, key]), 32)}`;
    const body = bodyOf(delivery, webhook.format ?? 'standard', env.BELAY_PUBLIC_URL || ownUrl());
    try {
      const { ok, status, headers } = await post(target, id, body);
      if (ok) return { delivered: true };
      const retryAfterMs = parseRetryAfter(headers.get('retry-after'), Date.now()) ?? 0;
      return failed(`answered ${status}.`, status === GONE ? { final: true } : { retryAfterMs });
    } catch (error) {
      return failed(`gave no answer (${innermostCode(error)}).`);
    }
  };
}

interface Target {
  url: string;
  signer: Webhook | null;
}

/** A string says what is wrong. */
function targetOf({ url, urlEnv, secretEnv }: WebhookConfig, env: NodeJS.ProcessEnv): Target | string {
  const address = url ?? env[urlEnv ?? ''] ?? '';
  if (!isWebUrl(address))
    return `has no URL. Set ${urlEnv} to an http or https URL without a user or password, and restart.`;
  if (secretEnv === undefined) return { url: address, signer: null };
  const secret = env[secretEnv]?.trim() ?? '';
  if (SECRET.test(secret)) return { url: address, signer: new Webhook(secret) };
  return `has no secret. Set ${secretEnv} to "whsec_" and at least 24 random bytes in base64, and restart.`;
}

async function post({ url, signer }: Target, id: string, body: string): Promise<Response> {
  const now = new Date();
  const headers = {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
    ...(signer && { 'webhook-signature': signer.sign(id, now, body) }),
  };
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetchByProxy(url, { method: 'POST', headers, body, redirect: 'manual', signal });
  await response.body?.cancel().catch(() => undefined);
  return response;
}

/** Not the message, which may quote the address. */
function innermostCode(error: unknown): string {
  if (!(error instanceof Error)) return 'unknown';
  if (error instanceof ProxyFailure) return error.message;
  if ('code' in error && typeof error.code === 'string') return error.code;
  return error.cause instanceof Error ? innermostCode(error.cause) : error.name;
}

/** A run hands over the news of its end just before it closes. This waits out that moment. */
export async function awaitClosing(client: Client, run: string, execution: string): Promise<void> {
  const handle = client.workflow.getHandle(run, execution);
  const deadline = Date.now() + CLOSING_WAIT_MS;
  async function hasClosed(): Promise<boolean> {
    const description = await client.withDeadline(deadline, () => handle.describe()).catch(() => undefined);
    return description?.status.name !== 'RUNNING';
  }
  await poll(hasClosed, { everyMs: 100, forMs: CLOSING_WAIT_MS });
}

interface Links {
  run: string;
  inbox: string;
}

/** `base` is the console's address, if it is known. */
function bodyOf(delivery: Delivery, format: 'standard' | 'slack', base: string | undefined): string {
  const root = base?.replace(/\/+$/, '');
  // A refused firing has no run to show.
  const links =
    root && delivery.news.type !== 'schedule.refused'
      ? { run: `${root}/#/runs/${encodeURIComponent(delivery.run.id)}`, inbox: `${root}/#/inbox` }
      : null;
  return writeJson(format === 'slack' ? slack(delivery, links) : standard(delivery, links));
}

function standard({ run, news: { type, at, ...rest } }: Delivery, links: Links | null): object {
  return { type, timestamp: at, data: { run, ...rest, links } };
}

/** Users' text goes in `plain_text`, where Slack makes no mention, link or emphasis of it. */
function slack({ run, news }: Delivery, links: Links | null): object {
  const isGate = news.type === 'gate.opened';
  const [headline, ...details] = linesOf(run.id, news);
  const lines = [headline, run.goal ?? run.flow, ...details];
  const blocks: object[] = lines.flatMap((line) =>
    line?.trim() ? { type: 'section', text: { type: 'plain_text', text: escape(line), emoji: false } } : [],
  );
  if (links) {
    const inbox = isGate ? `<${escape(links.inbox)}|Open the inbox> · ` : '';
    blocks.push({
      type: 'section',
      text: { type: 'mrkdwn', text: `${inbox}<${escape(links.run)}|See the run>` },
    });
  }
  return { text: escape(headline), blocks, unfurl_links: false };
}

function linesOf(run: string, news: Announcement): [string, ...(string | null | undefined)[]] {
  if (news.type === 'gate.opened')
    return [`Run ${run} needs a decision (${news.gate.kind})`, news.gate.message];
  if (news.type === 'schedule.refused')
    return [`Schedule ${news.schedule} could not start its run`, news.error];
  return [`Run ${run} ${news.type.slice('run.'.length)}`, news.error, ...filesLines(news)];
}

function filesLines({ files }: Extract<Announcement, { stopReason: unknown }>): (string | undefined)[] {
  const changed = files?.touched.length ? `Changed: ${files.touched.join(', ')}`.slice(0, 500) : undefined;
  return [
    changed && `${changed}\nbelay diff shows the changes, and belay restore takes them back.`,
    files?.warning,
  ];
}

function escape(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
