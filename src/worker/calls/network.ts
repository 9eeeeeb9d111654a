import type { CommandAction } from '../../core/run/call.js';
import type { PermissionRequest } from '../../tools/permissions/request.js';
import type { Rules } from '../../workspace/network/route.js';
import type { CallContext } from './context.js';

const WHOLE = 'With the whole network it can reach Temporal, and so decide gates.';
const UNENFORCED = 'Only the sandbox can hold it to a list of hosts.';
const PROXY_VARIABLE = /^(https?|no)_proxy$/i;

interface CommandNetwork {
  /** What it asks of the sandbox: no network, all of it, or a proxy to these hosts. */
  network: boolean | string[];
  /** What it can really reach, as a gate shows it. */
  shown: boolean | string[];
  online: boolean;
  warning?: string;
  /** Those of its proxy, if it has one. */
  rules: () => Rules | undefined;
}

/** What a command's `network` comes to under the run's permissions. */
export function networkOf(
  context: CallContext,
  { network: asked = false }: CommandAction,
  command: { author: PermissionRequest['author']; sandboxed: boolean },
): CommandNetwork {
  const { policy } = context;
  const network = policy.networkFor(asked, command);
  if (typeof network === 'boolean') {
    const online = network || !command.sandboxed;
    const warning = network && Array.isArray(asked) ? `${UNENFORCED} ${WHOLE}` : WHOLE;
    return { network, shown: online, online, warning: online ? warning : undefined, rules: () => undefined };
  }
  const rules = (): Rules =>
    proxyRules(context, network, command.author === 'person' ? [] : policy.publicOnly(network));
  return { network, shown: network, online: network.length > 0, rules };
}

export function proxyRules({ deps }: CallContext, hosts: string[], publicOnly: string[]): Rules {
  const variables = Object.entries(deps.surroundings.env).filter(([name]) => PROXY_VARIABLE.test(name));
  return { hosts, publicOnly, own: deps.ownServers(), env: Object.fromEntries(variables) };
}
