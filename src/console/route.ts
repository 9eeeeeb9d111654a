import { useSyncExternalStore } from 'react';

export interface Route {
  page: string;
  id: string | undefined;
  query: URLSearchParams;
}

function subscribe(changed: () => void): () => void {
  addEventListener('hashchange', changed);
  return () => removeEventListener('hashchange', changed);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  const [, page, id, query] = /^#\/([^/?]*)(?:\/([^?]+))?\/?(?:\?(.*))?$/.exec(hash) ?? [];
  return { page: page || 'inbox', id: id && decoded(id), query: new URLSearchParams(query) };
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function runLink(id: string, step?: string): string {
  return `#/runs/${encodeURIComponent(id)}${step === undefined ? '' : `?step=${encodeURIComponent(step)}`}`;
}

export function changesLink(id: string, step?: string): string {
  return `${runLink(id, step)}${step === undefined ? '?' : '&'}tab=Changes`;
}
