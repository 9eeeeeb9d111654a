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
  ) {
    this.both = [now, granted];
  }

  get liftsSandbox(): boolean {
    return this.both.every(({ mode }) => mode === 'full_access');
  }

  get onlyReads(): boolean {
    return this.both.some(({ mode }) => mode === 'read_only');
  }

  get limitsReading(): boolean {
    return this.both.some(({ deny, ask }) => rulesFor([...deny, ...ask], 'read_file').length > 0);
  }

  /** The stricter of the two wins. */
  verdict(permission: PermissionRequest): Verdict {
    const granted = verdictOf(this.granted, permission);
    const note = 'The run started under that setting and keeps it, so a change needs a new run.';
    return strictest([
      verdictOf(this.now, permission),
      granted.kind === 'allow' ? granted : { ...granted, why: `${granted.why} ${note}` },
    ]);
  }

  /** Whether a file that a call comes upon may be read. An ask rule on what the call `named` has had its answer. */
  mayRead(file: Located, named?: Located): boolean {
    this.isHidden ??= this.sandbox.hiding(this.workspace);
    if (this.isHidden(file.resolved.absolute)) return false;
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
