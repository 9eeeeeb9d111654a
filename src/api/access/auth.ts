import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { isIP } from 'node:net';
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { LRUCache } from 'lru-cache';
import { LIVE_PROTOCOL } from '../../core/api/live.js';
import { repeat } from '../../platform/waiting.js';
import { HttpProblem } from '../problems.js';
import type { Caller, Keyring } from './keyring.js';
import { RateLimit } from './rate.js';
import { requireRole, roleFor } from './roles.js';

declare module 'fastify' {
  interface FastifyRequest {
    caller: Caller;
  }
}

const BURST_SECONDS = 10;
const WRONG_TOKENS = { perSecond: 0.2, burst: 20 };
const RECHECK_MS = 1000;
const MOST_REMEMBERED = 10_000;

export interface Access {
  keyring: Keyring;
  /** Names that the service answers to, besides localhost and addresses. */
  allowedHosts: string[];
  /** For each token. */
  requestsPerSecond: number;
}

/** Judges every request's host, token, rate and role, before its body is read. Gives the tokens' rates. */
export function guardRoutes(app: FastifyInstance, access: Access, host: string): RateLimit {
  const { keyring, allowedHosts, requestsPerSecond } = access;
  const authenticate = authenticator(keyring);
  const rate = new RateLimit(requestsPerSecond, requestsPerSecond * BURST_SECONDS);
  app.decorateRequest('caller');
  const watch = watchAnswers(app, keyring);
  app.addHook('onRequest', async (request, reply) => {
    const { method, routeOptions, headers } = request;
    const role = routeOptions.url === undefined ? 'viewer' : roleFor(method, routeOptions.url);
    if (role === 'anyone') return;
    await keyring.refresh?.();
    checkHost(headers, allowedHosts, host.toLowerCase());
    const caller = (request.caller = authenticate(request, reply));

    const limit = `${rate.perSecond} requests a second. BELAY_RATE_LIMIT raises that.`;
    refuseFor(rate.waitSeconds(caller.name), reply, `The token "${caller.name}" is over its ${limit}`);
    rate.spend(caller.name);

    const route = `${method} ${routeOptions.url}`;
    if (role === undefined) throw new HttpProblem(403, `No role has been given the route ${route}.`);
    requireRole(caller, role, route);
    if (method === 'GET') watch(reply.raw, tokenOf(request) ?? '');
  });
  return rate;
}

/** An event stream or a log may stay open for days, and must not outlast its token. */
function watchAnswers(
  app: FastifyInstance,
  keyring: Keyring,
): (answer: ServerResponse, token: string) => void {
  const open = new Map<ServerResponse, string>();
  const closing = new AbortController();
  async function cutRevoked(): Promise<void> {
    if (open.size > 0) await keyring.refresh?.();
    for (const [answer, token] of open) if (!keyring.identify(token)) answer.destroy();
  }
  void repeat(cutRevoked, { everyMs: RECHECK_MS, signal: closing.signal, ref: false });
  app.addHook('onClose', () => closing.abort());
  return (answer, token) => {
    if (answer.destroyed) return;
    open.set(answer, token);
    answer.once('close', () => open.delete(answer));
  };
}

const isGateway = (url: string): boolean => url.startsWith('/gateway/');

function tokenOf({ url, headers }: FastifyRequest): string | undefined {
  const [protocol, session] = headers['sec-websocket-protocol']?.split(/, */) ?? [];
  const bearer = /^Bearer +(.+)$/i.exec(headers.authorization ?? '')?.[1];
  // Anthropic's clients send their key in a header of its own.
  const key = isGateway(url) ? headers['x-api-key']?.toString() : undefined;
  return bearer ?? key ?? (protocol === LIVE_PROTOCOL ? session : undefined);
}

function authenticator(keyring: Keyring): (request: FastifyRequest, reply: FastifyReply) => Caller {
  const failures = new RateLimit(WRONG_TOKENS.perSecond, WRONG_TOKENS.burst);
  const known = new LRUCache<string, true>({ max: MOST_REMEMBERED });
  return (request, reply) => {
    const { ip, url } = request;
    const given = tokenOf(request);
    const caller = given === undefined ? undefined : keyring.identify(given);
    const visitor = `${ip} ${caller?.name}`;
    // A guesser must not lock out those who already work from its address, as all do behind a proxy.
    if (caller && known.get(visitor)) return caller;
    refuseFor(failures.waitSeconds(ip), reply, 'Too many wrong tokens have come from this address.');
    if (caller) {
      known.set(visitor, true);
      return caller;
    }
    if (given !== undefined) failures.spend(ip);
    reply.header('www-authenticate', 'Bearer realm="belay"');
    const cause = given === undefined ? 'The request has no bearer token.' : 'The bearer token is wrong.';
    const which = "the service's BELAY_TOKEN, the token in its home, or a token that its config names";
    const header = `"Authorization: Bearer TOKEN"${isGateway(url) ? ' or "x-api-key: TOKEN"' : ''}`;
    throw new HttpProblem(401, `${cause} Send ${header} with ${which}.`);
  };
}

function refuseFor(waitSeconds: number, reply: FastifyReply, why: string): void {
  if (waitSeconds === 0) return;
  reply.header('retry-after', waitSeconds);
  throw new HttpProblem(429, `${why} Try again in ${waitSeconds} s.`);
}

/** Keeps other sites' pages out: those that point a name of theirs at this machine, and those that call across origins. */
function checkHost(
  { host = '', origin }: IncomingHttpHeaders,
  allowed: readonly string[],
  own: string,
): void {
  const advice = 'If that name is yours, add it to BELAY_ALLOWED_HOSTS.';
  const name = parseUrl(`http://${host}`)?.hostname ?? '';
  // Nobody else can serve a page from localhost or from this machine's address.
  if (
    name !== 'localhost' &&
    name !== own &&
    !isIP(name.replace(/^\[|\]$/g, '')) &&
    !allowed.includes(name)
  ) {
    throw new HttpProblem(403, `This service does not answer to the host "${host}". ${advice}`);
  }
  if (origin === undefined) return;
  const page = parseUrl(origin);
  if (page && (page.host === host.toLowerCase() || allowed.includes(page.hostname))) return;
  throw new HttpProblem(403, `A page from the origin "${origin}" may not call this service. ${advice}`);
}

function parseUrl(url: string): URL | undefined {
  return URL.canParse(url) ? new URL(url) : undefined;
}
