import { globMatches } from '../../core/text.js';

/** `tool` or `tool(pattern)`. Both parts are globs. */
export interface Rule {
  text: string;
  tool: string;
  pattern?: string;
}

/** One spelling of a path. `relative` is null outside the workspace. */
export interface PathSpelling {
  absolute: string;
  relative: string | null;
}

const RULE = /^([\w.*-]+)(?:\((.+)\))?$/s;
const URL_PATTERN = /^(?:([^/]*):\/\/)?([^/]*)(.*)$/s;

export function parseRule(text: string): Rule | undefined {
  const [, tool, pattern] = RULE.exec(text) ?? [];
  return tool === undefined || pattern?.trim() === '' ? undefined : { text, tool, pattern };
}

/** The rules that are about one of these tools. */
export function rulesFor(texts: readonly string[], ...tools: string[]): Rule[] {
  return texts
    .flatMap((text) => parseRule(text) ?? [])
    .filter((rule) => tools.some((tool) => globMatches(rule.tool, tool)));
}

/** `rm *` also stands for `rm` alone, whose arguments may come from xargs. */
export function commandMatches(pattern: string, command: string): boolean {
  return globMatches(pattern, command) || globMatches(pattern, `${command} `);
}

/** For allow: the pattern names the path, or a folder above it. Only an absolute one reaches outside the workspace. */
export function pathWithin(pattern: string, { absolute, relative }: PathSpelling): boolean {
  const path = pattern.startsWith('/') ? absolute : relative;
  const glob = pattern.replace(/^\.\/|\/$/g, '');
  // `a/**/b` also stands for `a/b`.
  const globs = [glob, glob.replace(/(?<=^|\/)\*\*\//g, '')];
  return path !== null && globs.some((each) => globMatches(each, path) || globMatches(`${each}/*`, path));
}

/** For deny and ask: a pattern without a folder also names a file or folder at any depth. */
export function pathTouches(pattern: string, place: PathSpelling): boolean {
  if (pathWithin(pattern, place)) return true;
  const name = pattern.replace(/^\*\*\/|\/$/g, '');
  if (name.includes('/') && !pattern.startsWith('*')) return false;
  return globMatches(`*/${name}/*`, `/${place.relative ?? place.absolute}/`);
}

/** For allow: scheme, host and path are matched apart, so that a path cannot pose as a host. */
export function urlWithin(pattern: string, url: URL): boolean {
  const [, scheme = '*', host = '', path = ''] = URL_PATTERN.exec(pattern) ?? [];
  const name = url.hostname.replace(/\.$/, '');
  const usual = url.protocol === 'https:' ? '443' : '80';
  const hosts = url.port ? [`${name}:${url.port}`] : [name, `${name}:${usual}`];
  return (
    globMatches(scheme.toLowerCase(), url.protocol.slice(0, -1)) &&
    hosts.some((each) => globMatches(host.toLowerCase(), each)) &&
    globMatches(path || '*', url.pathname + url.search)
  );
}

/** For deny and ask: also on another port, and with needless escapes in the path. */
export function urlTouches(pattern: string, url: URL): boolean {
  const plain = new URL(url);
  plain.pathname = url.pathname.replace(/%([2-7][\da-f])/gi, (_escape, hex: string) =>
    String.fromCharCode(parseInt(hex, 16)),
  );
  const portless = new URL(plain);
  portless.port = '';
  return [url, plain, portless].some((each) => urlWithin(pattern, each) || globMatches(pattern, each.href));
}

/** Whether the pattern covers the URL and spells out its host. */
export function namesHost(pattern: string, url: URL): boolean {
  return hostnameIn(pattern) === url.hostname && urlWithin(pattern, url);
}

export function hostnameIn(pattern: string): string {
  return (URL_PATTERN.exec(pattern)?.[2] ?? '').toLowerCase().replace(/(:[\d*]+|\*)$/, '');
}
