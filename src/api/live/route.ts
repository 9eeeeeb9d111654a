// The console's one connection. It is a WebSocket because a browser allows all its tabs only six HTTP connections.
import { IncomingMessage } from 'node:http';
import { fastifyWebsocket, type WebSocket } from '@fastify/websocket';
import { z } from 'zod';
import { BEAT_MS, LIVE_PATH, type Topic } from '../../core/api/live.js';
import { parseJson } from '../../core/plan/references.js';
import type { App } from '../app.js';
import { topicSchema, type TopicWatcher } from './topics.js';

const MOST = { topics: 200, messageBytes: 256 * 1024 };
const POLICY_VIOLATION = 1008;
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

export async function liveRoute(app: App, watcher: TopicWatcher): Promise<void> {
  await app.register(async (scope) => {
    await scope.register(fastifyWebsocket, {
      options: { maxPayload: MOST.messageBytes },
      errorHandler: (_error, socket) => socket.terminate(),
      preClose(done) {
        for (const socket of scope.websocketServer.clients) socket.terminate();
        done();
      },
    });
    scope.get(LIVE_PATH, { websocket: true, exposeHeadRoute: false }, (socket) => serve(socket, watcher));
  });
}

function serve(socket: WebSocket, watcher: TopicWatcher): void {
  const send = sender(socket);
  const leaves = new Map<string, () => void>();
  function watchOnly(topics: Topic[]): void {
    const wanted = new Map(topics.map((topic) => [JSON.stringify(topic), topic]));
    for (const [key, leave] of leaves) if (!wanted.has(key) && leaves.delete(key)) leave();
    for (const [key, topic] of wanted) {
      const tell = (message: string): void => send(key, message);
      if (!leaves.has(key)) leaves.set(key, watcher.listen(topic, tell));
    }
  }
  const beat = setInterval(() => send('', '{}'), BEAT_MS);
  send('', '{}');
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
function sender(socket: WebSocket): (key: string, message: string) => void {
  const unsent = new Map<string, string>();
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
