// Sends standard input to a trigger of this home's service, signed as GitHub would: node deliver.mjs TRIGGER EVENT
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';
import { buffer } from 'node:stream/consumers';

const [trigger, event] = process.argv.slice(2);
const { url } = JSON.parse(readFileSync(join(process.env.BELAY_HOME, 'service.json'), 'utf8'));
const body = await buffer(process.stdin);
const signature = createHmac('sha256', process.env.HOOK_SECRET).update(body).digest('hex');
const headers = { 'x-github-event': event, 'x-hub-signature-256': `sha256=${signature}` };
const response = await globalThis.fetch(`${url}/v1/triggers/${trigger}`, { method: 'POST', headers, body });
const answer = await response.text();
process.stdout.write(
  `${response.status} ${/^20[01]$/.test(response.status) ? JSON.parse(answer).id : answer}\n`,
);
