import { type ReactNode, useEffect, useRef, useState } from 'react';
import { NavLink, Outlet, ScrollRestoration, useLocation, useNavigate } from 'react-router';
import { type Staleness, useLive } from './data/live.js';
import { signOut } from './data/token.js';
import { useInbox } from './inbox-page.js';
import { TitleContext } from './parts.js';
import { StaleContext, useService } from './session.js';

const PAGES = {
  inbox: 'Inbox',
  runs: 'Runs',
  schedules: 'Schedules',
  usage: 'Usage',
  new: 'New run',
  api: 'API',
};
const THEMES = ['auto', 'light', 'dark'];

export function Shell({ token }: { token: string }): ReactNode {
  const service = useService();
  const stale = useLive(token);
  const { pathname } = useLocation();
  const { data: inbox } = useInbox();
  const main = useRef<HTMLElement>(null);
  const tally = inbox?.items.length ? `${inbox.items.length}${inbox.next ? '+' : ''}` : '';

  useShortcuts();
  useEffect(() => {
    if (!main.current?.contains(document.activeElement)) main.current?.focus({ preventScroll: true });
  }, [pathname]);

  return (
    <>
      <header className="top">
        <span className="brand" title={`Version ${service.version}`}>
          <img src="icon.svg" alt="" /> Belay
        </span>
        <nav aria-label="Pages">
          {Object.entries(PAGES).map(([name, title]) => (
            <NavLink key={name} to={`/${name}`} title={`g, then ${name[0]}`}>
              {title}
              {name === 'inbox' && tally && <span className="tally">{tally}</span>}
            </NavLink>
          ))}
        </nav>
        <span className="muted caller" title={service.caller.roles.join(', ')}>
          {service.caller.name}
        </span>
        <ThemeButton />
        <button className="quiet" onClick={() => signOut()}>
          Sign out
        </button>
      </header>
      <main
        ref={main}
        tabIndex={-1}
        className={`stack page-${pathname.split('/')[1]}${stale ? ' stale' : ''}`}
      >
        <TitleContext value={tally && `(${tally}) `}>
          <StaleContext value={stale}>
            <Outlet />
          </StaleContext>
        </TitleContext>
      </main>
      <StaleNotice of={stale} />
      <ScrollRestoration />
    </>
  );
}

/** It lies over the page, so that its coming moves nothing. */
function StaleNotice({ of: stale }: { of: Staleness | undefined }): ReactNode {
  return (
    <aside className="connection" aria-label="Connection" aria-live="assertive">
      {stale && (
        <p>
          <strong>Out of date since {new Date(stale.sinceMs).toLocaleTimeString()}.</strong> {stale.why} This
          page keeps trying.
        </p>
      )}
    </aside>
  );
}

function ThemeButton(): ReactNode {
  const [theme, setTheme] = useState(localStorage.getItem('belay.theme') ?? 'auto');
  useEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem('belay.theme', theme);
  }, [theme]);
  const next = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length] ?? 'auto';
  return (
    <button className="quiet" onClick={() => setTheme(next)}>
      Theme: {theme}
    </button>
  );
}

/** `g` and a page's first letter go there, `/` searches, and `j` and `k` move through the rows. No single key decides anything. */
function useShortcuts(): void {
  const navigate = useNavigate();
  useEffect(() => {
    let last = '';
    function pressed(event: KeyboardEvent): void {
      const { key, target, ctrlKey, metaKey, altKey } = event;
      const typing =
        target instanceof Element && target.matches('input:not([type=checkbox]), textarea, select');
      if (typing || ctrlKey || metaKey || altKey) return;
      const page = last === 'g' && Object.keys(PAGES).find((name) => name[0] === key);
      last = key;
      if (page) void navigate(`/${page}`);
      if (key === '/') {
        event.preventDefault();
        const search = document.querySelector<HTMLElement>('input[type=search]');
        if (search) search.focus();
        else void navigate('/runs', { state: 'search' });
      }
      if (key !== 'j' && key !== 'k') return;
      const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
      const index = rows.findLastIndex((row) => row.contains(document.activeElement));
      rows[Math.max(0, index + (key === 'j' ? 1 : -1))]?.focus();
    }
    addEventListener('keydown', pressed);
    return () => removeEventListener('keydown', pressed);
  }, [navigate]);
}
