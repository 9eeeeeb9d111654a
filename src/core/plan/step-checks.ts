import { isObject } from '../json.js';
import { type ArgumentSchema, checkArguments } from './arguments.js';
import { checkDeclarations } from './inputs.js';
import { checkIsolation } from './isolation.js';
import { describeValue, type Finding } from './issues.js';
import { stringsIn } from './names.js';
import { suggest } from './nearest.js';
import type { Path } from './path.js';
import { wholeReference } from './references.js';
import { type Problem, stepSchema } from './schema.js';

export interface StepRules {
  tools: ReadonlyMap<string, { input: ArgumentSchema }>;
  /** Step types that cannot run here, each with the reason. */
  unsupported?: ReadonlyMap<string, string>;
  /** Says what is wrong with a shell command, if anything. */
  checkCommand?: (template: string) => string | undefined;
  /** Tool names that cannot be checked here and are let through. */
  openTools?: (name: string) => boolean;
  /** A fault that may be why a tool is unknown, such as its server being down. */
  whyMissing?: (name: string) => string | undefined;
  /** The models that an agent may name, where they are known. */
  models?: readonly string[];
  /** The outside agents, where they are known. */
  agents?: readonly string[];
  /** The service's tokens by name, where they are known. */
  tokens?: ReadonlyMap<string, { mayApprove: boolean }>;
  /** Why the config will surely deny a request to this URL, which may hold references. */
  whyDenied?: (url: string) => string | undefined;
  /** About the config. Whoever starts a run is told them. */
  configWarnings?: Problem[];
}

const STEP_TYPES: string[] = stepSchema.options.map((option) => option.shape.type.value);
/** What other tools call Belay's control flow. */
const OTHER_TYPES: [RegExp, string][] = [
  [/^(loop|while|repeat|poll)$/i, 'to repeat a step or a group, give it "until"'],
  [/^(map|for_?each)$/i, 'to run a step or a group for each item, give it "forEach"'],
  [/^(sleep|delay|timer|signal|event)$/i, 'write type: wait, with a "duration", a "time" or an "event"'],
  [/^(sub_?flow|workflow|call)$/i, 'write type: flow, with a "flow" or a "file"'],
];
const OF_AN_EFFECT = ['effect', 'probe', 'probeOutput', 'undo'];
const MEANINGLESS = new Map([
  ['merge', ['forEach', 'until', 'join', ...OF_AN_EFFECT]],
  ['approval', OF_AN_EFFECT],
  ['value', ['timeout', ...OF_AN_EFFECT]],
  ['wait', OF_AN_EFFECT],
  ['group', ['timeout', 'env', ...OF_AN_EFFECT]],
  ['flow', ['timeout', 'env', ...OF_AN_EFFECT]],
]);

/** Everything about one step that neither the schema nor the other steps decide. */
export function* checkStep(step: Record<string, unknown>, at: Path, rules: StepRules): Generator<Finding> {
  const { type, forEach } = step;
  if (typeof type === 'string' && STEP_TYPES.includes(type)) {
    const why = rules.unsupported?.get(type);
    if (why !== undefined) yield { code: 'unsupported_step', at: [...at, 'type'], message: why };
    for (const field of MEANINGLESS.get(type) ?? []) {
      if (step[field] === undefined) continue;
      const advice = type === 'group' ? 'put it on the steps inside' : 'remove it';
      const message = `"${field}" has no meaning on a step of type ${type}; ${advice}`;
      yield { code: 'invalid_value', at: [...at, field], message };
    }
  } else if (type !== undefined) {
    const message = `unknown step type ${describeValue(type)}${typeHint(type, rules)}`;
    yield { code: 'unsupported_step', at: [...at, 'type'], message };
  }
  if (typeof forEach === 'string' && !wholeReference(forEach)) {
    const message = `expected a list, or one reference such as "{{files}}", found ${describeValue(forEach)}`;
    yield { code: 'invalid_value', at: [...at, 'forEach'], message };
  }
  if (step.probeOutput === true && step.probe === undefined) {
    yield {
      code: 'missing_field',
      at: [...at, 'probe'],
      message: 'probeOutput needs a probe, whose output it takes',
    };
  }
  yield* checkIsolation(step, at);
  if (typeof step.agent === 'string') yield* checkAgent(step.agent, step, at, rules);
  if (type === 'approval') yield* checkApproval(step, at);
  if (type === 'tool' && step.tool !== 'http' && step.secrets !== undefined) {
    const message = 'of the tools, only http takes secrets; for a command, use a step of type bash';
    yield { code: 'invalid_value', at: [...at, 'secrets'], message };
  }
  for (const field of ['command', 'accept', 'probe', 'undo']) {
    yield* checkCommands(step[field], [...at, field], rules);
  }
  for (const [name, place] of stringsIn(step.tools, [...at, 'tools'])) yield* checkTool(name, place, rules);
  if (type === 'tool' && typeof step.tool === 'string' && step.tool) {
    yield* checkTool(step.tool, [...at, 'tool'], rules);
    const input = rules.tools.get(step.tool)?.input;
    const args = step.args ?? {};
    for (const wrong of input && isObject(args) ? checkArguments(input, args) : []) {
      yield {
        code: 'invalid_arguments',
        at: [...at, 'args', ...wrong.at],
        message: `${step.tool}: ${wrong.message}`,
      };
    }
  }
}

