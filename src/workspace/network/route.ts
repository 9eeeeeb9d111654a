// Whether a command may connect to a host, and at which addresses.
import { lookup } from 'node:dns/promises';
import { networkInterfaces } from 'node:os';
import ipaddr from 'ipaddr.js';
import { coversHost, spellsOutHost, splitHost } from '../../core/hosts.js';
import { isPrivateAddress, type Proxy, proxyFor } from '../../platform/proxy.js';
import { listeningPorts, type OwnServers } from './own-servers.js';

/** Where clouds serve a machine's credentials, apart from the link-local ranges. */
const METADATA = ['fd00:ec2::254', 'fd20:ce::254', '100.100.100.200', '168.63.129.16', '192.0.0.192'];

export interface Rules {
  hosts: string[];
  /** Those of `hosts` that only a wildcard has let through the gate. They count as that wildcard. */
  publicOnly: string[];
  own: OwnServers;
  /** The worker's own proxy variables. */
  env: Record<string, string | undefined>;
}

export type Resolve = (name: string) => Promise<string[]>;
/** The worker's proxy gets the name of a host that is spelled out, and otherwise the address that was checked. */
export type Route = { addresses: string[] } | { through: Proxy; to: string };

/** Its message is a whole sentence, for whoever wrote the command. */
export class HostRefused extends Error {}

const resolveByDns: Resolve = async (name) =>
  (await lookup(name, { all: true })).map(({ address }) => address);

/** `host` is a normal entry with a port. Throws a `HostRefused`, or the error of a name that cannot be looked up. */
export async function routeTo(
  { hosts, publicOnly, own, env }: Rules,
  scheme: 'http' | 'https',
  host: string,
  resolve: Resolve = resolveByDns,
): Promise<Route> {
  const shown = host.replace(/:(80|443)$/, '');
  // Before any lookup, since a name that is looked up has left the machine.
  if (!coversHost(hosts, host))
    throw new HostRefused(`${shown} was refused. To reach it, add "${shown}" to the list in \`network\`.`);
  const { name, ports } = splitHost(host);
  const spelled = hosts.filter((entry) => !publicOnly.includes(entry));
  const listed = ipaddr.isValid(bare(name)) ? 'address' : spellsOutHost(spelled, host) ? 'name' : 'wildcard';
  const through = proxyFor(new URL(`${scheme}://${host}`), env);
  // On some networks only the worker's proxy can look up outside names.
  const addresses = await addressesOf(name, resolve).catch((error: unknown) => {
    if (through) return [];
    throw error;
  });
  if (await isOwn(own, { name, port: ports[0] ?? '', addresses }, resolve))
    throw new HostRefused(`${shown} was refused: it is Belay's or Temporal's own port, which no list opens.`);
  const objection = objectionTo(addresses, listed);
  if (objection === undefined) {
    if (!through) return { addresses };
    const [first = ''] = addresses;
    const checked = `${first.includes(':') ? `[${first}]` : first}:${ports[0] ?? ''}`;
    return { through, to: listed === 'wildcard' ? checked : host };
  }
  const list = coversHost(publicOnly, host) ? 'permissions.hosts' : '`network`';
  const advice = listed === 'wildcard' ? ` It needs its exact name in ${list}.` : '';
  throw new HostRefused(`${shown} was refused: ${objection}.${advice}`);
}

/** What speaks against a host's addresses, given how it is listed. Pure. */
export function objectionTo(
  addresses: string[],
  listed: 'address' | 'name' | 'wildcard',
): string | undefined {
  if (listed === 'address') return undefined;
  const isMetadata = (address: string): boolean =>
    ipaddr.process(address).range() === 'linkLocal' || METADATA.includes(plain(address));
  if (addresses.some(isMetadata)) return 'it leads to a link-local or metadata address, which no name opens';
  if (listed === 'name') return undefined;
  if (addresses.length === 0) return 'it cannot be looked up here, so it may be private';
  return addresses.some(isPrivateAddress)
    ? 'it leads to a private address, which no wildcard opens'
    : undefined;
}

async function addressesOf(name: string, resolve: Resolve): Promise<string[]> {
  if (ipaddr.isValid(bare(name))) return [plain(bare(name))];
  // These names mean loopback whatever a name server says (RFC 6761).
  return /(^|\.)localhost$/.test(name) ? ['127.0.0.1', '::1'] : (await resolve(name)).map(plain);
}

/** A server on this machine may listen on all of its addresses, so they count as one. */
async function isOwn(
  own: OwnServers,
  { name, port, addresses }: { name: string; port: string; addresses: string[] },
  resolve: Resolve,
): Promise<boolean> {
  const isHere = addresses.some(isThisMachine);
  if (isHere && listeningPorts(own).includes(Number(port))) return true;
  for (const server of own.hosts.map(splitHost).filter(({ ports }) => ports.includes(port))) {
    if (server.name === name) return true;
    const theirs = await addressesOf(server.name, resolve).catch(() => []);
    if (theirs.some((address) => addresses.includes(address) || (isHere && isThisMachine(address))))
      return true;
  }
  return false;
}

function isThisMachine(address: string): boolean {
  if (['loopback', 'unspecified'].includes(ipaddr.process(address).range())) return true;
  return Object.values(networkInterfaces()).some((all) =>
    all?.some((each) => plain(each.address) === address),
  );
}

/** One spelling for each address, and IPv4 for one that IPv6 only wraps. */
function plain(address: string): string {
  return ipaddr.process(address).toString();
}

function bare(name: string): string {
  return name.replace(/^\[|\]$/g, '');
}
