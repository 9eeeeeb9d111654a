import { setCurrentDetails } from '@temporalio/workflow';
import { writeJson } from '../src/core/json-text.js';
import { own } from '../src/core/json.js';
import { ancestorsOf, isOpener, openerOf, shownAs } from '../src/core/plan/step-id.js';
import { hasHadTurn, queuedOf } from '../src/core/run/concurrency.js';
import { isIsolated } from '../src/core/run/files/snapshots.js';
import { hasEnded, nodeOf, type RunState, stepOf } from '../src/core/run/state.js';
import { isGroup, listOf, loops, roundOf } from '../src/core/run/steps/nesting.js';
import { DEFAULT_ROUNDS } from '../src/core/run/steps/placement.js';
import { labelOf, shownItem } from '../src/core/run/steps/results.js';
import { openGatesOf, sleepingOf, sleepOf, statusOf } from '../src/core/run/summary.js';
import { clip } from '../src/core/text.js';
import { describeInput } from '../src/core/view/inputs.js';
import { roundText, withItem } from '../src/core/view/nesting.js';
import { describeQuorum, whyNotCounted } from '../src/core/view/quorum.js';
import type { OpenedGate } from '../src/core/view/schema.js';
import { describeQueued, describeSleep, stageOf } from '../src/core/view/waits.js';

const MOST_STEPS = 30;
const MOST_GATES = 5;
const MOST_SLEEPERS = 5;
/** How many ended steps lead a checklist that is too long to show whole. */
const LEAD = 3;
/** An em space. The UI runs a list inside a list into one line. */
const INDENT = '\u2003';
const SUBJECT_CHARS = 1500;
const MARKS = {
  pending: '○',
  running: '▶',
  waiting: '◆',
  completed: '✓',
  failed: '✗',
  skipped: '–',
  cancelled: '✗',
};

/**
 * Sets the run's "current details" in Temporal's Web UI. The SDK takes only a string, which it turns into JSON
 * when somebody asks. This one is written at that moment, so that no step pays for it.
 */
export function showDetails(state: RunState): void {
  setCurrentDetails(Object.assign('', { toJSON: () => detailsOf(state) }));
}

function detailsOf(state: RunState): string {
  const gates = openGatesOf(state);
  return [...headLines(state), ...gateLines(gates), ...sleepLines(state), ...checklist(state, gates)].join(
    '\n\n',
  );
}

function headLines(state: RunState): string[] {
  const { counts, phase, result, ledger } = state;
  const status = statusOf(state);
  const working = stageOf({ queued: queuedOf(state), sleeping: sleepingOf(state), phase });
  const doing = status === 'running' ? working : status === 'waiting' ? 'waiting for a person' : status;
  const { modelCalls, tokens } = ledger.spent;
  const spent = modelCalls > 0 ? ` · ${modelCalls} model calls, ${tokens} tokens` : '';
  const line = `**${doing}** · ${counts.ended} of ${counts.steps} steps ended${spent}`;
  const { startedBy, inputs } = state.spec;
  const given =
    inputs.truncated && typeof inputs.output === 'string' ? inputs.output : writeJson(inputs.output);
  const who = `Started by ${plain(startedBy ?? '', 200)}`;
  // Outside a code block, the UI would curl the quotes of the inputs.
  const origin = given === '{}' ? who : `${who}, with these inputs:\n\n${code(clip(given, 300))}`;
  return [
    line,
    ...keyLines(state),
    ...quotaLines(state),
    ...(result?.error ? [plain(result.error.message, 300)] : []),
    ...filesLines(state),
    ...(startedBy ? [origin] : []),
  ];
}

function gateLines(gates: OpenedGate[]): string[] {
  if (gates.length === 0) return [];
  const more = gates.length - MOST_GATES;
  return [
    '### Open gates',
    'Send the signal `decide` with the data under a gate. To refuse, write `reject` for `approve`.',
    ...gates.slice(0, MOST_GATES).map(describeGate),
    ...(more > 0 ? [`And ${more} more, which \`belay inbox\` lists.`] : []),
  ];
}

