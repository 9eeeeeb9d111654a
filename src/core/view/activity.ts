// What each step is doing now, or why it is not, worked out from a run's events.
import { isObject, type JsonObject } from '../json.js';
import { DEFAULT_MAX_PARALLEL } from '../limits.js';
import { asText, renderKnown } from '../plan/references.js';
import { definedAs } from '../plan/step-id.js';
import { allDraftSteps } from '../plan/tree.js';
import { filesOfAgent } from '../run/steps/kinds.js';
import { clipLine } from '../text.js';
import type { EventOf, RunEvent } from './events.js';
import { itemAt } from './nesting.js';
import type { Doing, GateView, RunView, StepView } from './schema.js';
import { describeSleep } from './waits.js';

/** The arguments that say most about a call, in the order in which they are shown. */
const TELLING = ['command', 'method', 'url', 'pattern', 'query', 'expression', 'path', 'glob'];
const NAMED = 3;
const PLANNING_ENDS = new Set(['plan.adopted', 'plan.kept', 'plan.failed', 'run.stopping', 'run.retried']);

/** What a tool call is about: its command, file or URL, or else its first text. */
export function subjectOf(args: JsonObject): string {
  const texts = (values: unknown[]): string[] => values.filter((value) => typeof value === 'string');
  const telling = texts(TELLING.map((name) => args[name]));
  return clipLine((telling.length > 0 ? telling : texts(Object.values(args)).slice(0, 1)).join(' '));
}

/** The steps of a plan at every depth as it defines them, by id. Look one up by `definedAs`. */
export function definitionsOf({ definition }: { definition: JsonObject }): Map<string, JsonObject> {
  const steps = [...allDraftSteps(definition)];
  return new Map(
    steps.map(({ step, within }) => [[...within, step].map(({ id = null }) => asText(id)).join('/'), step]),
  );
}

/** The command or the tool call of a step, as it is written but for its `item`. Other steps have none. */
export function callText({ command, tool, args }: JsonObject = {}, item?: string): string | undefined {
  const filled = (text: string): string =>
    clipLine(item === undefined ? text : renderKnown(text, (root) => (root === 'item' ? item : undefined)));
  if (typeof command === 'string') return filled(command);
  return typeof tool === 'string'
    ? `${tool} ${isObject(args) ? filled(subjectOf(args)) : ''}`.trimEnd()
    : undefined;
}

/** The outside agent that a step's definition names. */
export function agentOf({ agent }: JsonObject = {}): string | undefined {
  return typeof agent === 'string' ? agent : undefined;
}

/** No event marks the end of a backoff, and the request that follows it may take minutes. */
export function afterBackoffs(run: RunView, nowMs: number): RunView {
  const isDue = ({ retryAt = '' }: StepView): boolean => Date.parse(retryAt) <= nowMs;
  if (!run.steps.some(isDue)) return run;
  const steps = run.steps.map((step): StepView => {
    const { retryAt = '', waitsFor, ...rest } = step;
    return isDue(step) ? { ...rest, doing: { what: 'thinking', since: retryAt } } : step;
  });
  return { ...run, steps, sleeping: undefined };
}

export function someOf(names: string[]): string {
  const rest = names.length - NAMED;
  return `${names.slice(0, NAMED).join(', ')}${rest > 0 ? ` and ${rest} more` : ''}`;
}

export class Activity {
  private definitions = new Map<string, JsonObject>();
  /** The steps that take the write lock. */
  private writers = new Set<string>();
  private maxParallel = DEFAULT_MAX_PARALLEL;
  /** By step, or by a name such as `@planner`. */
  private readonly doings = new Map<string, Doing>();
  private readonly openCalls = new Map<string, number>();
  private readonly backoffs = new Map<string, { what: string; until: string }>();
  private readonly sleeps = new Map<string, string>();
  private runCheck: Doing | undefined;
  private snapshot: Doing | undefined;
  private stopping = false;

  constructor(private readonly stepOf: (id: string) => StepView | undefined) {}

  add(event: RunEvent): void {
    const since = event.at;
    if (PLANNING_ENDS.has(event.type)) for (const name of ['@planner', '@watcher']) this.forget(name);
    if ('agent' in event) this.backoffs.delete(event.agent);
    switch (event.type) {
      case 'plan.adopted':
        return this.adopt(event);
      case 'run.stopping':
      case 'run.retried':
        this.stopping = event.type === 'run.stopping';
        this.runCheck = undefined;
        return this.forget('@answer');
      case 'snapshot.started':
        this.snapshot = { what: 'taking the first snapshot', since };
        break;
      case 'run.dequeued':
        this.snapshot &&= { ...this.snapshot, since };
        break;
      case 'files.opened':
        this.snapshot = undefined;
        break;
      case 'step.started':
      case 'step.repairing':
        return this.begin(event.step, since);
      case 'step.expanded':
      case 'step.round_ended':
        return this.forget(event.step);
      case 'step.sleeping':
        return void this.sleeps.set(event.step, describeSleep(event, since));
      case 'phase.changed':
        if (event.phase === 'finally') this.stopping = false;
        break;
      case 'check.started': {
        const doing: Doing = { what: `check ${event.command}`, since, command: true };
        if (event.step === null) this.runCheck = doing;
        else this.doings.set(event.step, doing);
        break;
      }
      case 'check.ended':
        if (event.step === null) this.runCheck = undefined;
        else this.forget(event.step);
        break;
      case 'tool.started': {
        const { agent, tool, about } = event;
        this.openCalls.set(agent, (this.openCalls.get(agent) ?? 0) + 1);
        const what = `${tool} ${about}`.trimEnd();
        return void this.doings.set(agent, { what, since, ...(tool === 'bash' && { command: true }) });
      }
      case 'tool.called': {
        const open = (this.openCalls.get(event.agent) ?? 1) - 1;
        this.openCalls.set(event.agent, Math.max(0, open));
        if (open <= 0) this.doings.set(event.agent, { what: 'thinking', since });
        break;
      }
      case 'model.called':
        return void this.openCalls.delete(event.agent);
      case 'model.backing_off': {
        const what = event.limited ? `the quota of ${event.model}` : `another try of ${event.model}`;
        const { until } = event;
        return void this.backoffs.set(event.agent, { what: `${what}, at ${until.slice(11, 19)} UTC`, until });
      }
      default:
    }
  }

