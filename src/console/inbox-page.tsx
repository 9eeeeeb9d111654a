import type { ReactNode } from 'react';
import type { InboxGate, Page } from '../core/api/listings.js';
import { type Loaded, useTopic } from './data/queries.js';
import { count } from './format.js';
import { GateCards, useCards } from './gates/cards.js';
import { Await, Empty, Title } from './parts.js';
import { Welcome } from './start/welcome.js';

export function useInbox(): Loaded<Page<InboxGate>> {
  return useTopic('inbox', { limit: 1000 });
}

export function InboxPage(): ReactNode {
  const inbox = useInbox();
  const cards = useCards(inbox.data?.items ?? []);
  const gone = cards.all.filter(({ isListed }) => !isListed);
  return (
    <>
      <div className="heading page-title">
        <Title>Inbox</Title>
        <span className="muted">{inbox.data && count(inbox.data.items.length, 'open gate')}</span>
        {gone.length > 0 && (
          <button className="end" onClick={() => cards.hide(gone.map(({ key }) => key))}>
            Clear {gone.length} decided
          </button>
        )}
      </div>
      <Await of={inbox}>
        {({ next }) => (
          <>
            {cards.all.length === 0 && <NothingOpen />}
            <GateCards of={cards} linked />
            {next && <p className="muted">More gates follow as these are decided.</p>}
          </>
        )}
      </Await>
    </>
  );
}

function NothingOpen(): ReactNode {
  return (
    <Await of={useTopic('runs', { limit: 1 })}>
      {({ items }) =>
        items.length === 0 ? (
          <Welcome />
        ) : (
          <Empty title="Nothing needs you">Approvals, questions and doubts show here as they open.</Empty>
        )
      }
    </Await>
  );
}
