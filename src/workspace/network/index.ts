// A command with a list of hosts has no network but a proxy of its own. The proxy runs in the supervisor's job and
// listens on a unix socket. Inside the sandbox, a bridge joins a port to that socket.
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { splitHost } from '../../core/hosts.js';
import type { BridgeSettings } from './bridge.js';
import type { ProxySettings } from './proxy.js';
import type { Rules } from './route.js';

const INSIDE = '/dev/belay';
const SOCKET = 'proxy.sock';
const GATEWAY = `${INSIDE}/gateway.sock`;
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

interface Proxied {
  /** Goes before the program that starts the sandbox, which runs with `env`. */
  outer: string[];
  env: Record<string, string>;
  /** For bubblewrap. */
  options: string[];
  /** Goes before the command's shell, which must be able to see the folders of `programs`. */
  inner: string[];
  programs: string[];
}

/**
 * What gives a sandboxed command its proxy, if it has `rules`. `folder` is the command's own, in the spool. An
 * outside agent also gets a port that leads to the socket of its `gateway`.
 */
export function proxied(rules: Rules | undefined, folder: string, gateway?: string): Proxied {
  if (!rules) return { outer: [], env: {}, options: [], inner: [], programs: [] };
  const own = (name: string): string => fileURLToPath(new URL(name, import.meta.url));
  const [beside, bridge, socket] = [`${INSIDE}/beside.sh`, `${INSIDE}/bridge.mjs`, `${INSIDE}/${SOCKET}`];
  const hosts = rules.hosts.map(splitHost);
  const inside: BridgeSettings = {
    socket,
    gateway: gateway && GATEWAY,
    loopback: hosts
      .filter(({ name }) => LOOPBACK.test(name))
      .flatMap(({ name, ports }) => ports.map((port) => ({ name, port: Number(port) }))),
    // In NO_PROXY, a name also stands for those below it.
    proxied: hosts.some(({ name }) => name.endsWith('.localhost')) ? ['localhost'] : [],
  };
  const outside: ProxySettings = { ...rules, socket: join(folder, SOCKET) };
  return {
    outer: ['bash', own('beside.sh'), process.execPath, own('proxy.js')],
    env: { BELAY_NETWORK: JSON.stringify(outside) },
    options: [
      ...['--ro-bind', own('beside.sh'), beside, '--ro-bind', own('bridge.js'), bridge],
      ...['--ro-bind', outside.socket, socket, '--setenv', 'BELAY_NETWORK', JSON.stringify(inside)],
      ...(gateway === undefined ? [] : ['--ro-bind', gateway, GATEWAY]),
    ],
    inner: ['bash', beside, process.execPath, bridge],
    programs: [dirname(process.execPath)],
  };
}
