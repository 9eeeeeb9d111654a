import { useEffect, useState, useSyncExternalStore } from 'react';

const listeners = new Set<() => void>();
let seconds = 0;

setInterval(() => {
  if (document.hidden) return;
  seconds++;
  for (const listener of listeners) listener();
}, 1000);

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

/** Draws the component again every few seconds, or with `Infinity` never. Gives a number that rises each time. */
export function useTicks(everySeconds: number): number {
  return useSyncExternalStore(subscribe, () => Math.floor(seconds / everySeconds));
}

/** The text once typing has paused. */
export function useSettled(text: string): string {
  const [settled, settle] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => settle(text), 300);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}
