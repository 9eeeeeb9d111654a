import type { Setting, Settings } from '../../plan/settings.js';
import type { StepState } from '../step-state.js';
import { parseDuration } from '../../duration.js';
import type { AgentStep, FlowStep, GroupStep, Step } from '../../plan/schema.js';
import type { Action, CommandAction } from '../call.js';
import type { ApprovalRules } from '../gates/approval.js';

/** How a step starts its work. `startWork` in `next.ts` has a case for each. */
export type HowItWorks =
  /** One journalled call. `label` names it in Temporal's Web UI. */
  | { by: 'call'; action: Action; label: string }
  | { by: 'conversation'; def: AgentStep }
  | { by: 'gate'; message?: string; rules: ApprovalRules }
  /** It reports how its dependencies ended. */
  | { by: 'report' }
  | { by: 'expression'; source: string }
  | { by: 'waiting' }
  /** Its steps are nodes of the graph, between its opener and itself. */
  | { by: 'steps'; def: GroupStep | FlowStep };

/** All that the core needs to know of a type of step. Nothing else in the state machine tests a step's type. */
interface StepKind {
  work: HowItWorks;
  /** Its work takes one of the `maxParallel` slots. Checks always take one. */
  takesSlot: boolean;
  /** Two agents that both edit the workspace would spoil each other's work, so only the lock's holder works. */
  takesWriteLock: boolean;
  /** A model decides what it does to files. */
  modelWrites: boolean;
  /** It works in a copy of its own, and so beside other agents. */
  isolated: boolean;
  /** It runs however its dependencies ended, even in a run that is closing. */
  outlivesFailure: boolean;
  /** It changes nothing outside the run, so when it is stale it runs again unasked, and that makes nothing else stale. */
  harmlessTwice: boolean;
}

type StepOfType<T extends Step['type']> = Extract<Step, { type: T }> & { type: T };

const NO_AGENT = { takesWriteLock: false, modelWrites: false, isolated: false };

/** It makes no call that could act. */
const INERT = { takesSlot: false, ...NO_AGENT, outlivesFailure: false, harmlessTwice: true };

/** How an agent step treats files. The view asks too, of a definition that it has as plain JSON. */
export function filesOfAgent(def: Record<string, unknown>): Pick<StepKind, keyof typeof NO_AGENT> {
  const modelWrites = def.readonly !== true;
  const isolated = modelWrites && Boolean(def.attempts ?? def.protect ?? def.isolate);
  return { takesWriteLock: modelWrites && !isolated, modelWrites, isolated };
}

const KINDS: { [T in Step['type']]: (def: StepOfType<T>) => StepKind } = {
  bash: (def) => ({
    work: { by: 'call', action: { ...commandBeside(def, def.command), stdin: def.stdin }, label: 'bash' },
    takesSlot: true,
    ...NO_AGENT,
    outlivesFailure: false,
    harmlessTwice: false,
  }),
  tool: ({ tool, args = {}, secrets }) => ({
    work: { by: 'call', action: { type: 'tool', tool, args, secrets }, label: tool },
    takesSlot: true,
    ...NO_AGENT,
    outlivesFailure: false,
    harmlessTwice: false,
  }),
  agent: (def) => ({
    work: { by: 'conversation', def },
    takesSlot: true,
    ...filesOfAgent(def),
    outlivesFailure: false,
    harmlessTwice: false,
  }),
  approval: ({ message, description, ...rules }) => ({
    ...INERT,
    work: { by: 'gate', message: message ?? description, rules },
  }),
  merge: () => ({ ...INERT, work: { by: 'report' }, outlivesFailure: true }),
  value: ({ expr }) => ({ ...INERT, work: { by: 'expression', source: expr } }),
  wait: () => ({ ...INERT, work: { by: 'waiting' } }),
  group: (def) => ({ ...INERT, work: { by: 'steps', def } }),
  flow: (def) => ({ ...INERT, work: { by: 'steps', def } }),
};

export function kindOf<T extends Step['type']>(def: StepOfType<T>): StepKind {
  const type: T = def.type;
  return KINDS[type](def);
}

/** A closing run starts no command, so a step with checks cannot run in it. */
export function runsWhileClosing(def: Step): boolean {
  return kindOf(def).outlivesFailure && !def.accept;
}

/** A command that runs with the variables, folder and rights of a step's own: one of its checks, or its undo. */
export function commandBeside(def: Step, command: string): CommandAction {
  if (!('command' in def)) return { type: 'bash', command, ...(def.env && { env: def.env }) };
  const { env, secrets, cwd, network, sandbox } = def;
  return { type: 'bash', command, env, secrets, cwd, network, sandbox };
}

/** Undefined where the step leaves it to the default. */
export function durationMsOf(
  def: Step & Settings,
  { settings }: StepState,
  setting: Setting,
): number | undefined {
  const text = settings?.[setting] ?? def[setting];
  return text === undefined ? undefined : parseDuration(text);
}