function checklist(state: RunState, gates: OpenedGate[]): string[] {
  if (!state.plan) return [];
  const { order, revision } = state.plan;
  const front = order.findIndex((id) => !hasEnded(stepOf(state, id)));
  const from = Math.max(0, Math.min(front < 0 ? Infinity : front - LEAD, order.length - MOST_STEPS));
  // A group is shown at its opener's place, before its steps.
  const inSight = order
    .slice(from, from + MOST_STEPS)
    .filter((id) => !isGroup(state, stepOf(state, id)))
    .map(shownAs);
  const around = ancestorsOf(inSight[0] ?? '')
    .reverse()
    .filter((id) => order.includes(id));
  const ids = [...around, ...inSight];
  const shown = new Set(ids);
  const hidden = (part: string[]): number => part.filter((id) => !isOpener(id) && !shown.has(id)).length;
  const [earlier, later] = [hidden(order.slice(0, from)), hidden(order.slice(from))];
  const line = (id: string): string => {
    const depth = ancestorsOf(id).filter((each) => shown.has(each)).length;
    return `- ${INDENT.repeat(depth)}${describeStep(
      state,
      id,
      gates.some(({ step }) => step === id),
    )}`;
  };
  return [
    state.cleanUp ? '### Finally' : `### Plan, revision ${revision}`,
    ...(earlier > 0 ? [`${earlier} earlier steps have ended.`] : []),
    ids.map(line).join('\n'),
    ...(later > 0 ? [`And ${later} more steps.`] : []),
  ];
}

function keyLines(state: RunState): string[] {
  const [queued, key] = [queuedOf(state), state.spec.concurrency?.key];
  if (queued) return [plain(`Waits for ${describeQueued(queued)}.`, 1500)];
  return key !== undefined && hasHadTurn(state) && !state.result
    ? [plain(`Holds the key "${key}".`, 300)]
    : [];
}

/** A line for each model whose limit the run waits out, with the time of its next try. */
function quotaLines({ sleepers, quotas = {} }: RunState): string[] {
  const soonest = new Map<string, number>();
  for (const { quotaOf, atMs } of sleepers) if (quotaOf && !soonest.has(quotaOf)) soonest.set(quotaOf, atMs);
  return [...soonest].map(([model, atMs]) => {
    const said = own(quotas, model)?.message;
    const line = `Waiting until ${new Date(atMs).toISOString()} for ${model}, which is rate-limited or out of quota`;
    return plain(said ? `${line}: ${said}` : line, 500);
  });
}

function filesLines(state: RunState): string[] {
  const { touched = [], warnings = [] } = state.files ?? {};
  const where = isIsolated(state) ? 'in its private copy' : 'in the workspace';
  const changed = `Changed ${where}: ${plain(touched.join(', '), 600)}. \`belay diff\` shows the changes.`;
  return [
    ...warnings.slice(0, 3).map((warning) => plain(warning, 300)),
    ...(touched.length > 0 ? [changed] : []),
  ];
}

function sleepLines(state: RunState): string[] {
  const { timers = [] } = state;
  if (timers.length === 0) return [];
  const forEvents = timers.filter(({ event }) => event !== undefined);
  const shown = [...new Set([...forEvents.slice(0, MOST_SLEEPERS), ...timers.slice(0, MOST_SLEEPERS)])].slice(
    0,
    MOST_SLEEPERS,
  );
  return [
    '### Sleeping steps',
    ...shown.flatMap((timer) => [
      `**${plain(labelOf(state, stepOf(state, timer.step)), 200)}** waits for ${plain(describeSleep(sleepOf(state, timer)), 300)}.`,
      ...(timer.event === undefined
        ? []
        : [
            'Send the signal `event` with this, or use `belay send`:',
            code(writeJson({ name: timer.event, data: null })),
          ]),
    ]),
    ...(timers.length > shown.length ? [`And ${timers.length - shown.length} more.`] : []),
  ];
}

