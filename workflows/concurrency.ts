import {
  ActivityCancellationType,
  CancellationScope,
  condition,
  defineSignal,
  getExternalWorkflowHandle,
  makeContinueAsNewFunc,
  scheduleActivity,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { isObject } from '../src/core/json.js';
import {
  endsARun,
  holdersOf,
  isSame,
  join,
  JOIN_SIGNAL,
  type KeyFact,
  type KeyQueue,
  type KeyRequest,
  leave,
  LEAVE_SIGNAL,
  type Member,
  takeNews,
  type Ticket,
  TURN_SIGNAL,
  waitersOf,
  type Watch,
  watchedOf,
} from '../src/core/run/key-queue.js';
import { plain } from './details.js';

const ROLL_AT_EVENTS = 500;
const SHOWN_RUNS = 30;

/** One concurrency key. It tells runs when it is their turn, and ends when nobody holds it or waits for it. */
export async function concurrency(queue: KeyQueue): Promise<void> {
  const { inbox } = queue;
  // Anyone may send a signal, and one that failed the workflow task would hold up every run of the key.
  const take = (payload: unknown, fact: KeyFact): void => void (isTicket(payload) && inbox.push(fact));
  setHandler(defineSignal<[KeyRequest]>(JOIN_SIGNAL), (request) => take(request, { kind: 'join', request }), {
    description: "Belay's own: a run asks for the key.",
  });
  setHandler(defineSignal<[Ticket]>(LEAVE_SIGNAL), (ticket) => take(ticket, { kind: 'leave', ticket }), {
    description: "Belay's own: a run has ended.",
  });

  // A cancel would make the key forget its holders, so it is ignored.
  await CancellationScope.nonCancellable(async () => {
    for (;;) {
      for (let fact = inbox.shift(); fact; fact = inbox.shift()) {
        if (fact.kind === 'leave') leave(queue, fact.ticket);
        else await takeRequest(queue, fact.request);
      }
      setCurrentDetails(describe(queue));
      await Promise.all(takeNews(queue).map(tell));
      if (queue.members.length + inbox.length === 0) return;

      // It moves to where the holder is, whose workers are needed anyway.
      const { historyLength, continueAsNewSuggested, taskQueue: here } = workflowInfo();
      const taskQueue = holdersOf(queue)[0]?.queue ?? here;
      if (continueAsNewSuggested || historyLength >= ROLL_AT_EVENTS || taskQueue !== here)
        return makeContinueAsNewFunc({ taskQueue })(queue);
      if (inbox.length === 0) await watchMembers(queue);
    }
  });
}

function isTicket(payload: unknown): boolean {
  return isObject(payload) && typeof payload.run === 'string' && typeof payload.first === 'string';
}

async function takeRequest(queue: KeyQueue, request: KeyRequest): Promise<void> {
  if (endsARun(queue, request)) {
    const gone = await findEnded([request, ...watchedOf(queue)], false);
    for (const ticket of gone) leave(queue, ticket);
    if (gone.some((ticket) => isSame(ticket, request))) return;
  }
  join(queue, request);
}

/** A run that is terminated cannot leave. Returns once one is found, or a signal has come. */
async function watchMembers(queue: KeyQueue): Promise<void> {
  const scope = new CancellationScope();
  let gone: Ticket[] | undefined;
  void scope
    .run(() => findEnded(watchedOf(queue), true, waitersOf(queue).length > 0 ? '10s' : '1m'))
    .then((found) => (gone = found));
  await condition(() => gone !== undefined || queue.inbox.length > 0);
  scope.cancel();
  // One of them may have been reset since, and be asking again.
  if (queue.inbox.length === 0) for (const ticket of gone ?? []) leave(queue, ticket);
}

/** Temporal times the attempts of a patient look. They need no heartbeat, and add nothing to the history. */
function findEnded(runs: Ticket[], patient: boolean, every: '10s' | '1m' = '10s'): Promise<Ticket[]> {
  const watch: Watch = { tickets: runs.map(({ run, first }) => ({ run, first })), patient };
  return scheduleActivity<Ticket[]>('findEndedRuns', [watch], {
    startToCloseTimeout: '30s',
    retry: { initialInterval: '1s', backoffCoefficient: 1.5, maximumInterval: every },
    cancellationType: ActivityCancellationType.TRY_CANCEL,
    summary: patient ? 'until a run ends without leaving' : 'check that the runs are still running',
  }).catch(() => []);
}

/** A run that has closed cannot be told, and the next look finds it. */
function tell({ run, ask, told: answer }: Member): Promise<void> {
  return getExternalWorkflowHandle(run)
    .signal(TURN_SIGNAL, { ask, answer })
    .catch(() => undefined);
}

function describe(queue: KeyQueue): string {
  const section = (title: string, members: Member[]): string[] => {
    const lines = members.slice(0, SHOWN_RUNS).map(({ run, limit, displacedBy }, index) => {
      const note = displacedBy === undefined ? '' : `, being cancelled by ${plain(displacedBy, 200)}`;
      return `${index + 1}. **${plain(run, 200)}**, limit ${limit}${note}`;
    });
    const more = members.length - lines.length;
    return lines.length > 0
      ? [`### ${title}`, lines.join('\n'), ...(more > 0 ? [`And ${more} more.`] : [])]
      : [];
  };
  const sections = [...section('Held by', holdersOf(queue)), ...section('Waiting', waitersOf(queue))];
  return sections.join('\n\n') || 'Nobody holds the key.';
}
