import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { DecideRequest } from '../../core/api/requests.js';
import { changesOf, formOf, type GateForm } from '../../core/view/gate-form.js';
import type { GateView } from '../../core/view/schema.js';
import { askForValues } from '../declared-values.js';
import { note } from '../output.js';
import { oneLine } from '../text.js';

interface Question {
  text: string;
  /** The words that reject. Default: `n` and `no`. */
  rejections?: string[];
  /** Any line is an answer, so the words for anything else begin with a slash. */
  free?: true;
  /** Undefined for an answer that is no approval. */
  approval(word: string, line: string): Omit<DecideRequest, 'decision'> | undefined;
}

const YES_OR_NO: Question = {
  text: 'Approve? y(es), n(o) or l(ater), then a comment if you like: ',
  approval: (word) => (word === 'y' || word === 'yes' ? {} : undefined),
};

const OR_REMEMBER: Question = {
  text: 'Approve? y(es), a(lways in this run), n(o) or l(ater), then a comment if you like: ',
  approval: (word, line) =>
    word === 'a' || word === 'always' ? { remember: true } : YES_OR_NO.approval(word, line),
};

const APPLY_OR_REVISE = 'Apply? y(es), n(o) or l(ater); after n, a comment requests changes: ';

const QUESTIONS: Partial<Record<GateForm, Question>> = {
  plan: {
    ...YES_OR_NO,
    text: 'Approve? y(es), n(o) or l(ater); after n, a comment asks a planning model for changes: ',
  },
  changes: { ...YES_OR_NO, text: 'Apply? y(es), n(o) or l(ater), then a comment if you like: ' },
  next_attempt: { ...YES_OR_NO, text: 'Start the next attempt? y(es), n(o) or l(ater): ' },
  budget: {
    text: 'New limits (such as usd=10 tokens=500000 maxSteps=50 duration=2h), n(o) or l(ater): ',
    approval: (_word, line) => {
      const pairs = line.split(/[\s,]+/).map((pair) => /^(\w+)=(.+)$/.exec(pair));
      if (!pairs.every((pair) => pair !== null)) return undefined;
      const limits = pairs.map(
        ([, key = '', text = '']) => [key, /^\d+(\.\d+)?$/.test(text) ? Number(text) : text] as const,
      );
      return { edit: Object.fromEntries(limits), comment: undefined };
    },
  },
  doubt: {
    text: 'Did it happen? h(appened), r(etry), f(ail the step) or l(ater): ',
    rejections: ['f', 'fail'],
    approval: oneOf('happened', 'retry'),
  },
  failed_undo: {
    text: 'The undo: h(appened, so run the step again), r(etry it), k(eep the effect), f(ail the step) or l(ater): ',
    rejections: ['f', 'fail'],
    approval: oneOf('happened', 'retry', 'keep'),
  },
  unknown_output: {
    text: 'Its output, or /fail or /later: ',
    rejections: ['/fail'],
    free: true,
    // An output may well be a path, so it may begin with a slash.
    approval: (_word, line) => (line === '' ? undefined : { edit: { output: line }, comment: undefined }),
  },
  possible_repeat: {
    text: 'r(un all the same), s(top the run) or l(ater): ',
    rejections: ['s', 'stop'],
    approval: (word) =>
      word === 'r' || word === 'run' ? { edit: { outcome: 'retry' }, comment: undefined } : undefined,
  },
  stale: {
    text: 'These steps: r(erun them), k(eep them), s(top the run) or l(ater): ',
    rejections: ['s', 'stop'],
    approval: oneOf('rerun', 'keep'),
  },
  question: {
    text: 'Your answer, or /reject or /later: ',
    rejections: ['/reject'],
    free: true,
    approval: (_word, line) => (line === '' || line.startsWith('/') ? undefined : { comment: line }),
  },
};

/** Takes an outcome by its name or its first letter. */
function oneOf(...outcomes: string[]): Question['approval'] {
  return (word) => {
    const outcome = outcomes.find((name) => word === name || word === name[0]);
    return outcome === undefined ? undefined : { edit: { outcome } };
  };
}

function questionAt(form: GateForm, remembers: boolean): Question {
  return remembers ? OR_REMEMBER : (QUESTIONS[form] ?? YES_OR_NO);
}

/** Undefined for a line that is no answer, which an empty one never is. */
export function readAnswer(
  form: GateForm,
  line: string,
  remembers = false,
): DecideRequest | 'later' | undefined {
  const [, first = '', rest = ''] = /^(\S*?)[,:]?(?:\s+(.*))?$/s.exec(line.trim()) ?? [];
  const word = first.toLowerCase();
  const comment = rest === '' ? {} : { comment: rest };
  const question = questionAt(form, remembers);
  if ((question.free ? ['/later'] : ['l', 'later']).includes(word)) return 'later';
  if ((question.rejections ?? ['n', 'no']).includes(word)) return { decision: 'reject', ...comment };
  const approval = question.approval(word, line.trim());
  return approval && { decision: 'approve', ...comment, ...approval };
}

/** Whether a person is there to read a question and answer it. */
export function canAsk(): boolean {
  return process.stdin.isTTY && process.stderr.isTTY;
}

/** True only for a yes. Enter alone, Ctrl-D and Ctrl-C are no. */
export function confirm(question: string): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise((resolve) => {
    const unanswered = (): void => {
      process.stderr.write('\n');
      resolve(false);
    };
    lines.on('close', unanswered);
    lines.question(`${question} y(es) or n(o): `, (line) => {
      lines.off('close', unanswered).close();
      resolve(/^y(es)?$/i.test(line.trim()));
    });
  });
}

/** Asks until there is an answer. Ctrl-D means later, and so does `withdrawn`. Ctrl-C is raised as SIGINT. */
export async function askAtGate(gate: GateView, withdrawn: AbortSignal): Promise<DecideRequest | 'later'> {
  const answer = await askForDecision(gate, withdrawn);
  if (answer === 'later' || answer.decision === 'reject' || !gate.fields) return answer;
  const edit = gate.answers ?? (await askForValues(gate.fields, withdrawn));
  return edit ? { ...answer, edit } : 'later';
}

function askForDecision(gate: GateView, withdrawn: AbortSignal): Promise<DecideRequest | 'later'> {
  if (withdrawn.aborted || process.stdin.readableEnded) return Promise.resolve('later');
  const remembers = gate.remembers !== undefined;
  if (remembers) note(`"always" allows ${oneLine(gate.remembers ?? '')} for the rest of this run.`);
  const prompt = changesOf(gate)?.revisable ? APPLY_OR_REVISE : questionAt(formOf(gate), remembers).text;
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt, signal: withdrawn });
  return new Promise((resolve) => {
    let answer: ReturnType<typeof readAnswer>;
    lines.on('line', (line) => {
      answer ??= readAnswer(formOf(gate), line, remembers);
      if (answer === undefined) lines.prompt();
      else lines.close();
    });
    lines.on('SIGINT', () => process.emit('SIGINT', 'SIGINT'));
    lines.on('close', () => {
      if (answer === undefined) process.stderr.write('\n');
      resolve(answer ?? 'later');
    });
    lines.prompt();
  });
}

/** Swallows an answer that was already on its way to a withdrawn question, so that it cannot decide the next. */
export async function discardTyping(): Promise<void> {
  process.stdin.resume();
  await sleep(750);
  process.stdin.pause();
}
