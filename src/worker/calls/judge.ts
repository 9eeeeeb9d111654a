import { z } from 'zod';
import { isExact } from '../../core/exact-number.js';
import { writeJson } from '../../core/json-text.js';
import { canonical, type Json } from '../../core/json.js';
import { resolveInputs } from '../../core/plan/inputs.js';
import { parseLoosely } from '../../core/plan/loose.js';
import { budgetSchema, type Input, jsonSchema, type Problem } from '../../core/plan/schema.js';
import type { StepRules } from '../../core/plan/step-checks.js';
import {
  type Action,
  CallFailure,
  type Edit,
  type JudgeCall,
  type Judged,
  type RunContext,
  type Sent,
  type ToolCall,
} from '../../core/run/call.js';
import { UNKNOWN_OUTPUT } from '../../core/run/scope.js';
import { putOutput } from '../../platform/store/outputs.js';
import { checkPlan } from '../../tools/check-plan.js';
import type { Tool } from '../../tools/tool.js';
import { FilesWatch } from '../files/watch.js';
import { literalArguments } from './arguments.js';
import type { CallContext, CallDeps } from './context.js';
import { passGate, questionOf } from './permission-gate.js';
import { secretsOf } from './secret-headers.js';
import { resolveCall } from './tool-call.js';
import { commandOf, literalCommand } from './tool.js';

/** They travel in the run's state and its events. */
const ANSWERS_CHARS = 20_000;

const commandEdit = z.strictObject({ command: z.string().min(1) });
const staleEdit = z.strictObject({ outcome: z.enum(['rerun', 'keep']) });
const DOUBT_EDITS = {
  call: z.strictObject({ outcome: z.enum(['happened', 'retry']), output: jsonSchema.optional() }),
  undo: z.strictObject({ outcome: z.enum(['happened', 'retry', 'keep']), output: jsonSchema.optional() }),
  output: z.strictObject({ outcome: z.literal('happened').optional(), output: jsonSchema }),
  repeat: z.strictObject({ outcome: z.literal('retry'), output: z.undefined().optional() }),
};

/** Checks the edit that came with an approval, as strictly as what it replaces. */
export async function judge(
  deps: CallDeps,
  request: Sent<JudgeCall>,
  rulesOf: (run: RunContext) => Promise<StepRules>,
): Promise<Judged> {
  const { gate, edit, call, run, version } = request;
  if (gate !== 'tool') {
    const judged = await judgeValue(deps, request, rulesOf);
    const happened =
      judged.kind === 'valid' && judged.edit.of === 'doubt' && judged.edit.outcome === 'happened';
    // The journal outlives a reset of the workflow, which would forget the answer.
    if (happened && request.entry) await deps.journal.note(run.id, request.entry, 'happened');
    return judged;
  }
  if (!call) throw new Error('The edit of a tool gate came without its call.');
  try {
    return { kind: 'valid', edit: await editCall(deps, { ...call, run, version }, edit) };
  } catch (error) {
    return { kind: 'invalid', errors: problemsOf(error) };
  }
}

/** The part of a tool gate's check that needs no worker: whether the edit fits the tool. */
export async function judgeArguments(tool: Tool | 'command', edit: Json): Promise<Problem[]> {
  try {
    if (tool === 'command') commandIn(edit);
    else await literalArguments(tool, edit);
    return [];
  } catch (error) {
    return problemsOf(error);
  }
}

function problemsOf(error: unknown): Problem[] {
  if (!(error instanceof CallFailure)) throw error;
  return [{ code: error.type, path: 'edit', message: error.message }];
}

/** Checks the edit of any gate but a tool's. It needs no worker, so the API refuses a bad one at once. */
export async function judgeValue(
  deps: Pick<CallDeps, 'store'>,
  request: Sent<JudgeCall>,
  rulesOf: (run: RunContext) => Promise<StepRules>,
): Promise<Judged> {
  const { gate, edit, run } = request;
  if (request.fields) return judgeAnswers(request.fields, edit);
  switch (gate) {
    case 'plan':
      return judgePlan(request, await rulesOf(run));
    case 'budget': {
      const { value, errors } = parseLoosely(budgetSchema, edit, {});
      if (!value) return invalid(errors);
      if (Object.keys(value).length > 0) return { kind: 'valid', edit: { of: 'budget', budget: value } };
      return invalid([
        { code: 'missing_field', path: '', message: 'Give a new limit, such as {"usd": 10}.' },
      ]);
    }
    case 'stale': {
      const { value, errors } = parseLoosely(staleEdit, edit, {});
      return value ? { kind: 'valid', edit: { of: 'stale', ...value } } : invalid(errors);
    }
    case 'doubt':
      return judgeDoubt(deps, request);
    default:
      return invalid([{ code: 'invalid_value', path: '', message: `A gate of kind ${gate} takes no edit.` }]);
  }
}