function describeStep(state: RunState, id: string, waits: boolean): string {
  const step = stepOf(state, id);
  const { description, maxIterations = DEFAULT_ROUNDS } = nodeOf(state, id).def;
  // A group's own node starts only once its steps have ended.
  const isOpen = step.status === 'pending' && own(state.steps, openerOf(id))?.status === 'completed';
  const status = waits ? 'waiting' : isOpen ? 'running' : step.status;
  const count = (step.items ?? step.groups)?.count;
  const ended = step.items ? step.items.count - step.items.open : listOf(state, step).filter(hasEnded).length;
  const round =
    loops(state, step) && status !== 'pending' && status !== 'skipped'
      ? (roundOf(state, step) ?? 1)
      : undefined;
  const facts = [
    step.asleep ? 'sleeping' : status,
    step.undone && 'undone',
    roundText({ round, maxIterations }),
    count !== undefined && `${ended} of ${count} items ended`,
  ];
  const name = plain(withItem(id, shownItem(step)), 130);
  return `${MARKS[status]} **${name}** ${facts.filter(Boolean).join(', ')}${description ? `: ${plain(description, 100)}` : ''}`;
}

function describeGate(gate: OpenedGate): string {
  const { id, kind, message, subject, approvers, remembers, expiresAt, fields, answers } = gate;
  // An empty name is refused, so that a signal which is pasted unread counts for nobody.
  const by = whyNotCounted(gate, null) ? '' : approvers?.[0];
  const blanks = Object.entries(fields ?? {}).map(([name, input]) => [name, input.default ?? null] as const);
  const signal = {
    gate: id,
    decision: 'approve',
    by,
    edit: answers ?? (fields && Object.fromEntries(blanks)),
    ...(kind === 'question' ? { comment: 'YOUR ANSWER' } : {}),
  };
  const released = writeJson(subject, 2);
  return [
    `**${plain(withItem(id, gate.item), 230)}** (${kind}${expiresAt ? `, expires ${expiresAt}` : ''}): ${plain(message, 500)}`,
    ...(released === '{}' ? [] : ['It releases:', code(clip(released, SUBJECT_CHARS))]),
    ...(released.length > SUBJECT_CHARS
      ? ['That is only the start. Read all of it in `belay inbox` first.']
      : []),
    ...approvalLines(gate).map((line) => plain(line, 500)),
    by === '' ? 'Signal data, with your name as `by`:' : 'Signal data:',
    code(writeJson(signal)),
    ...(remembers
      ? [`Add \`"remember": true\` to allow ${plain(remembers, 300)} for the rest of the run.`]
      : []),
  ].join('\n\n');
}

function approvalLines(gate: OpenedGate): string[] {
  const { fields = {}, answers, startedBy, approvers } = gate;
  const progress = describeQuorum(gate);
  const asked = Object.entries(fields).map(
    ([name, input]) => `Answer ${name} in the edit: ${describeInput(input)}.`,
  );
  return [
    ...(progress
      ? [`Approved by ${progress}.${approvers ? ` It is for ${approvers.join(', ')}.` : ''}`]
      : []),
    ...(startedBy ? [`${startedBy} started the run, and cannot approve.`] : []),
    ...(answers ? ['The first approval fixed the answers in the edit below.'] : asked.slice(0, MOST_STEPS)),
  ];
}

/** No line of JSON starts with a backtick, so none can close the fence. */
function code(json: string): string {
  const visible = json.replace(
    /\p{Bidi_Control}/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  return `\`\`\`\n${visible}\n\`\`\``;
}

/** One line that shows as it is written. The UI's Markdown would print the backslash before other signs. */
export function plain(text: string, chars: number): string {
  return clip(text, chars)
    .replace(/[\s\p{Cc}\p{Bidi_Control}]+/gu, ' ')
    .trim()
    .replace(/[\\`*_{}[\]()#!:|&<>~^$]/g, '\\$&');
}
