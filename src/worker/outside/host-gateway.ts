// The gateway as an outside agent meets it. It holds no provider's key: each request waits for a worker's answer.
import { timingSafeEqual } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { readJson } from '../../core/json-text.js';
import { own } from '../../core/json.js';
import { GatewayError } from '../../models/gateway/errors.js';
import { isSideRequest } from '../../models/gateway/phase.js';
import { type Wire, WIRES } from '../../models/gateway/wires.js';
import { digest } from '../../platform/store/store.js';
import type { Answer } from './mailbox.js';

/** By their ends, since some clients add `/v1` to the base URL and some don't. */
const ROUTES = ['/chat/completions', '/responses', '/messages', '/messages/count_tokens'];
const BODY_BYTES = 32 * 2 ** 20;
/** Each holds a body in memory. */
const MOST_CONNECTIONS = 32;
/** Clients give up on a silent server, and a long reply or a gate takes minutes. */
const KEEP_ALIVE_MS = 30_000;

export interface ModelAsk {
  route: string;
  body: string;
  /** It is no request for a title, a summary or a count. */
  isTurn: boolean;
  /** The client has left. */
  signal: AbortSignal;
}

/** All three wires' clients read this shape. */
export function refusal(status: number, message: string): Answer {
  const body = JSON.stringify({ type: 'error', error: { type: 'invalid_request_error', message } });
  return { status, type: 'application/json', body };
}

export function gatewayServer(key: string, ask: (request: ModelAsk) => Promise<Answer>): Server {
  async function answer(request: IncomingMessage, response: ServerResponse): Promise<Answer> {
    const { authorization = '', 'x-api-key': apiKey = '' } = request.headers;
    const isKey = (text: string): boolean =>
      timingSafeEqual(Buffer.from(digest(text)), Buffer.from(digest(key)));
    if (![authorization.replace(/^bearer /i, ''), String(apiKey)].some(isKey))
      return refusal(401, 'Send the key that is in BELAY_GATEWAY_KEY.');
    const route = ROUTES.find((end) => request.url?.split('?')[0]?.endsWith(end));
    if (request.method !== 'POST' || route === undefined)
      return refusal(404, `A step's gateway takes only POST at ${ROUTES.join(', ')}.`);
    const body = await receive(request);
    if (body === undefined) return refusal(413, `A request may have ${BODY_BYTES / 2 ** 20} MB.`);
    const asked = { route: `/v1${route}`, body };
    const { stream, isTurn } = glanceAt(asked);
    const left = new AbortController();
    response.on('close', () => left.abort());
    const keepAlive = setInterval(() => {
      if (!stream) return;
      if (!response.headersSent) response.writeHead(200, { 'content-type': 'text/event-stream' });
      response.write(': waiting\n\n');
    }, KEEP_ALIVE_MS);
    return ask({ ...asked, isTurn, signal: left.signal }).finally(() => clearInterval(keepAlive));
  }

  const server = createServer((request, response) => {
    answer(request, response).then(
      ({ status, type, body }) => {
        if (!response.headersSent) response.writeHead(status, { 'content-type': type }).end(body);
        else response.end(status === 200 ? body : `event: error\ndata: ${body}\n\n`);
      },
      () => response.destroy(),
    );
  });
  return Object.assign(server, { maxConnections: MOST_CONNECTIONS });
}

async function receive(request: AsyncIterable<Buffer>): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of request) if ((bytes += chunk.length) <= BODY_BYTES) chunks.push(chunk);
  return bytes > BODY_BYTES ? undefined : Buffer.concat(chunks).toString();
}

export function wireOf({ route }: Pick<ModelAsk, 'route'>): Wire {
  return own<Wire>(WIRES, route) ?? WIRES['/v1/messages'];
}

export function bodyOf({ body }: Pick<ModelAsk, 'body'>): unknown {
  try {
    return readJson(body);
  } catch {
    throw new GatewayError(400, 'The body is not JSON.');
  }
}

function glanceAt(asked: Pick<ModelAsk, 'route' | 'body'>): { stream: boolean; isTurn: boolean } {
  if (asked.route.endsWith('/count_tokens')) return { stream: false, isTurn: false };
  try {
    const { stream, request } = wireOf(asked).read(bodyOf(asked));
    return { stream, isTurn: !isSideRequest(request) };
  } catch {
    // A worker says what is wrong with it.
    return { stream: false, isTurn: true };
  }
}
