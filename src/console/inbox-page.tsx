import { type ReactNode, useState } from 'react';
import type { InboxGate, Page } from '../core/api/listings.js';
import { count } from './format.js';
import { GateCard } from './gates/card.js';
import { Await, Empty, Some } from './parts.js';
import { type Loaded, useLoad } from './requests.js';

export function useInbox(page: string): Loaded<Page<InboxGate>> {
  return useLoad('inbox', (client) => client.inbox({ limit: 1000 }), {
    everyMs: () => (page === 'inbox' ? 2000 : 5000),
    version: page,
  });
}

export function InboxPage({ inbox }: { inbox: Loaded<Page<InboxGate>> }): ReactNode {
  const [said, say] = useState('');
  function decided(outcome: string): void {
    say(outcome);
    inbox.reload();
  }
  return (
    <>
      <div className="heading">
        <h1>Inbox</h1>
        <span className="muted">{inbox.data && count(inbox.data.items.length, 'open gate')}</span>
        <span className="muted end" role="status">
          {said}
        </span>
      </div>
      <Await of={inbox}>
        {({ items, next }) => (
          <>
            {items.length === 0 && (
              <Empty title="Nothing needs you">Approvals, questions and doubts show here as they open.</Empty>
            )}
            <Some of={items}>
              {(gate) => (
                <GateCard
                  key={`${gate.run} ${gate.id}`}
                  run={gate.run}
                  gate={gate}
                  linked
                  onDecided={decided}
                />
              )}
            </Some>
            {next && <p className="muted">More gates follow as these are decided.</p>}
          </>
        )}
      </Await>
    </>
  );
}
