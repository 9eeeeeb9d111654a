// What is typed into a form stays in the tab's session storage until it is sent, through links and reloads.
import { type ChangeEvent, useState } from 'react';
import { runIdFrom } from '../../core/api/run-id.js';

export type Values = Record<string, string>;
type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

export interface Draft {
  /** `unset` is the text of a field that nobody has touched. */
  read: (name: string, unset?: string) => string;
  set: (change: Values) => void;
  /** The properties that tie a control to the draft. */
  field: (name: string, unset?: string) => { value: string; onChange: (event: ChangeEvent<Control>) => void };
  check: (name: string, unset?: boolean) => { checked: boolean; onChange: () => void };
  clear: () => void;
}

const PREFIX = 'belay.draft ';
const OWNER = 'belay.drafter';

function load(key: string): Values {
  const read: (text: string) => Values = JSON.parse;
  return read(sessionStorage.getItem(PREFIX + key) ?? '{}');
}

export function useDraft(key: string, initial: Values = {}): Draft {
  const [state, setState] = useState(() => ({ key, values: load(key) }));
  let values = state.key === key ? state.values : load(key);
  const read: Draft['read'] = (name, unset = '') => values[name] ?? initial[name] ?? unset;
  function set(change: Values): void {
    values = { ...values, ...change };
    setState({ key, values });
    try {
      sessionStorage.setItem(PREFIX + key, JSON.stringify(values));
    } catch {
      // A draft that is too large to store lasts as long as its form.
    }
  }
  return {
    read,
    set,
    field: (name, unset) => ({
      value: read(name, unset),
      onChange: ({ target }) => set({ [name]: target.value }),
    }),
    check(name, unset = false) {
      const checked = read(name, unset ? 'on' : '') !== '';
      return { checked, onChange: () => set({ [name]: checked ? '' : 'on' }) };
    },
    clear() {
      sessionStorage.removeItem(PREFIX + key);
      setState({ key, values: (values = {}) });
    },
  };
}

/** An id that stays with the draft, so that a request which is sent again counts once. */
export function idIn(draft: Draft, name: string): string {
  const id = draft.read(name) || runIdFrom((below) => Math.floor(Math.random() * below));
  draft.set({ [name]: id });
  return id;
}

/** Drafts outlast a session, but never pass to another person. */
export function claimDrafts(name: string): void {
  if (sessionStorage.getItem(OWNER) === name) return;
  forgetDrafts();
  sessionStorage.setItem(OWNER, name);
}

export function forgetDrafts(): void {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}
