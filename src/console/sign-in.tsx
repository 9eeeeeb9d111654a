import { type ReactNode, useEffect, useState } from 'react';
import { Navigate, useLocation, useParams } from 'react-router';
import { BelayClient } from '../client/client.js';
import { claimDrafts, forgetDrafts } from './data/drafts.js';
import { hasStatus, queries, useAsk } from './data/queries.js';
import { redeem, SERVICE_URL, useToken } from './data/token.js';
import { explain } from './messages.js';
import { Alert } from './parts.js';
import { ServiceContext } from './session.js';
import { Shell } from './shell.js';

/** Spends the code of a printed link, and takes it out of the address. */
export function SignInLink(): ReactNode {
  const { code = '' } = useParams();
  const [done, setDone] = useState<{ why?: string }>();
  useEffect(() => {
    redeem(code).then(
      () => setDone({}),
      (error: unknown) => setDone({ why: explain(error) }),
    );
  }, [code]);
  return done && <Navigate to="/inbox" replace state={done.why} />;
}

/** Draws the pages once a link, a token or an earlier visit has given a session. */
export function SignedIn(): ReactNode {
  const { token, why } = useToken();
  const state: unknown = useLocation().state;
  useEffect(() => {
    if (token !== null) return;
    queries.clear();
    // A session that ran out keeps what was being typed.
    if (why === undefined) forgetDrafts();
  }, [token]);
  if (token === null) return <SignInForm why={typeof state === 'string' ? state : why} />;
  return <Session key={token} token={token} />;
}

/** Only a refusal ends a session. A service that does not answer is waited for. */
function Session({ token }: { token: string }): ReactNode {
  const { data: service, error } = useAsk(['service', token], async (client) => {
    const answer = await client.service();
    // The forms read their drafts as soon as they are drawn.
    claimDrafts(answer.caller.name);
    return answer;
  });
  if (service) {
    return (
      <ServiceContext value={service}>
        <Shell token={token} />
      </ServiceContext>
    );
  }
  return (
    <Front title="Connecting to Belay">
      <Alert>{error && explain(error)}</Alert>
      <p className="muted">You are still signed in. This page goes on by itself once Belay answers.</p>
    </Front>
  );
}

function SignInForm({ why }: { why?: string }): ReactNode {
  const [token, setToken] = useState('');
  const [error, setError] = useState<string>();
  async function signIn(): Promise<void> {
    try {
      await redeem((await new BelayClient({ url: SERVICE_URL, token: token.trim() }).signInLink()).code);
    } catch (failure) {
      setError(hasStatus(failure, 401) ? 'Belay does not know that token.' : explain(failure));
    }
  }
  return (
    <Front title="Sign in to Belay">
      <p className="muted">
        Open the link that <code>belay console</code> prints, or paste a token.
      </p>
      <Alert>{error ?? why}</Alert>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          void signIn();
        }}
      >
        <label>
          Token
          <input
            type="password"
            required
            autoFocus
            value={token}
            onChange={(e) => setToken(e.target.value)}
          />
        </label>
        <button className="primary">Sign in</button>
      </form>
    </Front>
  );
}

function Front({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <main className="sign-in">
      <div className="card stack">
        <h1 className="brand">
          <img src="icon.svg" alt="" /> {title}
        </h1>
        {children}
      </div>
    </main>
  );
}
