import { type RefObject, useLayoutEffect, useRef, useState } from 'react';

/** Longer than a double tap, and than it takes to notice that something else is under the finger. */
const SETTLE_MS = 700;
/** What changes in a card this soon after its own person's key or click is their doing, and no surprise. */
const OWN_MS = 200;

interface Layout {
  card: number;
  buttons: number | undefined;
  page: number;
}

/**
 * Whether a card's buttons have stood still for long enough that a press on them was meant for them.
 * When its `stage` changes the card also keeps its height, so that those below it stay where they are.
 */
export function useSteady(ref: RefObject<HTMLElement | null>, stage: string): boolean {
  const [isSteady, setSteady] = useState(false);
  const height = useRef(0);
  useLayoutEffect(() => {
    const card = ref.current;
    if (!card) return undefined;
    card.style.setProperty('min-height', `${height.current}px`);
    setSteady(false);
    let last: Layout | undefined;
    let timer: number | undefined;
    let touchedAtMs = -Infinity;
    const observer = new ResizeObserver(() => {
      height.current = card.getBoundingClientRect().height;
      const [before, now] = [last, (last = layoutOf(card))];
      const isOwn = performance.now() - touchedAtMs < OWN_MS;
      if (before?.card === now.card && (isOwn || !haveButtonsMoved(before, now))) return;
      setSteady(false);
      clearTimeout(timer);
      timer = window.setTimeout(() => setSteady(true), SETTLE_MS);
    });
    // A card that keeps its height does not resize when its parts do.
    for (const element of [document.body, card, ...card.children]) observer.observe(element);
    const ended = new AbortController();
    for (const name of ['input', 'click'])
      card.addEventListener(name, () => (touchedAtMs = performance.now()), { signal: ended.signal });
    return () => {
      ended.abort();
      observer.disconnect();
      clearTimeout(timer);
    };
  }, [stage]);
  return isSteady;
}

function layoutOf(card: HTMLElement): Layout {
  const buttons = card.querySelector<HTMLElement>('.decide')?.offsetTop;
  return { card: card.offsetTop, buttons, page: document.body.offsetHeight };
}

/** A page that shrinks while its end is in view slides down the window, though nothing has moved within it. */
function haveButtonsMoved(before: Layout, now: Layout): boolean {
  const hasSlid = before.page > Math.max(now.page, innerHeight) && scrollY + innerHeight >= now.page - 1;
  return hasSlid || before.buttons !== now.buttons;
}
