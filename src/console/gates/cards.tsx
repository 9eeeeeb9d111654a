// A list of gates in which nothing moves by itself: a new card comes last, and a decided one keeps its place.
import { type ReactNode, useState } from 'react';
import type { InboxGate } from '../../core/api/listings.js';
import { Some } from '../parts.js';
import { GateCard } from './card.js';

interface Cards {
  /** A gate that is no longer listed is as it was first seen. */
  all: { key: string; gate: InboxGate; isListed: boolean }[];
  hide(keys: string[]): void;
}

/** A retry can open a gate again under its id. */
function keyOf({ run, id, openedAt }: InboxGate): string {
  return JSON.stringify([run, id, openedAt]);
}

export function useCards(open: InboxGate[]): Cards {
  const [seen, setSeen] = useState<ReadonlyMap<string, InboxGate | 'hidden'>>(new Map());
  const listed = new Map(open.map((gate) => [keyOf(gate), gate]));
  const fresh = [...listed].filter(([key]) => !seen.has(key));
  if (fresh.length > 0) setSeen(new Map([...seen, ...fresh]));
  const all = [...seen].flatMap(([key, first]) =>
    first === 'hidden' ? [] : { key, gate: listed.get(key) ?? first, isListed: listed.has(key) },
  );
  return { all, hide: (keys) => setSeen(new Map([...seen, ...keys.map((key) => [key, 'hidden'] as const)])) };
}

export function GateCards({ of: cards, linked = false }: { of: Cards; linked?: boolean }): ReactNode {
  return (
    <Some of={cards.all}>
      {({ key, ...card }) => (
        <GateCard key={key} name={key} {...card} linked={linked} onHide={() => cards.hide([key])} />
      )}
    </Some>
  );
}
