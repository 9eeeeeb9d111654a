import { coversHost, normalHosts, spellsOutHost } from '../../core/hosts.js';
import { CallFailure } from '../../core/run/call.js';
import type { MountedCopy } from '../../workspace/copies/mounted.js';
import type { Sandbox } from '../../workspace/sandbox/index.js';
import { within } from '../../workspace/sandbox/paths.js';
import type { Guard } from '../tool.js';
import { locate } from './locate.js';
import type { Located, PermissionRequest } from './request.js';
import { namesHost, rulesFor } from './rules.js';
import type { Permissions } from './schema.js';
import { readRule, strictest, type Verdict, verdictOf } from './verdict.js';

/** The permissions over one run: those of the worker's config, and those with which the run started. */
export class Policy {
  private readonly both: Permissions[];
  private isHidden?: (path: string) => boolean;

  constructor(
    private readonly now: Permissions,
    private readonly granted: Permissions,
    readonly sandbox: Sandbox,
    readonly workspace: string,
    readonly copy?: MountedCopy,
    /** The hosts that a person has approved for the rest of the run. */
    private readonly remembered: readonly string[] = [],
    readonly scratchDir?: string,
  ) {
    this.both = [now, granted];
  }

  get liftsSandbox(): boolean {
    return this.both.every(({ mode }) => mode === 'full_access');
  }

  get onlyReads(): boolean {
    return this.both.some(({ mode }) => mode === 'read_only');
  }

  /** Whether any rule denies a call, or has it ask. */
  get hasRules(): boolean {
    return this.both.some(({ deny, ask }) => deny.length + ask.length > 0);
  }

  get limitsReading(): boolean {
    return this.both.some(({ deny, ask }) => rulesFor([...deny, ...ask], 'read_file').length > 0);
  }

  /** The stricter of the two wins. */
  verdict(asked: PermissionRequest): Verdict {
    const permission = { ...asked, hosts: asked.hosts?.filter((host) => !coversHost(this.remembered, host)) };
    const granted = verdictOf(this.granted, permission);
    const note = 'The run started under that setting and keeps it, so a change needs a new run.';
    return strictest([
      verdictOf(this.now, permission),
      granted.kind === 'allow' ? granted : { kind: granted.kind, why: `${granted.why} ${note}` },
    ]);
  }

  /** What a command gets of the network that it asks for: none, all of it, or a proxy to some hosts. */
  networkFor(
    asked: boolean | string[],
    { author, sandboxed }: { author: PermissionRequest['author']; sandboxed: boolean },
  ): boolean | string[] {
    if (asked === false) return false;
    if (asked !== true) return asked.length > 0 && (!sandboxed || normalHosts(asked));
    const lists = this.both.flatMap(({ hosts }) => (hosts ? [hosts] : []));
    if (author === 'person' || !sandboxed || lists.length === 0) return true;
    return normalHosts(lists.flat()).filter((host) => lists.every((list) => coversHost(list, host)));
  }

  /** Those of a model's hosts that are neither listed nor remembered. */
  unlisted(hosts: readonly string[]): string[] {
    return hosts.filter((host) => this.freeHosts.some((list) => !coversHost(list, host)));
  }

  /** Those that only a wildcard frees. By spelling one out, a model must not gain the private addresses of a name. */
  publicOnly(hosts: readonly string[]): string[] {
    return hosts.filter((host) =>
      this.freeHosts.some((list) => coversHost(list, host) && !spellsOutHost(list, host)),
    );
  }

  private get freeHosts(): string[][] {
    return this.both.map(({ hosts = [] }) => [...hosts, ...this.remembered]);
  }

  /** Whether a file that a call comes upon may be read. An ask rule on what the call `named` has had its answer. */
  mayRead(file: Located, named?: Located): boolean {
    this.isHidden ??= this.sandbox.hiding(this.workspace);
    if (!file.inScratchDir && this.isHidden(file.resolved.absolute)) return false;
    return this.both.every(({ deny, ask }) => {
      const unanswered = ask.filter((rule) => !named || !readRule([rule], named));
      return !readRule([...deny, ...unanswered], file);
    });
  }

  guard(permission: PermissionRequest): Guard {
    const named = permission.target.kind === 'path' ? permission.target.file : undefined;
    return {
      mayRead: (path) => {
        const file = locate(path, this);
        const roots = [this.workspace, named?.resolved.absolute ?? this.workspace];
        const reachable = this.liftsSandbox || roots.some((root) => within(root, file.resolved.absolute));
        return reachable && this.mayRead(file, named);
      },
      checkUrl: (url, { isPrivate }) => this.checkUrl(permission, new URL(url), isPrivate),
    };
  }

  private checkUrl(permission: PermissionRequest, url: URL, isPrivate: boolean | undefined): boolean {
    if (permission.target.kind !== 'url' || permission.target.url.href !== url.href) {
      const verdict = this.verdict({ ...permission, target: { kind: 'url', url } });
      if (verdict.kind !== 'allow') {
        const advice = verdict.kind === 'ask' ? ' Request that URL directly to be asked.' : '';
        throw new CallFailure('denied', `The redirect to ${url.href} is refused.${advice} ${verdict.why}`);
      }
    }
    const names = ({ allow }: Permissions): boolean =>
      rulesFor(allow, permission.tool).some(({ pattern }) => pattern && namesHost(pattern, url));
    const isNamed = this.both.every(names);
    if (isPrivate === false || isNamed) return isNamed;
    const why = isPrivate
      ? 'is a private address, which'
      : 'cannot be looked up here, so it may be private and';
    throw new CallFailure(
      'denied',
      `${url.host} ${why} needs a rule that names it. Add "${permission.tool}(${url.origin}/*)" to permissions.allow in belay.yaml, and start a new run.`,
    );
  }
}
