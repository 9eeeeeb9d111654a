import { isObject, type Json } from '../../../core/json.js';
import type { Next, Task, Trigger } from '../../../core/run/agent/conversation.js';
import type { AssistantMessage } from '../../../models/contract.js';
import { answerOf, callsOf } from '../../../models/parts.js';
import { putOutput } from '../../../platform/store/outputs.js';
import { checkPlan } from '../../../tools/check-plan.js';
import { briefingSections } from '../briefing/sections.js';
import type { Excerpts } from '../excerpt.js';
import type { Transcript } from '../transcript.js';
import { jsonIn } from './json-in-text.js';
import { limitsText } from './limits.js';
import { describeSteps, failureFootnote } from './observations.js';
import {
  describeTool,
  GIVE_ANSWER,
  KEEP_PLAN,
  PLANNER_SYSTEM,
  REPLANNING,
  REPLANNING_GROUPS,
  STEP_RESULTS,
  SUBMIT_PLAN,
  WITH_CALLS,
  WITH_TEXT,
} from './planner-prompt.js';
import {
  type Correction,
  type ReplyContext,
  type Role,
  sections,
  serverNotes,
  withoutArithmetic,
} from './role.js';
import { ASK_USER, blockedIn, questionIn, REPORT_BLOCKED, said } from './words.js';

