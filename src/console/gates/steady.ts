import { type RefObject, useLayoutEffect, useRef, useState } from 'react';

/** Longer than a double tap, and than it takes to notice that something else is under the finger. */
const SETTLE_MS = 700;

/**
 * Whether a card has stood still for long enough that a press on it was meant for it.
 * When its `stage` changes the card also keeps its height, so that those below it stay where they are.
 */
export function useSteady(card: RefObject<HTMLElement | null>, stage: string): boolean {
  const [isSteady, setSteady] = useState(false);
  const height = useRef(0);
  useLayoutEffect(() => {
    let top: number | undefined;
    let timer: number | undefined;
    const observer = new ResizeObserver(() => {
      height.current = card.current?.getBoundingClientRect().height ?? 0;
      if (card.current?.offsetTop === top) return;
      top = card.current?.offsetTop;
      setSteady(false);
      clearTimeout(timer);
      timer = window.setTimeout(() => setSteady(true), SETTLE_MS);
    });
    for (const element of [document.body, card.current]) if (element) observer.observe(element);
    return () => {
      observer.disconnect();
      clearTimeout(timer);
    };
  }, []);
  useLayoutEffect(() => {
    card.current?.style.setProperty('min-height', `${height.current}px`);
  }, [stage]);
  return isSteady;
}
