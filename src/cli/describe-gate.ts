import { isObject } from '../core/json.js';
import {
  changesOf,
  formOf,
  type GateForm,
  leadsWithCommand,
  moreStaleSteps,
} from '../core/view/gate-form.js';
import { awaitsOnlyWorker, describeQuorum } from '../core/view/quorum.js';
import type { GateView } from '../core/view/schema.js';
import { inertJson } from '../platform/inert-text.js';
import type { Context } from './context.js';
import { describeDeclared, missingFrom } from './declared-values.js';
import { changesLines, patchColour } from './describe-files.js';
import { describePlan, field } from './describe-plan.js';
import { note } from './output.js';
import { byWhom, indent, oneLine, roughly, valueText } from './text.js';

const BAR = '  │ ';

/** What an approval needs beside the gate's name, and what each choice means where its flags do not say. */
const APPROVALS: Partial<Record<GateForm, { flags: string[]; means?: string }[]>> = {
  budget: [
    { flags: ['--edit'] },
    { flags: ['--edit-json', '{"LIMIT": VALUE}'] },
    { flags: ['--budget-usd', 'DOLLARS'] },
  ],
  doubt: [
    { flags: ['--outcome', 'happened'], means: 'add --output TEXT if you know what it printed' },
    { flags: ['--outcome', 'retry'], means: 'it did not happen: run it again' },
  ],
  failed_undo: [
    { flags: ['--outcome', 'happened'], means: 'the undo did its work: run the step again' },
    { flags: ['--outcome', 'retry'], means: 'run the undo again, then the step' },
    { flags: ['--outcome', 'keep'], means: "the step's effect stands" },
  ],
  unknown_output: [{ flags: ['--output', 'TEXT'] }],
  possible_repeat: [{ flags: ['--outcome', 'retry'], means: 'run these steps all the same' }],
  stale: [
    { flags: ['--outcome', 'rerun'], means: 'run these steps again' },
    { flags: ['--outcome', 'keep'], means: 'go on with what they did before' },
  ],
  next_attempt: [{ flags: [], means: 'start the next attempt' }],
  changes: [{ flags: [], means: 'apply the changes' }],
  question: [{ flags: ['--comment', 'ANSWER'], means: 'answer it' }],
};

/** The gate's message and subject, never shortened: they are what an approval releases. */
export function describeGate(gate: GateView): string {
  const progress = describeQuorum(gate);
  const facts = [
    gate.kind,
    gate.step !== null && gate.step !== gate.id && `step ${gate.step}`,
    gate.item && `item ${oneLine(gate.item)}`,
    gate.approvers && `for ${gate.approvers.join(', ')}`,
    gate.startedBy && `not for ${gate.startedBy}, who started the run`,
    progress && `approved by ${oneLine(progress, 1000)}`,
    gate.expiresAt !== null && `expires in ${roughly(Date.parse(gate.expiresAt) - Date.now())}`,
  ];
  // The bar marks the text as the run's, so that it cannot pass for Belay's own words.
  const rule = gate.rule === undefined ? [] : [`To allow it for good, add to belay.yaml: ${gate.rule}`];
  const body = [gate.message, ...subjectLines(gate), ...approvalLines(gate), ...rule]
    .join('\n')
    .replace(/^/gm, BAR);
  const shown = `Gate ${gate.id} (${facts.filter(Boolean).join(', ')})\n${body}`;
  return gate.pending ? `${shown}\n  ${describePending(gate.pending)}` : shown;
}

/** Shows a gate to the person who is about to be asked. */
export function noteGate(context: Context, run: string, gate: GateView): void {
  if (gate.kind !== 'changes') note(describeGate(gate), 'yellow');
  else
    for (const line of describeGate(gate).split('\n'))
      note(line, line.startsWith(BAR) ? patchColour(line.slice(BAR.length)) : 'yellow');
  for (const line of howToSee(context, run, gate)) note(indent(line));
}

export function describePending({ decision, by, comment, edit }: NonNullable<GateView['pending']>): string {
  const what =
    decision === 'reject' ? 'A rejection' : `An approval${edit === undefined ? '' : ' with an edit'}`;
  const said = comment ? ` ("${oneLine(comment)}")` : '';
  return `${what}${byWhom(by && oneLine(by))}${said} is pending. A worker judges it as soon as one is running.`;
}

