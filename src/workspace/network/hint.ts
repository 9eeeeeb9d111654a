import { normalHosts } from '../../core/hosts.js';

const MOST_NAMED = 5;
const NO_NETWORK = new RegExp(
  'Network is unreachable|ENETUNREACH|EAI_AGAIN|ENOTFOUND|ECONNREFUSED|Connection refused|fetch failed' +
    "|Could not resolve|Temporary failure (in name resolution|resolving)|(Could not|Couldn't|Failed to) connect" +
    '|unable to resolve host|Name or service not known|dial tcp',
  'i',
);
/** How programs name what they failed to reach. Those that may give the port come first. */
const NAMINGS = [
  /connect to (?:host )?([\w.-]+) port (\d+)/g,
  /\bhttps?:\/\/(?:[^\s/@]+@)?([\w.-]+\w(?::\d+)?)/g,
  /(?:EAI_AGAIN|ENOTFOUND|ECONNREFUSED|resolve host(?:name)?:?|resolving|host=|lookup) ?['"]?((?:[\w-]+\.)+[\w-]+(?::\d+)?)/g,
];

/** What to tell the author of a sandboxed command that seems to have failed for want of the network. */
export function networkHint(printed: string, network: boolean | string[]): string | undefined {
  const lines = printed.split('\n').filter((line) => NO_NETWORK.test(line));
  // The proxy's own words are more exact.
  if (network === true || lines.length === 0 || /^belay: \S+ (was refused|could not be)/m.test(printed))
    return undefined;
  if (network) {
    return (
      'The hosts in `network` are reached only through $HTTPS_PROXY, which ssh and some other programs ignore. ' +
      'A port of this machine needs an entry too, such as "localhost:8080".'
    );
  }
  const named = (pattern: RegExp): string[] =>
    normalHosts(
      lines.flatMap((line) =>
        [...line.matchAll(pattern)].map(([, host = '', port]) => (port ? `${host}:${port}` : host)),
      ),
    );
  const seen = NAMINGS.map(named).find((hosts) => hosts.length > 0);
  const list = JSON.stringify(seen?.slice(0, MOST_NAMED) ?? ['example.org', 'localhost:8080']);
  return `The sandbox has no network, not even this machine's ports. Name the hosts that the command needs${seen ? ':' : ', as in'} \`network: ${list}\`.`;
}
