// The page, its filters, its tabs and its step are in the address, so that Back, a reload and a link all keep them.
import { type ComponentProps, type KeyboardEvent, type ReactNode, useEffect, useRef } from 'react';
import { Link, useLocation, useNavigate } from 'react-router';

/** An empty or undefined value takes its name out of the address. */
type Changes = Record<string, string | string[] | undefined>;
type LinkProps = Omit<ComponentProps<typeof Link>, 'to'>;

export interface Address {
  query: URLSearchParams;
  /** This page, with these changes to its query. */
  withQuery(changes: Changes): string;
  /** Goes there with no step for Back to undo. */
  replace(changes: Changes): void;
}

export function useAddress(): Address {
  const { pathname, search } = useLocation();
  const navigate = useNavigate();
  const withQuery = (changes: Changes): string => pathname + searchOf(changes, search);
  return {
    query: new URLSearchParams(search),
    withQuery,
    replace: (changes) => void navigate(withQuery(changes), { replace: true, preventScrollReset: true }),
  };
}

/** Closes the form that the address names. It does nothing once that form has left the page, as it may during a request. */
export function useClosing(): () => void {
  const address = useAddress();
  const shown = useRef<Address>(undefined);
  useEffect(() => {
    shown.current = address;
    return () => (shown.current = undefined);
  });
  return () => shown.current?.replace({ form: '' });
}

export function onEscape(close: () => void): (event: KeyboardEvent) => void {
  return ({ key }) => key === 'Escape' && close();
}

function searchOf(changes: Changes, search = ''): string {
  const query = new URLSearchParams(search);
  for (const [name, values = []] of Object.entries(changes)) {
    query.delete(name);
    for (const value of [values].flat().filter(Boolean)) query.append(name, value);
  }
  return query.size > 0 ? `?${query.toString()}` : '';
}

export function runPath(id: string, query: Changes = {}): string {
  return `/runs/${encodeURIComponent(id)}${searchOf(query)}`;
}

/** The router's own parameter would read an id that holds `%2F` as one with a slash. */
export function useRunId(): string {
  const part = useLocation().pathname.split('/')[2] ?? '';
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

/** Chooses a step of the run on this page. The tabs stay as they are. */
export function StepLink({ step, ...link }: { step: string } & LinkProps): ReactNode {
  return <Link {...link} to={useAddress().withQuery({ step })} preventScrollReset />;
}

export function ChangesLink({ run, step, ...link }: { run: string; step?: string } & LinkProps): ReactNode {
  const query = step === undefined ? { tab: 'Changes' } : { step, part: 'Changes' };
  return <Link {...link} to={`${runPath(run, query)}#work`} />;
}
