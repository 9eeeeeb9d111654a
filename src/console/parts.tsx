import { createContext, type KeyboardEvent, type ReactNode, use, useEffect, useState } from 'react';
import { writeJson } from '../core/json-text.js';
import { useAddress } from './address.js';
import { useTicks } from './data/clock.js';
import type { Loaded } from './data/queries.js';
import { span, textOf, took, visible, words } from './format.js';
import { explain } from './messages.js';
import { StaleContext } from './session.js';

/** What comes before a page's name in its tab. */
export const TitleContext = createContext('');

export function Title({ children }: { children: string }): ReactNode {
  const prefix = use(TitleContext);
  useEffect(() => {
    document.title = `${prefix}${children.slice(0, 100)} · Belay`;
  }, [prefix, children]);
  return <h1>{children}</h1>;
}

export function Alert({ children }: { children: string | undefined }): ReactNode {
  return children ? (
    <p className="banner failed" role="alert" tabIndex={children.length > 300 ? 0 : undefined}>
      {visible(children)}
    </p>
  ) : null;
}

export function Badge({ status, children }: { status: string; children?: ReactNode }): ReactNode {
  return <span className={`badge ${status}`}>{children ?? words(status)}</span>;
}

/** On a page that is out of date, nobody knows whether a run still runs. */
export function RunBadge({ of: run }: { of: { status: string; endedAt: string | null } }): ReactNode {
  const isUnknown = use(StaleContext) !== undefined && run.endedAt === null;
  return isUnknown ? <Badge status="pending">was {run.status}</Badge> : <Badge status={run.status} />;
}

/** Anybody's text, exactly and in full. */
export function Code({ value }: { value: unknown }): ReactNode {
  return <pre tabIndex={0}>{visible(textOf(value))}</pre>;
}

export function Facts({ facts, prose }: { facts: Record<string, unknown>; prose?: true }): ReactNode {
  const entries = Object.entries(facts).filter(([, value]) => value !== undefined);
  if (entries.length === 0) return null;
  return (
    <dl className={prose ? 'facts prose' : 'facts'}>
      {entries.map(([name, value]) => (
        <div key={name}>
          <dt>{visible(name)}</dt>
          <dd>{visible(typeof value === 'string' ? value : writeJson(value))}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Ago({ at }: { at: string }): ReactNode {
  const ms = Date.now() - Date.parse(at);
  useTicks(Math.abs(ms) < 90_000 ? 1 : 30);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {Math.abs(ms) < 10_000 ? 'just now' : ms > 0 ? `${span(ms)} ago` : `in ${span(-ms)}`}
    </time>
  );
}

/** It counts on while there is no end, unless the page is out of date. */
export function Took({ of: times }: { of: { startedAt: string | null; endedAt: string | null } }): ReactNode {
  const stale = use(StaleContext);
  useTicks(times.startedAt !== null && times.endedAt === null ? 1 : Infinity);
  return took(times, stale?.sinceMs);
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Await<T>({ of, children }: { of: Loaded<T>; children: (data: T) => ReactNode }): ReactNode {
  return (
    <>
      <Alert>{of.error && explain(of.error)}</Alert>
      {of.data === undefined ? !of.error && <p className="empty">Loading…</p> : children(of.data)}
    </>
  );
}

/** Only the chosen panel is drawn. One whose content is `false` has no tab. `name` is the choice's name in the address. */
export function Tabs({
  label,
  name: param,
  panels,
  usual,
}: {
  label: string;
  name: string;
  panels: Record<string, ReactNode>;
  /** The tab of an address that names none. Default: the first. */
  usual?: string;
}): ReactNode {
  const address = useAddress();
  const names = Object.keys(panels).filter((name) => panels[name] !== false);
  const current =
    [address.query.get(param), usual].find((name) => name && names.includes(name)) ?? names[0] ?? '';
  function move(event: KeyboardEvent<HTMLElement>): void {
    if (event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') return;
    const index =
      (names.indexOf(current) + (event.key === 'ArrowLeft' ? names.length - 1 : 1)) % names.length;
    address.replace({ [param]: names[index] });
    event.currentTarget.querySelectorAll('button')[index]?.focus();
  }
  if (names.length === 0) return null;
  return (
    <div>
      <div role="tablist" aria-label={label} onKeyDown={move}>
        {names.map((name) => (
          <button
            key={name}
            type="button"
            role="tab"
            aria-selected={name === current}
            tabIndex={name === current ? 0 : -1}
            onClick={() => address.replace({ [param]: name })}
          >
            {name}
          </button>
        ))}
      </div>
      <div role="tabpanel" aria-label={current} key={current} className="stack">
        {panels[current]}
      </div>
    </div>
  );
}

const PAGE = 100;

/** Draws a long list a hundred rows at a time. */
export function Some<T>({
  of,
  children,
}: {
  of: T[];
  children: (item: T, index: number) => ReactNode;
}): ReactNode {
  const [shown, setShown] = useState(PAGE);
  return (
    <>
      {of.slice(0, shown).map(children)}
      {of.length > shown && (
        <button type="button" className="more" onClick={() => setShown(shown + PAGE)}>
          Show more ({(of.length - shown).toLocaleString('en')} left)
        </button>
      )}
    </>
  );
}
