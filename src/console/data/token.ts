// The session's token is in local storage, which all tabs share. So they sign in and out together.
import { useSyncExternalStore } from 'react';
import { BelayClient, BelayError } from '../../client/client.js';
import { Transport } from '../../client/transport.js';

const KEY = 'belay.session';
/** Why the session ended, unless by signing out. The other tabs must know that too. */
const WHY = 'belay.ended';
/** A read on a connection that died unnoticed would otherwise never end. */
const READ_TIMEOUT_MS = 60_000;
export const SERVICE_URL = new URL('.', location.href).href;

const listeners = new Set<() => void>();

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  addEventListener('storage', listener);
  return () => {
    listeners.delete(listener);
    removeEventListener('storage', listener);
  };
}

export function useToken(): { token: string | null; why: string | undefined } {
  const token = useSyncExternalStore(subscribe, () => localStorage.getItem(KEY));
  return { token, why: localStorage.getItem(WHY) ?? undefined };
}

/** The token is read for each request, since a tab that slept may not have heard of a sign-out yet. */
export function currentClient(): BelayClient {
  const token = localStorage.getItem(KEY);
  if (token === null) throw new BelayError(401, 'You have signed out.');
  return new BelayClient({
    url: SERVICE_URL,
    token,
    exactNumbers: true,
    fetch(url, request) {
      const limit = request.method === 'GET' ? AbortSignal.timeout(READ_TIMEOUT_MS) : undefined;
      return fetch(url, { ...request, signal: request.signal ?? limit });
    },
  });
}

export async function redeem(code: string): Promise<void> {
  const call = { path: '/v1/sessions', body: { code } };
  const { token } = await new Transport({ url: SERVICE_URL, token: '' }).json<{ token: string }>(call);
  localStorage.setItem(KEY, token);
  localStorage.removeItem(WHY);
  for (const listener of listeners) listener();
}

export function signOut(why?: string): void {
  if (localStorage.getItem(KEY) === null) return;
  if (why !== undefined) localStorage.setItem(WHY, why);
  localStorage.removeItem(KEY);
  for (const listener of listeners) listener();
}