/** The answers to an approval's `fields`, with their defaults. */
export function judgeAnswers(fields: Record<string, Input>, edit: Json): Judged {
  const wrong = (message: string): Judged => invalid([{ code: 'invalid_value', path: '', message }]);
  if (typeof edit !== 'object' || edit === null || Array.isArray(edit) || isExact(edit))
    return wrong(`The answers are one JSON object, with the keys ${Object.keys(fields).join(', ')}.`);
  const { inputs: answers, errors } = resolveInputs({ inputs: fields }, edit, 'edit');
  if (errors.length > 0) return { kind: 'invalid', errors: errors.slice(0, 100) };
  return writeJson(answers).length > ANSWERS_CHARS
    ? wrong(`The answers may have ${ANSWERS_CHARS} characters in all.`)
    : { kind: 'valid', edit: { of: 'approval', answers } };
}

async function judgeDoubt(
  deps: Pick<CallDeps, 'store'>,
  { about, edit, run }: Sent<JudgeCall>,
): Promise<Judged> {
  const { value, errors } = parseLoosely<z.infer<(typeof DOUBT_EDITS)[keyof typeof DOUBT_EDITS]>>(
    DOUBT_EDITS[about ?? 'call'],
    edit,
    {},
  );
  if (!value) return invalid(errors);
  const { outcome = 'happened' } = value;
  const output =
    value.output === undefined ? UNKNOWN_OUTPUT : await putOutput(deps.store.run(run.id), value.output);
  return { kind: 'valid', edit: { of: 'doubt', outcome, output } };
}

async function judgePlan({ edit, bounds }: JudgeCall, rules: StepRules): Promise<Judged> {
  const known = new Set(bounds?.frozen);
  const { checked, errors } = await checkPlan(
    { plan: edit },
    { ...rules, known, maxSteps: bounds?.maxSteps },
  );
  if (!checked) return invalid(errors);
  // These were read when the run started, so a change would be ignored.
  const changed = (['budget', 'inputs', 'snapshots', 'isolate', 'apply', 'concurrency'] as const).filter(
    (key) =>
      checked.plan[key] !== undefined && canonical(checked.plan[key]) !== canonical(bounds?.[key] ?? {}),
  );
  if (changed.length === 0) return { kind: 'valid', edit: { of: 'plan', plan: checked } };
  return invalid(
    changed.map((path) => ({
      code: 'invalid_value',
      path,
      message: `An edit cannot change the run's ${path}. Reject the plan, and start another run.`,
    })),
  );
}

/** Puts an edit in the place of a waiting call's arguments. Throws the failure that the new call would meet. */
async function editCall(deps: CallDeps, call: Sent<ToolCall>, edit: Json): Promise<Edit> {
  const waiting = await new FilesWatch(deps, { ...call, reads: undefined }).context();
  const action = await editedAction(waiting, edit);
  const context = { ...waiting, call: { ...waiting.call, action } };
  const resolved = await resolveCall(context);
  // The edit comes with its approval, so only a denial stops it.
  const { token } = (await passGate(context, resolved)) ?? (await questionOf(context, resolved));
  return { of: 'tool', action, token };
}

async function editedAction(context: CallContext, edit: Json): Promise<Action> {
  const { action, agent } = context.call;
  if (agent !== undefined)
    throw new CallFailure(
      'invalid_arguments',
      `${agent} makes its calls itself, so they cannot be edited. Reject this one with a comment, which it is told.`,
    );
  if (secretsOf(action).length > 0)
    throw new CallFailure(
      'invalid_arguments',
      'A request that sends secrets cannot be edited. Approve or reject it as it is.',
    );
  if (action.type !== 'bash' && action.tool !== 'bash')
    return { type: 'use', tool: action.tool, args: await putOutput(context.bucket, edit) };
  const command = commandIn(edit);
  return { ...(await commandOf(context)), command };
}

function commandIn(edit: Json): string {
  const { data } = commandEdit.safeParse(edit);
  if (!data) throw new CallFailure('invalid_arguments', 'Give the new command alone, as {"command": "…"}.');
  return literalCommand(data.command);
}

function invalid(errors: Problem[]): Judged {
  const path = (inner: string): string => (inner ? `edit.${inner}` : 'edit');
  return {
    kind: 'invalid',
    errors: errors.slice(0, 100).map((error) => ({ ...error, path: path(error.path) })),
  };
}
