// Runs inside the sandbox, where it is the only file of Belay's, and joins ports to the proxy's socket. It checks nothing.
import { once } from 'node:events';
import { request } from 'node:http';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { pipeline } from 'node:stream';

export interface BridgeSettings {
  socket: string;
  /** The socket of an outside agent's gateway. */
  gateway?: string;
  /** The listed ports of the machine's loopback. Many programs never take those to a proxy, so each is opened here too. */
  loopback: { name: string; port: number }[];
  /** The names of loopback that must go to the proxy. */
  proxied: string[];
}

const {
  socket: socketPath,
  gateway,
  loopback,
  proxied,
} = JSON.parse(process.env.BELAY_NETWORK ?? '') as BridgeSettings;

function join(a: Socket, b: Socket): void {
  pipeline(a, b, () => undefined);
  pipeline(b, a, () => undefined);
}

async function listen(host: string, port: number, serve: (client: Socket) => void): Promise<number> {
  const server = createServer({ allowHalfOpen: true }, serve).listen(port, host);
  await once(server, 'listening');
  return (server.address() as AddressInfo).port;
}

/** Gives the URL of a new port that leads to the socket. */
async function bridge(path: string): Promise<string> {
  const port = await listen('127.0.0.1', 0, (client) => join(client, connect({ path, allowHalfOpen: true })));
  return `http://127.0.0.1:${port}`;
}

function tunnel(client: Socket, path: string): void {
  client.on('error', () => undefined);
  request({
    method: 'CONNECT',
    path,
    createConnection: () => connect({ path: socketPath, allowHalfOpen: true }),
  })
    .on('error', () => client.destroy())
    .on('connect', ({ statusCode }, proxy, head) => {
      if (statusCode !== 200) return void [client, proxy].map((each) => each.destroy());
      client.write(head);
      join(client, proxy);
    })
    .end();
}

// A command that ends its own Node programs by name spares this one.
process.title = 'belay-bridge';
for (const { name, port } of loopback) {
  const address = name === 'localhost' ? '127.0.0.1' : name.replace(/^\[|\]$/g, '');
  await listen(address, port, (client) => tunnel(client, `${name}:${port}`)).catch(
    (error: NodeJS.ErrnoException) => {
      // A server of the step's own keeps its port. A privileged port is left to the proxy.
      if (error.code !== 'EADDRINUSE') proxied.push(name === 'localhost' ? name : address);
    },
  );
}
const url = await bridge(socketPath);
const direct = ['localhost', '127.0.0.1', '::1', '0.0.0.0']
  .filter((name) => !proxied.includes(name))
  .join(',');
const variables = Object.entries({
  http_proxy: url,
  https_proxy: url,
  all_proxy: url,
  no_proxy: direct,
  // These win over a proxy in the user's own settings, which the sandbox cannot reach.
  npm_config_proxy: url,
  npm_config_https_proxy: url,
  npm_config_noproxy: direct,
}).flatMap(([name, value]) => [`${name}=${value}`, `${name.toUpperCase()}=${value}`]);
if (gateway !== undefined) variables.push(`BELAY_GATEWAY_URL=${await bridge(gateway)}/v1`);
process.stdout.write([...variables, 'NODE_USE_ENV_PROXY=1', '', ''].join('\n'));
