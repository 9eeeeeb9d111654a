// The console's one connection. It is a WebSocket because a browser allows all its tabs only six HTTP connections.
import { IncomingMessage } from 'node:http';
import { fastifyWebsocket, type WebSocket } from '@fastify/websocket';
import { z } from 'zod';
import { BEAT_MS, LIVE_PATH, type LiveMessage, type Topic } from '../../core/api/live.js';
import { parseJson } from '../../core/plan/references.js';
import type { RateLimit } from '../access/rate.js';
import type { App } from '../app.js';
import { type Listening, topicSchema, type TopicWatcher } from './topics.js';

const MOST = { topics: 200, messageBytes: 256 * 1024 };
const POLICY_VIOLATION = 1008;
const TRY_AGAIN_LATER = 1013;
const listSchema = z.array(z.unknown()).max(MOST.topics);

/**
 * Once a server listens for upgrades, Node hands it every request that offers one, without its body.
 * Some clients offer HTTP/2 that way on each request, so all but the console's stay ordinary.
 */
export class ServedRequest extends IncomingMessage {
  declare private offersUpgrade: boolean;

  get upgrade(): boolean {
    return this.offersUpgrade && (this.url === LIVE_PATH || this.method === 'CONNECT');
  }

  set upgrade(offers: boolean) {
    this.offersUpgrade = offers;
  }
}

export async function liveRoute(app: App, watcher: TopicWatcher, rate: RateLimit): Promise<void> {
  // The server has let go of an upgrade's socket, so nothing else closes one that was refused.
  app.addHook('onResponse', ({ raw }, _reply, done) => {
    if (raw instanceof ServedRequest && raw.upgrade) raw.socket.destroy();
    done();
  });
  await app.register(async (scope) => {
    await scope.register(fastifyWebsocket, {
      options: { maxPayload: MOST.messageBytes },
      errorHandler: (_error, socket) => socket.terminate(),
      preClose(done) {
        for (const socket of scope.websocketServer.clients) socket.terminate();
        done();
      },
    });
    scope.get(LIVE_PATH, { websocket: true, exposeHeadRoute: false }, (socket, { caller }) =>
      serve(socket, watcher, () => {
        if (rate.waitSeconds(caller.name) > 0) return false;
        rate.spend(caller.name);
        return true;
      }),
    );
  });
}

/** `pay` counts a new topic as the request that it stands for, and is false over the caller's limit. */
function serve(socket: WebSocket, watcher: TopicWatcher, pay: () => boolean): void {
  const unsent = new Map<string, string>();
  const send = sender(socket, unsent);
  const watched = new Map<string, Listening>();
  function watchOnly(topics: Topic[]): void {
    const wanted = new Map(topics.map((topic) => [JSON.stringify(topic), topic]));
    for (const [key, { leave }] of watched) {
      if (wanted.has(key)) continue;
      leave();
      watched.delete(key);
      unsent.delete(key);
    }
    for (const [key, topic] of wanted) {
      if (watched.has(key)) continue;
      if (!pay()) return socket.close(TRY_AGAIN_LATER, 'The token is over its rate limit.');
      const tell = (message: string): void => send(key, message);
      watched.set(key, watcher.listen(topic, tell));
    }
  }
  function sendBeat(): void {
    const behindMs = Math.ceil(Math.max(0, ...[...watched.values()].map((each) => each.behindMs())));
    send('', JSON.stringify({ behindMs: behindMs || undefined } satisfies LiveMessage));
  }
  const beat = setInterval(sendBeat, BEAT_MS);
  sendBeat();
  socket.on('message', (data: Buffer) => {
    const { data: list } = listSchema.safeParse(parseJson(data.toString(), { rounds: true }));
    if (!list) return socket.close(POLICY_VIOLATION, `Send a list of at most ${MOST.topics} topics.`);
    // A topic can come from an address that somebody mistyped. Its request over REST says what is wrong.
    watchOnly(list.map((topic) => topicSchema.safeParse(topic).data).filter((topic) => topic !== undefined));
  });
  socket.on('close', () => {
    clearInterval(beat);
    watchOnly([]);
  });
}

/** Sends one message at a time. A slow reader gets only the latest one of each key. */
function sender(socket: WebSocket, unsent: Map<string, string>): (key: string, message: string) => void {
  let isSending = false;
  function sendNext(): void {
    const [next] = unsent;
    isSending = next !== undefined;
    if (!next) return;
    unsent.delete(next[0]);
    socket.send(next[1], sendNext);
  }
  return (key, message) => {
    unsent.set(key, message);
    if (!isSending) sendNext();
  };
}