function* checkAgent(
  name: string,
  { type, tools }: Record<string, unknown>,
  at: Path,
  { agents }: StepRules,
): Generator<Finding> {
  if (agents && !agents.includes(name)) {
    const message = `"${name}" is not under "agents" in belay.yaml${suggest(name, [...agents])}`;
    yield { code: 'invalid_value', at: [...at, 'agent'], message };
  }
  if (type === 'agent' && tools !== undefined) {
    const message = `${name} brings its own tools, which "tools" cannot limit; remove it, or use "readonly"`;
    yield { code: 'invalid_value', at: [...at, 'tools'], message };
  }
}

function* checkApproval(
  { fields, quorum, approvers }: Record<string, unknown>,
  at: Path,
): Generator<Finding> {
  yield* checkDeclarations(fields, [...at, 'fields']);
  const people = Array.isArray(approvers) ? new Set(approvers).size : Infinity;
  if (typeof quorum === 'number' && quorum > people) {
    const message = `a quorum of ${quorum} can never be reached, since "approvers" names only ${people}`;
    yield { code: 'invalid_value', at: [...at, 'quorum'], message };
  }
}

/** Only a person chooses a model by its name, an outside agent, or a tool's secrets. */
export function* checkModels(
  step: Record<string, unknown>,
  at: Path,
  { models }: StepRules,
  origin: unknown,
): Generator<Finding> {
  if (origin === 'model' && step.type === 'tool' && step.secrets !== undefined)
    yield {
      code: 'invalid_value',
      at: [...at, 'secrets'],
      message: "a model's plan cannot give secrets to a tool",
    };
  if (origin === 'model' && step.agent !== undefined)
    yield {
      code: 'invalid_value',
      at: [...at, 'agent'],
      message: "a model's plan cannot choose an outside agent",
    };
  for (const field of ['model', 'attempts']) {
    for (const [name, place] of stringsIn(step[field], [...at, field])) {
      if (!name.includes('/') || (origin !== 'model' && (models?.includes(name) ?? true))) continue;
      const message =
        origin === 'model'
          ? "a model's plan may choose only efficient, capable or handoff"
          : `"${name}" is not under "models" or "catalog" in belay.yaml${suggest(name, [...(models ?? [])])}`;
      yield { code: 'invalid_value', at: place, message };
    }
  }
}

export function* checkCommands(commands: unknown, base: Path, rules: StepRules): Generator<Finding> {
  for (const [command, at] of stringsIn(commands, base)) {
    const message = command.includes('\0')
      ? 'a command cannot contain a NUL character'
      : rules.checkCommand?.(command);
    if (message !== undefined) yield { code: 'invalid_value', at, message };
  }
}

function* checkTool(name: string, at: Path, rules: StepRules): Generator<Finding> {
  if (rules.tools.has(name) || rules.openTools?.(name)) return;
  const why = rules.whyMissing?.(name);
  const message = `unknown tool "${name}"${why ? `. ${why}` : suggest(name, [...rules.tools.keys()])}`;
  yield { code: 'unsupported_step', at, message };
}

function typeHint(type: unknown, rules: StepRules): string {
  const word = typeof type === 'string' ? type : '';
  const advice = OTHER_TYPES.find(([words]) => words.test(word))?.[1];
  if (advice && !rules.tools.has(word)) return `; ${advice}`;
  return rules.tools.has(word) ? `; write type: tool and tool: ${word}` : suggest(word, STEP_TYPES);
}
