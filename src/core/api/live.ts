// What the console and the service say over `/v1/live`. The console sends the list of topics that it shows.
// The service sends each topic's answer, at first and whenever it changes, and a beat, which has no topic, to show that it is there.
import type { RunSummary, RunView } from '../view/schema.js';
import type { CommandsQuery, StepCommands } from './commands.js';
import type { InboxGate, Page, PageQuery, RunFilter } from './listings.js';
import type { ScheduleView } from './schedule.js';

export const LIVE_PATH = '/v1/live';
/** A browser cannot give a WebSocket a header, so it offers this subprotocol and then its session as another. */
export const LIVE_PROTOCOL = 'belay.live';
export const BEAT_MS = 2000;

/** Each topic stands for one of the API's reads. */
export interface Topics {
  run: { query: { id: string }; answer: RunView };
  commands: { query: { id: string; step: string } & CommandsQuery; answer: StepCommands };
  runs: { query: RunFilter; answer: Page<RunSummary> };
  inbox: { query: PageQuery; answer: Page<InboxGate> };
  schedules: { query: PageQuery; answer: Page<ScheduleView> };
}

export type Topic = { [Name in keyof Topics]: readonly [Name, Topics[Name]['query']] }[keyof Topics];

/** A topic with no answer cannot be read just now, and the same request over REST says why. */
export interface LiveMessage {
  topic?: Topic;
  answer?: Topics[keyof Topics]['answer'];
  /** In a beat, while topics fail or hang: the time since the oldest of them was last read. */
  behindMs?: number;
}