const PROBLEMS_SHOWN = 40;
/** What only a person may decide. A model's word on these is dropped. */
const SETTINGS = ['budget', 'maxParallel', 'snapshots', 'isolate', 'apply', 'concurrency'] as const;
const NOT_THE_PLANNERS = new Set([...SETTINGS, 'origin'].map((key) => key.toLowerCase()));
/** Text that is meant as a plan, whether or not it can be read as one. */
const LIKE_A_PLAN =
  /^\s*(```\w*\s*)?(\[\s*)?\{|\b(steps|nodes)["']?\s*:\s*(\[|-\s+id\b)|["']type["']\s*:\s*["'](agent|bash|tool)["']/i;

export const plannerRole: Role<Task & { for: 'planner' }> = {
  async open(task, opening) {
    const { tools, model, excerpts } = opening;
    const { steps, triggers, maxSteps } = task;
    const withCalls = model?.toolCalling !== false;
    const looking = tools.filter(({ effect, name }) => effect === 'read' || name === 'bash');
    const offered = withCalls ? withoutArithmetic(looking, opening) : [];
    const others = tools.filter((tool) => !offered.includes(tool) && tool.name !== 'bash');
    const mayKeep = steps.length > 0 && triggers.every((trigger) => !('error' in trigger));
    const system = [
      PLANNER_SYSTEM,
      withCalls ? WITH_CALLS : WITH_TEXT,
      offered.length > 0 &&
        `A tool step may use ${offered.map(({ name }) => name).join(', ')}. ${STEP_RESULTS}`,
      others.length > 0 && `${offered.length > 0 ? 'More tools' : 'Tools'} for tool steps:`,
      ...others.map((tool) => describeTool(tool, { briefly: withCalls })),
      !tools.some(({ name }) => name === 'bash') && 'This run may not use bash steps.',
    ];
    const keeping = withCalls ? 'call keep_plan' : 'reply {"keep": true}';
    const hasOpenGroup = steps.some(({ def, status }) => def.type === 'group' && status === 'failed');
    const firstMessage = sections({
      ...briefingSections(opening, { tools, plans: true, mayCall: withCalls }),
      Context: task.context,
      'What the tool servers say of their tools': serverNotes(tools),
      'Files that no step may change, add or delete': opening.briefing?.protect?.join('\n'),
      'The run is done only when these commands succeed': task.accept.join('\n'),
      'Your limits': withCalls ? limitsText(opening.turns) : null,
      'What is left of the budget': JSON.stringify({ ...task.budget, maxSteps }),
      'Your rationale so far, which the next one replaces': task.rationale && excerpts.text(task.rationale),
      'The plan so far': await describeSteps(steps, excerpts),
      'Why you are asked again': (
        await Promise.all(triggers.map((trigger) => reasonOf(trigger, excerpts)))
      ).join('\n'),
      'How to go on':
        steps.length > 0
          ? REPLANNING +
            (mayKeep ? ` If the plan still fits, ${keeping}.` : '') +
            (hasOpenGroup ? `\n${REPLANNING_GROUPS}` : '')
          : null,
      'What the user has said': task.guidance.join('\n\n'),
      Goal: task.goal,
    });
    const frame = {
      for: task.for,
      system: system.filter(Boolean).join('\n'),
      tools: offered,
      words: withCalls
        ? [SUBMIT_PLAN, GIVE_ANSWER, ASK_USER, REPORT_BLOCKED, ...(mayKeep ? [KEEP_PLAN] : [])]
        : [],
      frozen: steps
        .filter(({ status }) => status === 'completed' || status === 'running')
        .map(({ id }) => id),
      maxSteps,
      mayKeep,
      takesProse: withCalls && steps.length === 0,
      footnote: failureFootnote(steps),
    };
    return { frame, firstMessage };
  },

  async conclude(reply, context) {
    const hasCalls = callsOf(reply).length > 0;
    const spoken = hasCalls ? reply : asCalls(reply, context.transcript);
    const blocked = blockedIn(spoken, { words: [REPORT_BLOCKED] });
    if (blocked) return blocked;
    const submitted = callsOf(spoken).find(({ name }) => name === SUBMIT_PLAN.name);
    if (submitted) return check(submitted.args, context);
    const answer = said(spoken, GIVE_ANSWER.name, 'answer');
    if (answer !== undefined) {
      return {
        to: 'finish',
        output: await putOutput(context.bucket, answer + (context.transcript.frame.footnote ?? '')),
      };
    }
    const question = questionIn(callsOf(spoken).find(({ name }) => name === ASK_USER.name)?.args);
    if (question !== undefined) return { to: 'ask', question };
    if (callsOf(spoken).some(({ name }) => name === KEEP_PLAN.name)) {
      if (context.transcript.frame.mayKeep) return { to: 'keep_plan' };
      return invalid('There is no working plan to keep. Submit one.');
    }
    if (hasCalls) return undefined;
    const advice = ' Call submit_plan, or answer if the goal is reached, or report_blocked if it cannot be.';
    return invalid(
      `The reply holds no complete plan.${context.transcript.frame.words.length > 0 ? advice : ''}`,
    );
  },
};

/** A model that cannot call tools, or does not, says the same things in JSON text. */
function asCalls(reply: AssistantMessage, transcript: Transcript): AssistantMessage {
  const text = answerOf(reply).trim();
  const objects = [...jsonIn(text)].filter((value) => isObject(value));
  const having = (key: string): Json | undefined =>
    objects.findLast((value) => isObject(value) && key in value);
  const blocked = having('blocked');
  const calls = [
    { name: SUBMIT_PLAN.name, args: having('steps') },
    { name: GIVE_ANSWER.name, args: having('answer') },
    { name: ASK_USER.name, args: having('question') },
    { name: KEEP_PLAN.name, args: objects.findLast((value) => isObject(value) && value.keep === true) },
    { name: REPORT_BLOCKED.name, args: isObject(blocked) ? { reason: blocked.blocked ?? null } : undefined },
    { name: GIVE_ANSWER.name, args: isProseAnswer(text, transcript) ? { answer: text } : undefined },
    { name: SUBMIT_PLAN.name, args: objects[0] },
  ];
  const call = calls.find(({ args }) => args !== undefined);
  return { ...reply, parts: call ? [{ type: 'call', id: '', ...call }] : [] };
}

/** Once the planner has tried to plan, there is work to do, and words alone have not done it. */
function isProseAnswer(text: string, { frame, messages }: Transcript): boolean {
  const hasPlanned = messages.some(
    (message) =>
      message.role === 'assistant' &&
      (callsOf(message).some(({ name }) => name === SUBMIT_PLAN.name) || LIKE_A_PLAN.test(answerOf(message))),
  );
  return frame.takesProse === true && text !== '' && !hasPlanned && !LIKE_A_PLAN.test(text);
}

async function check(raw: Json | undefined, context: ReplyContext): Promise<Next | Correction> {
  if (!isObject(raw)) return invalid('The plan is not a complete JSON object.');
  const { frozen, maxSteps } = context.transcript.frame;
  const fields = Object.entries(raw).filter(
    ([key]) => !NOT_THE_PLANNERS.has(key.toLowerCase().replace(/[_-]/g, '')),
  );
  const rules = { ...(await context.rules()), maxSteps, known: new Set(frozen) };
  const { checked, errors } = await checkPlan(
    { plan: { ...Object.fromEntries(fields), origin: 'model' } },
    rules,
  );
  if (Object.keys(checked?.plan.inputs ?? {}).length > 0)
    return invalid('A goal has no inputs: write the values into the steps.');
  if (checked) {
    for (const key of SETTINGS) delete checked.plan[key];
    return { to: 'propose', plan: checked };
  }
  const problems = errors
    .slice(0, PROBLEMS_SHOWN)
    .map(({ path, message }) => `- ${path ? `${path}: ` : ''}${message}`);
  if (errors.length > PROBLEMS_SHOWN) problems.push(`- and ${errors.length - PROBLEMS_SHOWN} more`);
  return invalid(`The plan is not valid, so none of it has run:\n${problems.join('\n')}`);
}

function invalid(message: string): Correction {
  return { to: 'correct', error: { type: 'invalid_plan', message } };
}

async function reasonOf(trigger: Trigger, excerpts: Excerpts): Promise<string> {
  switch (trigger.why) {
    case 'step_failed':
      if (trigger.error.type === 'blocked')
        return `Step ${trigger.error.step ?? ''} is blocked. Plan another way if there is an honest one. An answer does not lift a block.`;
      return trigger.error.step === undefined ? trigger.error.message : `Step ${trigger.error.step} failed.`;
    case 'check_failed':
      return `Every step has ended, but a check of the run failed. ${await excerpts.error(trigger.error)}`;
    case 'steered':
      return 'The user has said something new.';
    case 'changed':
      return `An observation may contradict the plan: ${trigger.message}`;
    case 'step_ended':
      return `Step ${trigger.step} has ended.`;
  }
}
