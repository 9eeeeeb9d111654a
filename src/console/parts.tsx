import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from 'react';
import { span, textOf, visible, words } from './format.js';
import type { Loaded } from './requests.js';
import { changesLink } from './route.js';

export function Alert({ children }: { children: string | undefined }): ReactNode {
  return children ? (
    <p className="banner failed" role="alert">
      {visible(children)}
    </p>
  ) : null;
}

export function Badge({ status, children }: { status: string; children?: ReactNode }): ReactNode {
  return <span className={`badge ${status}`}>{children ?? words(status)}</span>;
}

/** Anybody's text, exactly and in full. */
export function Code({ value }: { value: unknown }): ReactNode {
  return <pre tabIndex={0}>{visible(textOf(value))}</pre>;
}

export function Ago({ at }: { at: string }): ReactNode {
  const ms = Date.now() - Date.parse(at);
  return (
    <time dateTime={at} title={new Date(at).toLocaleString()}>
      {Math.abs(ms) < 10_000 ? 'just now' : ms > 0 ? `${span(ms)} ago` : `in ${span(-ms)}`}
    </time>
  );
}

export function ChangesLink({
  run,
  step,
  children,
}: {
  run: string;
  step?: string;
  children: ReactNode;
}): ReactNode {
  // The address may be this one already, and then nothing else would move the page.
  return (
    <a
      href={changesLink(run, step)}
      onClick={() => document.querySelector('[role=tablist]')?.scrollIntoView()}
    >
      {children}
    </a>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

/** What was loaded last stays in view below a later error. */
export function Await<T>({ of, children }: { of: Loaded<T>; children: (data: T) => ReactNode }): ReactNode {
  return (
    <>
      <Alert>{of.error}</Alert>
      {of.data === undefined ? !of.error && <p className="empty">Loading…</p> : children(of.data)}
    </>
  );
}

/** Only the chosen panel is drawn. One whose content is `false` has no tab. `linked` is the one that the address names. */
export function Tabs({
  label,
  panels,
  linked,
  onChosen,
}: {
  label: string;
  panels: Record<string, ReactNode>;
  linked?: string;
  onChosen?: () => void;
}): ReactNode {
  const names = Object.keys(panels).filter((name) => panels[name] !== false);
  const [chosen, setChosen] = useState(linked ?? '');
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (linked === undefined) return;
    setChosen(linked);
    list.current?.scrollIntoView();
  }, [linked]);
  function choose(name: string): void {
    setChosen(name);
    onChosen?.();
  }
  const current = names.includes(chosen) ? chosen : (names[0] ?? '');
  function move(event: KeyboardEvent<HTMLElement>): void {
    if (event.key !== 'ArrowLeft' && event.key !== 'ArrowRight') return;
    const index =
      (names.indexOf(current) + (event.key === 'ArrowLeft' ? names.length - 1 : 1)) % names.length;
    choose(names[index] ?? '');
    event.currentTarget.querySelectorAll('button')[index]?.focus();
  }
  return (
    <div className={linked && 'linked'}>
      <div ref={list} role="tablist" aria-label={label} onKeyDown={move}>
        {names.map((name) => (
          <button
            key={name}
            type="button"
            role="tab"
            aria-selected={name === current}
            tabIndex={name === current ? 0 : -1}
            onClick={() => choose(name)}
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
        <button className="more" onClick={() => setShown(shown + PAGE)}>
          Show more ({(of.length - shown).toLocaleString('en')} left)
        </button>
      )}
    </>
  );
}
