// An HTTP proxy that forwards plain requests and opens tunnels, each by the route that was checked for it.
import { once } from 'node:events';
import { createServer, type IncomingMessage, request, type Server, type ServerResponse } from 'node:http';
import { connect, isIP, type Socket } from 'node:net';
import { type Duplex, pipeline } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import { normalHost, splitHost } from '../../core/hosts.js';
import { errorMessage } from '../../core/text.js';
import { codeOf } from '../../platform/error-code.js';
import { hostOf, type Proxy } from '../../platform/proxy.js';
import { HostRefused, type Resolve, type Route, routeTo, type Rules } from './route.js';

/** These are about one connection, and the host is that of the URL which was checked. */
const NOT_FORWARDED = /^(proxy-.*|connection|keep-alive|host|upgrade|expect)$/i;
const NO_HOST = 'This proxy takes an http:// URL, or CONNECT with a host and a port.';

/** `tell` hears of each host that was refused or could not be reached. */
export function proxyServer(rules: Rules, tell: (failure: string) => void, resolve?: Resolve): Server {
  function answerTo(host: string, error: unknown): { status: number; text: string } {
    const cause = codeOf(error) ?? errorMessage(error);
    const text = error instanceof HostRefused ? error.message : `${host} could not be reached (${cause}).`;
    tell(text);
    return { status: error instanceof HostRefused ? 403 : 502, text: `${text}\n` };
  }

  async function forward(asked: IncomingMessage, response: ServerResponse): Promise<void> {
    const url = /^http:/i.test(asked.url ?? '') && URL.canParse(asked.url ?? '') && new URL(asked.url ?? '');
    const host = url && hostIn(`${url.hostname}:${url.port || 80}`);
    if (!url || !host) return void response.writeHead(400).end(NO_HOST);
    try {
      const route = await routeTo(rules, 'http', host, resolve);
      const through = 'through' in route && route.to === host ? route.through : undefined;
      const socket = await (through ? dialProxy(through) : follow(route, host));
      const headers = [...forwarded(asked), 'Host', url.host, ...credentialsFor(through)];
      const path = `${through ? url.origin : ''}${url.pathname}${url.search}`;
      const sent = request({ method: asked.method, path, headers, createConnection: () => socket });
      if (response.destroyed) socket.destroy();
      response.on('close', () => socket.destroy());
      asked.pipe(sent.on('error', () => undefined));
      const [answer] = (await once(sent, 'response')) as [IncomingMessage];
      response.writeHead(answer.statusCode ?? 502, forwarded(answer)).flushHeaders();
      pipeline(answer, response, () => undefined);
    } catch (error) {
      if (response.destroyed) return;
      const { status, text } = answerTo(host, error);
      response.writeHead(status, { 'content-type': 'text/plain' }).end(text);
    }
  }

  async function tunnel({ url = '' }: IncomingMessage, client: Duplex, head: Buffer): Promise<void> {
    client.on('error', () => undefined);
    const refuse = ({ status, text }: { status: number; text: string }): void =>
      void client.resume().end(`HTTP/1.1 ${status} Not connected\r\nConnection: close\r\n\r\n${text}`);
    const host = hostIn(url);
    if (!host) return refuse({ status: 400, text: NO_HOST });
    try {
      const route = await routeTo(rules, 'https', host, resolve);
      const server = await follow(route, host);
      client.write('HTTP/1.1 200 Connected\r\n\r\n');
      server.write(head);
      pipeline(client, server, () => undefined);
      pipeline(server, client, () => undefined);
    } catch (error) {
      refuse(answerTo(host, error));
    }
  }

  // The command's own timeout bounds an upload.
  return createServer({ requestTimeout: 0 }, (asked, response) => void forward(asked, response)).on(
    'connect',
    (asked, client, head) => void tunnel(asked, client, head),
  );
}

function hostIn(authority: string): string | undefined {
  const host = normalHost(authority);
  return host !== undefined && /^[^*]+:\d+$/.test(host) ? host : undefined;
}

function forwarded({ rawHeaders }: IncomingMessage): string[] {
  return rawHeaders.filter((_text, index) => !NOT_FORWARDED.test(rawHeaders[index - (index % 2)] ?? ''));
}

function follow(route: Route, host: string): Promise<Socket> {
  return 'through' in route ? tunnelThrough(route.through, route.to) : dial(host, route.addresses);
}

/** Node tries the addresses in turn, and looks nothing up again. */
async function dial(host: string, addresses: string[]): Promise<Socket> {
  const all = addresses.map((address) => ({ address, family: isIP(address) }));
  const socket = connect({
    host: 'checked',
    port: Number(splitHost(host).ports[0]),
    allowHalfOpen: true,
    autoSelectFamily: true,
    lookup: (_name, _options, found) => process.nextTick(found, null, all),
  });
  await once(socket, 'connect');
  return socket;
}

async function dialProxy({ uri, variable }: Proxy): Promise<Socket> {
  const url = new URL(uri);
  const [host, isSecure] = [hostOf(url), url.protocol === 'https:'];
  const port = Number(url.port || (isSecure ? 443 : 80));
  const socket = isSecure
    ? connectTls({ host, port, servername: isIP(host) ? undefined : host })
    : connect({ host, port, allowHalfOpen: true });
  await once(socket, isSecure ? 'secureConnect' : 'connect').catch((error: unknown) => {
    throw new Error(`the worker's ${variable} gave ${codeOf(error) ?? 'no answer'}`);
  });
  return socket;
}

async function tunnelThrough(proxy: Proxy, host: string): Promise<Socket> {
  const socket = await dialProxy(proxy);
  const headers = ['Host', host, ...credentialsFor(proxy)];
  const sent = request({ method: 'CONNECT', path: host, headers, createConnection: () => socket }).end();
  const [{ statusCode = 0 }, , head] = (await once(sent, 'connect')) as [IncomingMessage, Socket, Buffer];
  if (statusCode === 200) {
    socket.unshift(head);
    return socket;
  }
  socket.destroy();
  throw new Error(`the worker's ${proxy.variable} answered ${statusCode}`);
}

function credentialsFor(proxy: Proxy | undefined): string[] {
  const { username = '', password = '' } = proxy ? new URL(proxy.uri) : {};
  if (username === '' && password === '') return [];
  const pair = Buffer.from(decodeURIComponent(`${username}:${password}`));
  return ['Proxy-Authorization', `Basic ${pair.toString('base64')}`];
}
