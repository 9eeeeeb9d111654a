import { type ReactNode, useEffect, useRef, useState } from 'react';
import { ApiPage } from './api-page.js';
import { InboxPage, useInbox } from './inbox-page.js';
import { NewPage } from './new-page.js';
import { Empty } from './parts.js';
import { useRoute } from './route.js';
import { RunPage } from './run/page.js';
import { RunsPage } from './runs-page.js';
import { useSession } from './session.js';
import { UsagePage } from './usage-page.js';

const PAGES = { inbox: 'Inbox', runs: 'Runs', usage: 'Usage', new: 'New run', api: 'API' };
const THEMES = ['auto', 'light', 'dark'];

export function Shell(): ReactNode {
  const { service, signOut } = useSession();
  const { page, id, query } = useRoute();
  const inbox = useInbox(page);
  const main = useRef<HTMLElement>(null);
  const waiting = inbox.data?.items.length ?? 0;
  const tally = `${waiting}${inbox.data?.next ? '+' : ''}`;

  useShortcuts();
  useEffect(() => {
    const title = id ?? Object.entries(PAGES).find(([name]) => name === page)?.[1] ?? 'Not found';
    document.title = `${waiting ? `(${tally}) ` : ''}${title} · Belay`;
  }, [page, id, tally]);
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page, id]);

  function content(): ReactNode {
    if (page === 'inbox') return <InboxPage inbox={inbox} />;
    if (page === 'runs' && id)
      return (
        <RunPage key={id} id={id} step={query.get('step') ?? undefined} tab={query.get('tab') ?? undefined} />
      );
    if (page === 'runs') return <RunsPage key={query.toString()} query={query} />;
    if (page === 'usage') return <UsagePage key={query.toString()} query={query} />;
    if (page === 'new') return <NewPage />;
    return page === 'api' ? <ApiPage /> : <Empty title="There is no such page" />;
  }

  return (
    <>
      <header className="top">
        <span className="brand" title={`Version ${service.version}`}>
          <img src="icon.svg" alt="" /> Belay
        </span>
        <nav aria-label="Pages">
          {Object.entries(PAGES).map(([name, title]) => (
            <a
              key={name}
              href={`#/${name}`}
              title={`g, then ${name[0]}`}
              aria-current={name === page && 'page'}
            >
              {title}
              {name === 'inbox' && waiting > 0 && <span className="tally">{tally}</span>}
            </a>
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
      <main ref={main} tabIndex={-1} className={`stack page-${page}`}>
        {content()}
      </main>
    </>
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

/** `g` and a page's first letter go there; `j` and `k` move through the rows. No single key decides anything. */
function useShortcuts(): void {
  useEffect(() => {
    let last = '';
    function pressed({ key, target, ctrlKey, metaKey, altKey }: KeyboardEvent): void {
      const typing = target instanceof Element && target.matches('input, textarea, select');
      if (typing || ctrlKey || metaKey || altKey) return;
      const page = last === 'g' && Object.keys(PAGES).find((name) => name[0] === key);
      last = key;
      if (page) location.hash = `#/${page}`;
      if (key !== 'j' && key !== 'k') return;
      const rows = [...document.querySelectorAll<HTMLElement>('[data-row]')];
      const index = rows.findIndex((row) => row.contains(document.activeElement));
      rows[Math.max(0, index + (key === 'j' ? 1 : -1))]?.focus();
    }
    addEventListener('keydown', pressed);
    return () => removeEventListener('keydown', pressed);
  }, []);
}
