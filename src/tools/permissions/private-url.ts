import { isIP } from 'node:net';
import { isPrivateAddress } from '../../platform/proxy.js';
import { hostnameIn, namesHost, rulesFor } from './rules.js';
import type { Permissions } from './schema.js';

/** A URL up to the end of its host and port, as far as no reference can change them. */
const LITERAL_START = /^https?:\/\/(?:\[[\da-f:.]+\]|[\w.-]+)(?::\d+(?=[/?#]|$)|(?=[/?#]|$|:[\d{]))/i;

/** Why `http` will surely be denied this URL as a private address. No name is looked up. */
export function privateUrlFault({ allow }: Permissions, template: string): string | undefined {
  const [start = ''] = LITERAL_START.exec(template) ?? [];
  if (!URL.canParse(start)) return undefined;
  const { hostname, origin } = new URL(start);
  const address = hostname.replace(/^\[|\]$/g, '');
  if (isIP(address) ? !isPrivateAddress(address) : address !== 'localhost') return undefined;
  const hasPort = template[start.length] !== ':';
  // A reference or the step's `query` may yet make the path fit, so only the host and the port count.
  const mayName = (pattern: string): boolean =>
    hasPort
      ? namesHost(pattern.replace(/(?<![:/])\/.*/s, ''), new URL(origin))
      : hostnameIn(pattern) === hostname;
  if (rulesFor(allow, 'http').some(({ pattern }) => pattern && mayName(pattern))) return undefined;
  return `${hostname} is a private address that no rule names, so this step will be denied; add "http(${origin}${hasPort ? '' : ':*'}/*)" to permissions.allow in belay.yaml`;
}
