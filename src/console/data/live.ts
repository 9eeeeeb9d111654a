// A visible tab's one connection. It asks for the topics that are on the page, and puts their answers in the cache.
import { useEffect, useState } from 'react';
import { BEAT_MS, LIVE_PATH, LIVE_PROTOCOL, type LiveMessage, type Topic } from '../../core/api/live.js';
import { explain } from '../messages.js';
import { LIVE, queries, refreshTopics } from './queries.js';
import { SERVICE_URL } from './token.js';

const TICK_MS = 500;
/** A connection that is silent for this long is given up. */
const SILENCE_MS = 2.5 * BEAT_MS;
/** With no connection, as behind a proxy that passes none, the topics are asked for this often. */
const RECONNECT_MS = 2000;

/** The page shows things as they were at that time. */
export interface Staleness {
  sinceMs: number;
  why: string;
}

/** Keeps the page live, and says when it cannot. */
export function useLive(token: string): Staleness | undefined {
  const [stale, setStale] = useState<Staleness>();
  useEffect(() => {
    const live = new Live(token);
    const timer = setInterval(() => {
      const now = live.tick();
      setStale((old) => (old && now ? continued(old, now) : now));
    }, TICK_MS);
    return () => {
      clearInterval(timer);
      live.end();
    };
  }, [token]);
  return stale;
}

/** Whatever else goes wrong in an outage, the page has become no fresher. */
function continued(old: Staleness, now: Staleness): Staleness {
  const sinceMs = Math.min(old.sinceMs, now.sinceMs);
  return old.why === now.why && old.sinceMs === sinceMs ? old : { ...now, sinceMs };
}

class Live {
  private socket: WebSocket | undefined;
  private asked = '';
  private triedAtMs = 0;
  private heardAtMs = 0;
  /** When the service last answered in any way, and when the tab was last out of sight. */
  private answeredAtMs = Date.now();
  private hiddenAtMs = 0;
  private tickedAtMs = Date.now();
  /** The service's last good reading, while it says that it gets no other. */
  private readAtMs: number | undefined;
  private readonly unsubscribe = queries.getQueryCache().subscribe((event) => {
    if (event.type === 'updated' && event.action.type === 'success') this.answeredAtMs = Date.now();
    if (event.type.startsWith('observer')) queueMicrotask(() => this.ask());
  });

  constructor(private readonly token: string) {
    this.connect();
  }

  tick(): Staleness | undefined {
    const now = Date.now();
    // Time in which this tab did not run is no silence of the service's.
    if (document.hidden || now - this.tickedAtMs > BEAT_MS) this.hiddenAtMs = now;
    this.tickedAtMs = now;
    const silentSince = (ms: number): boolean => now - Math.max(ms, this.hiddenAtMs) > SILENCE_MS;
    // A tab that nobody sees must not keep a background service from going idle.
    if (document.hidden || silentSince(Math.max(this.heardAtMs, this.triedAtMs))) this.close();
    if (!document.hidden && !this.socket && now - this.triedAtMs >= RECONNECT_MS) {
      refreshTopics();
      this.connect();
    }
    const failing = queries
      .getQueryCache()
      .findAll({ type: 'active', fetchStatus: 'fetching' })
      .find(({ state }) => state.fetchFailureReason && state.data !== undefined)?.state;
    const sinceMs = Math.min(this.readAtMs ?? now, this.answeredAtMs);
    if (failing) return { sinceMs, why: explain(failing.fetchFailureReason) };
    if (silentSince(this.answeredAtMs)) return { sinceMs, why: 'Belay does not answer.' };
    if (this.readAtMs !== undefined) return { sinceMs, why: 'Belay cannot read from Temporal or its store.' };
    return undefined;
  }

  end(): void {
    this.unsubscribe();
    this.close();
  }

  private connect(): void {
    this.triedAtMs = Date.now();
    const socket = new WebSocket(SERVICE_URL.replace(/^http/, 'ws') + LIVE_PATH.slice(1), [
      LIVE_PROTOCOL,
      this.token,
    ]);
    socket.onopen = () => this.ask();
    socket.onmessage = ({ data }: MessageEvent<string>) => {
      this.heardAtMs = this.answeredAtMs = Date.now();
      const read: (text: string) => LiveMessage = JSON.parse;
      const { topic, answer, behindMs } = read(data);
      if (topic) void takeIn(topic, answer);
      else this.readAtMs = behindMs === undefined ? undefined : Date.now() - behindMs;
    };
    socket.onclose = () => this.close();
    this.socket = socket;
  }

  private close(): void {
    if (this.socket) this.socket.onclose = null;
    this.socket?.close();
    this.socket = undefined;
    this.asked = '';
    this.readAtMs = undefined;
  }

  private ask(): void {
    if (this.socket?.readyState !== WebSocket.OPEN) return;
    const shown = queries.getQueryCache().findAll({ queryKey: [LIVE], type: 'active' });
    const topics = JSON.stringify(shown.map(({ queryKey }) => queryKey.slice(1)));
    if (topics !== this.asked) this.socket.send((this.asked = topics));
  }
}

async function takeIn(topic: Topic, answer: LiveMessage['answer']): Promise<void> {
  const filter = { queryKey: [LIVE, ...topic], exact: true };
  if (answer === undefined) return queries.invalidateQueries(filter);
  // A request that is under way could bring an older answer.
  await queries.cancelQueries(filter);
  queries.setQueryData(filter.queryKey, answer);
}