/** Each answer is one line of JSON, so that none can pass for another. */
function approvalLines({ fields = {}, answers, approvals = [] }: GateView): string[] {
  const comments = approvals.flatMap(({ by, comment }) =>
    comment ? oneLine(`${by} said: ${comment}`, 1200) : [],
  );
  if (!answers)
    return [
      ...comments,
      ...Object.entries(fields).map(([name, input]) => `Asks for ${describeDeclared(name, input)}`),
    ];
  const fixed = Object.entries(answers).map(([name, value]) => `  ${oneLine(name)}: ${inertJson(value)}`);
  return [
    `The answers, fixed by ${oneLine(approvals[0]?.by ?? 'the first approval')}:`,
    ...fixed,
    ...comments,
  ];
}

/** The flags with which a script gives a gate's answers, or approves those that are fixed. */
function fieldFlags({ fields = {}, answers }: GateView): string[] {
  if (!answers) return Object.keys(missingFrom(fields)).flatMap((name) => ['--field', `${name}=VALUE`]);
  const pairs = Object.entries(answers).map(([name, value]) => `${name}=${valueText(value)}`);
  const arePlain = !/\p{C}/u.test(pairs.join('')) && !Object.keys(answers).join('').includes('=');
  return arePlain ? pairs.flatMap((pair) => ['--field', pair]) : ['--edit-json', inertJson(answers)];
}

function subjectLines({ kind, subject, message }: GateView): string[] {
  const changes = changesOf({ kind, subject });
  if (changes) return changesLines(changes);
  if (kind === 'plan') return describePlan(subject);
  if (kind === 'stale') return moreStaleSteps({ subject, message }).map(({ id, why }) => `${id}: ${why}.`);
  return Object.entries(subject)
    .filter(([key]) => key !== 'command' || !leadsWithCommand({ kind, subject, message }))
    .filter(([key, value]) => value !== message && !(kind === 'doubt' && key === 'about'))
    .map(([key, value]) => {
      if (kind !== 'budget' || !isObject(value)) return field(key, value);
      // As they are typed at the prompt.
      const limits = Object.entries(value).map(([name, limit]) => `${name}=${valueText(limit)}`);
      return `${key}: ${limits.join(' ')}`;
    });
}

/** The gate, and the commands that decide it unless somebody already has. */
export function gateWithHints(context: Context, run: string, gate: GateView): string {
  return awaitsOnlyWorker(gate)
    ? describeGate(gate)
    : `${describeGate(gate)}\n${howToDecide(context, run, gate)}`;
}

export function howToDecide(context: Context, run: string, gate: GateView): string {
  const remembering = gate.remembers
    ? [{ flags: ['--remember'], means: `also allow ${oneLine(gate.remembers)} for the rest of this run` }]
    : [];
  const approvals = [
    ...(APPROVALS[formOf(gate)] ?? [{ flags: fieldFlags(gate), means: undefined }]),
    ...remembering,
  ].map(({ flags, means }) => context.hint('approve', [run, gate.id], flags) + (means ? `  # ${means}` : ''));
  return indent(
    [...howToSee(context, run, gate), ...approvals, ...howToReject(context, run, gate)].join('\n'),
  );
}

function howToSee(context: Context, run: string, gate: GateView): string[] {
  if (gate.kind === 'changes')
    return changesOf(gate)?.truncated ? [`${context.hint('diff', [run])}  # the whole diff`] : [];
  const step = gate.copy === 'step' && gate.step !== null ? [gate.step] : [];
  return gate.copy ? [`${context.hint('diff', [run, ...step])}  # the changes so far`] : [];
}

function howToReject(context: Context, run: string, gate: GateView): string[] {
  const reject = (...flags: string[]): string => context.hint('reject', [run, gate.id], flags);
  const changes = changesOf(gate);
  if (!changes) return [reject()];
  const request = changes.revisable ? [`${reject('--comment', 'TEXT')}  # request changes`] : [];
  return [...request, `${reject()}  # end the run, and leave the changes in its copy`];
}

export function openGates({ gates }: { gates: GateView[] }): GateView[] {
  return gates.filter((gate) => gate.status === 'open');
}