  /** What the run is doing outside its steps. */
  ofRun({ endedAt, queued }: Pick<RunView, 'endedAt' | 'queued'>): Doing | undefined {
    if (endedAt !== null || queued) return undefined;
    const name = ['@planner', '@watcher', '@answer'].find((each) => this.doings.has(each));
    const doing = name === undefined ? undefined : this.doings.get(name);
    return (
      this.snapshot ?? this.runCheck ?? (doing && { what: `${name}: ${doing.what}`, since: doing.since })
    );
  }

  /** Gives steps their `agent`, and those that have not ended their `doing` or their `waitsFor`. */
  describe(
    steps: StepView[],
    openGates: GateView[],
    { phase, queued }: Pick<RunView, 'phase' | 'queued'>,
  ): void {
    const unended = steps.filter(({ endedAt }) => endedAt === null);
    const ids = new Set(unended.map(({ id }) => id));
    const parents = new Set(steps.map(({ parent }) => parent));
    const takesSlot = ({ id, type, sleep }: StepView): boolean =>
      (type === 'bash' || type === 'tool' || type === 'agent') && !parents.has(id) && !sleep;
    const writes = ({ id }: StepView): boolean => this.writers.has(definedAs(id));
    const byId = new Map(steps.map((step) => [step.id, step]));
    const placeInList = new Map<string, number>();
    const openItems = new Map<string | undefined, number>();
    for (const { id, parent } of unended.filter((step) => step.id.endsWith(']'))) {
      placeInList.set(id, openItems.get(parent) ?? 0);
      openItems.set(parent, (openItems.get(parent) ?? 0) + 1);
    }
    const working = unended.filter((step) => step.status === 'running' && takesSlot(step));
    const writer = working.find(writes);
    const gateOf = new Map(openGates.map(({ step, id }) => [step, id]));

    const obstacleOf = (step: StepView): string | undefined => {
      if (gateOf.has(step.id)) return `gate ${gateOf.get(step.id)}`;
      if (step.sleep) return this.sleeps.get(step.id);
      if (step.status === 'running') return this.backoffs.get(step.id)?.what;
      if (step.finally && phase !== 'finally') return 'the end of the run';
      const parent = byId.get(step.parent ?? '');
      // Its group says why.
      if (this.stopping || (parent?.status === 'pending' && !step.id.endsWith(']'))) return undefined;
      if ((placeInList.get(step.id) ?? 0) >= (parent?.maxParallel ?? Infinity))
        return `earlier items (maxParallel is ${parent?.maxParallel})`;
      const deps = step.deps.filter((id) => ids.has(id));
      if (deps.length > 0) return someOf(deps);
      if (queued) return `the key "${queued.key}"`;
      if (this.snapshot) return 'the first snapshot';
      if (writer && writes(step)) return `the write lock, which ${writer.id} holds`;
      if (takesSlot(step) && working.length >= this.maxParallel)
        return `a slot (maxParallel is ${this.maxParallel})`;
      if (gateOf.has(null)) return `gate ${gateOf.get(null)}`;
      return phase === 'planning' ? 'the planner' : undefined;
    };
    for (const step of unended) {
      const [obstacle, doing] = [obstacleOf(step), this.doings.get(step.id)];
      if (obstacle !== undefined) step.waitsFor = obstacle;
      else if (doing && step.status === 'running') step.doing = doing;
      const backoff = this.backoffs.get(step.id);
      if (backoff && backoff.what === obstacle) step.retryAt = backoff.until;
    }
    for (const step of steps) {
      const agent = step.type === 'agent' && agentOf(this.definitions.get(definedAs(step.id)));
      if (agent) step.agent = agent;
    }
  }

  private adopt(event: EventOf<'plan.adopted'>): void {
    const { maxParallel } = event.definition;
    // A revision that sets none keeps the one in force.
    if (typeof maxParallel === 'number') this.maxParallel = maxParallel;
    this.definitions = definitionsOf(event);
    const writes = (def: JsonObject): boolean => def.type === 'agent' && filesOfAgent(def).takesWriteLock;
    this.writers = new Set([...this.definitions].flatMap(([id, def]) => (writes(def) ? id : [])));
  }

  private begin(step: string, since: string): void {
    this.forget(step);
    const def = this.definitions.get(definedAs(step));
    const what = def?.type === 'agent' ? 'thinking' : callText(def, itemAt(step, this.stepOf));
    if (what !== undefined)
      this.doings.set(step, { what, since, ...(def?.type === 'bash' && { command: true }) });
  }

  private forget(name: string): void {
    for (const map of [this.doings, this.openCalls, this.backoffs, this.sleeps]) map.delete(name);
  }
}
