// Who holds a concurrency key and who waits for it: the state of the key's workflow, and its rules.
import { canonical } from '../json.js';
import type { Concurrency } from '../plan/schema.js';
import type { TurnAnswer } from '../view/concurrency.js';

export const KEY_WORKFLOW = 'concurrency';
/** To the key: a `KeyRequest`, and a `Ticket`. To the run: `{ask, answer}`. */
export const JOIN_SIGNAL = 'join';
export const LEAVE_SIGNAL = 'leave';
export const TURN_SIGNAL = 'turn';

const NAMED_HOLDERS = 5;
/** Further back, a run hears of its place only when that has changed by a tenth. So a long queue moves cheaply. */
const EXACT_PLACES = 20;
const WATCHED_WAITERS = 100;

/** One go of a run. Its `first` execution stays through a roll-over and a reset, and a retry has another. */
export interface Ticket {
  run: string;
  first: string;
}

export interface KeyRequest extends Ticket, Concurrency {
  /** The run's task queue. */
  queue: string;
  /** Answers carry it. Without one the request only takes the run's place, and is not answered. */
  ask?: string;
}

export interface Member extends Omit<KeyRequest, 'key' | 'policy'> {
  status: 'waiting' | 'holding' | 'skipped';
  /** The run for whose sake it is cancelled. A holder keeps the key until it has wound down. */
  displacedBy?: string;
  told?: TurnAnswer;
}

export type KeyFact = { kind: 'join'; request: KeyRequest } | { kind: 'leave'; ticket: Ticket };

/** The input of one execution of the key's workflow. Members are in order of arrival. */
export interface KeyQueue {
  key: string;
  members: Member[];
  inbox: KeyFact[];
}

/** What a worker is asked: which of these have ended without leaving. With `patient`, it fails until some have. */
export interface Watch {
  tickets: Ticket[];
  patient: boolean;
}

export function keyWorkflowId(key: string): string {
  return `concurrency:${key}`;
}

export function isSame(one: Ticket, other: Ticket): boolean {
  return one.run === other.run && one.first === other.first;
}

export function holdersOf({ members }: KeyQueue): Member[] {
  return members.filter(({ status }) => status === 'holding');
}

export function waitersOf({ members }: KeyQueue): Member[] {
  return members.filter(({ status, displacedBy }) => status === 'waiting' && displacedBy === undefined);
}

/** Where limits differ, the smallest counts, so no run ever has more company than it allows. */
function fit(runs: { limit: number }[]): boolean {
  return runs.every(({ limit }) => runs.length <= limit);
}

function startsAtOnce(queue: KeyQueue, request: KeyRequest): boolean {
  return waitersOf(queue).length === 0 && fit([...holdersOf(queue), request]);
}

/** Whether taking this request in would skip or cancel a run. That must not be for the sake of one that has ended. */
export function endsARun(queue: KeyQueue, request: KeyRequest): boolean {
  const isNew = !queue.members.some((member) => isSame(member, request));
  return isNew && request.policy !== 'queue' && !startsAtOnce(queue, request);
}

/** A run that asks again keeps its place, and is answered again. */
export function join(queue: KeyQueue, request: KeyRequest): void {
  const { key, policy, ...rest } = request;
  const known = queue.members.find((member) => isSame(member, request));
  if (known) {
    if (request.ask !== undefined) Object.assign(known, { ask: request.ask, told: undefined });
    return;
  }
  if (policy === 'cancel_previous') {
    const previous = queue.members.filter(({ status, displacedBy }) => status !== 'skipped' && !displacedBy);
    while (previous.length > 0 && !fit([...previous, request]))
      Object.assign(previous.shift() ?? {}, { displacedBy: request.run });
  }
  const skipped = policy === 'skip' && !startsAtOnce(queue, request);
  queue.members.push({ ...rest, status: skipped ? 'skipped' : 'waiting' });
  admit(queue);
}

export function leave(queue: KeyQueue, ticket: Ticket): void {
  queue.members = queue.members.filter((member) => !isSame(member, ticket));
  admit(queue);
}

/** Nobody overtakes, even where a larger limit would leave room. */
function admit(queue: KeyQueue): void {
  const holders = holdersOf(queue);
  for (const waiter of waitersOf(queue)) {
    holders.push(waiter);
    if (!fit(holders)) return;
    waiter.status = 'holding';
  }
}

/** The members that have news, each with `told` brought up to date. */
export function takeNews(queue: KeyQueue): Member[] {
  const holders = holdersOf(queue)
    .slice(0, NAMED_HOLDERS)
    .map(({ run }) => run);
  const places = new Map(waitersOf(queue).map((waiter, index) => [waiter, index + 1]));
  return queue.members.filter((member) => {
    const answer = answerTo(member, holders, places.get(member) ?? 0);
    if (member.ask === undefined || !isNews(answer, member.told)) return false;
    member.told = answer;
    return true;
  });
}

function answerTo({ status, displacedBy }: Member, holders: string[], place: number): TurnAnswer {
  if (displacedBy !== undefined) return { is: 'displaced', by: displacedBy, holds: status === 'holding' };
  if (status === 'holding') return { is: 'granted' };
  return status === 'skipped' ? { is: 'skipped', holders } : { is: 'queued', holders, place };
}

function isNews(answer: TurnAnswer, told: TurnAnswer | undefined): boolean {
  if (answer.is !== 'queued' || told?.is !== 'queued') return answer.is !== told?.is;
  return answer.place > EXACT_PLACES
    ? answer.place <= told.place * 0.9
    : canonical(answer) !== canonical(told);
}

/** The holders come first, since they keep the others waiting. */
export function watchedOf(queue: KeyQueue): Member[] {
  const others = queue.members.filter(({ status }) => status !== 'holding');
  return [...holdersOf(queue), ...others.slice(0, WATCHED_WAITERS)];
}
