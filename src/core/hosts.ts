// The entries of `network` and `permissions.hosts`: `name`, `*.suffix` or an address, each with an optional port.

/** What an entry without a port stands for. */
const WEB_PORTS = ['80', '443'];
const NAME = /^(\[[\da-f:]+\]|[\w-]+(\.[\w-]+)*)$/;
const LONGEST = 2000;

/** An entry in the one spelling that the other functions take, or undefined if it is none. A URL gives its host. */
export function normalHost(written: string): string | undefined {
  if (written.length > LONGEST) return undefined;
  const [, star = '', authority = ''] =
    /^(?:[a-z][\w+.-]*:\/\/(?:[^/]*@)?)?(\*\.)?([^\s/?#@\\]+)(?:[/?#]\S*)?$/i.exec(written.trim()) ?? [];
  // With a slash, an address is more likely a range than a URL.
  if (/^[\d.:a-f]+\/\d+$/i.test(written.trim())) return undefined;
  const bracketed = /^[^[]*:.*:/.test(authority) ? `[${authority}]` : authority;
  const [, host = '', port] = /^(.*?)(?::(\d+))?$/.exec(bracketed) ?? [];
  const url = `http://${star && 'x.'}${host}:${port ?? 80}`;
  if (!URL.canParse(url) || Number(port) === 0) return undefined;
  const name = new URL(url).hostname.replace(/\.$/, '');
  if (!NAME.test(name)) return undefined;
  return `${star ? `*${name.slice(1)}` : name}${port === undefined ? '' : `:${Number(port)}`}`;
}

/** In order and without repeats, so that the same hosts are the same list. */
export function normalHosts(written: readonly string[]): string[] {
  return [...new Set(written.flatMap((each) => normalHost(each) ?? []))].sort();
}

/** An IPv6 address keeps its brackets. */
export function splitHost(entry: string): { name: string; ports: string[] } {
  const [, name = '', port] = /^(.*?)(?::(\d+))?$/.exec(entry) ?? [];
  return { name, ports: port === undefined ? WEB_PORTS : [port] };
}

/** Whether the entries let through all that `host` does. */
export function coversHost(entries: readonly string[], host: string): boolean {
  const { name, ports } = splitHost(host);
  const open = entries
    .map(splitHost)
    .filter((entry) => entry.name === name || (isWildcard(entry.name) && name.endsWith(entry.name.slice(1))))
    .flatMap((entry) => entry.ports);
  return ports.every((port) => open.includes(port));
}

/** Whether they do so without a wildcard. */
export function spellsOutHost(entries: readonly string[], host: string): boolean {
  const exact = entries.filter((entry) => !isWildcard(entry));
  return coversHost(exact, host);
}

/** An http or https URL with no user or password in it. */
export function isWebUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, username, password } = new URL(text);
  return /^https?:$/.test(protocol) && !username && !password;
}

function isWildcard(entry: string): boolean {
  return entry.startsWith('*.');
}
