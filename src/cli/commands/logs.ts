import { type Command, Option } from 'commander';
import type { BelayClient } from '../../client/client.js';
import { isInside } from '../../core/plan/step-id.js';
import { RunFold } from '../../core/view/fold.js';
import { isGroup, isOver } from '../../core/view/nesting.js';
import type { StepView } from '../../core/view/schema.js';
import { inertJson } from '../../platform/inert-text.js';
import type { Context } from '../context.js';
import { usageError } from '../failure.js';
import { examples } from '../options.js';
import { note, printData, printJson } from '../output.js';
import { printTranscript } from '../transcript.js';

/** A longer line is broken, so that a command that prints no line end cannot fill the memory. */
const LONGEST_LINE = 65_536;

interface Options {
  follow?: boolean;
  commands?: boolean;
  byTry?: boolean;
}

export function logsCommand(belay: Command, context: Context): void {
  belay
    .command('logs')
    .description("print what a run's commands have printed, or an agent's transcript")
    .argument('<run>', "the run's id")
    .argument('[step]', 'a step, a group, or @planner (default: all, each line marked with its step)')
    .option('-f, --follow', 'go on until the step or the run ends')
    .option('--commands', 'for an agent step: what its commands printed, not its transcript')
    .addOption(
      new Option(
        '--by-try',
        "the step's newest commands, each with its values, its try and the end of its log",
      ).conflicts('follow'),
    )
    .addHelpText('after', examples('belay logs k7m2x9qf4d', 'belay logs k7m2x9qf4d test --follow'))
    .action(async (id: string, step: string | undefined, options: Options) => {
      const { follow = false, commands = false } = options;
      const client = await context.client();
      if (options.byTry) return printByTry(client, id, step, context.json);
      const all = step?.startsWith('@') ? [] : (await client.get(id)).steps;
      const chosen = all.find((each) => each.id === step);
      const isWhole =
        step === undefined ||
        (chosen !== undefined && (isGroup(chosen) || all.some(({ parent }) => parent === step)));
      if (!isWhole && !commands && (step.startsWith('@') || chosen?.type === 'agent'))
        return printTranscript(client, { id, conversation: step, json: context.json, follow });
      const items: { step: string; text: string }[] = [];
      const copy = async (name: string): Promise<void> => {
        const pieces = client.logs(id, name, { follow });
        if (!context.json) {
          for await (const text of isWhole ? marked(pieces, name) : pieces) await printData(text);
        } else if (follow) {
          for await (const text of pieces) await printData(`${inertJson({ step: name, text })}\n`);
        } else {
          const item = { step: name, text: '' };
          for await (const text of pieces) item.text += text;
          items.push(item);
        }
      };
      if (!isWhole) await copy(step);
      else if (follow) await copyAsTheyStart(client, id, step, copy);
      else {
        const steps = all.filter((each) => hasLogs(each) && isWithin(each.id, step));
        if (steps.length === 0)
          note(`${step === undefined ? 'Run' : `Step ${step} of run`} ${id} has run no command.`);
        for (const { id: name } of steps) await copy(name);
      }
      if (context.json && !follow) printJson({ items, next: null });
    });
}

async function printByTry(
  client: BelayClient,
  id: string,
  step: string | undefined,
  json: boolean,
): Promise<void> {
  if (step === undefined) throw usageError(`--by-try needs a step: belay logs ${id} STEP --by-try`);
  const { items, earlier } = await client.commands(id, step, { limit: 1000, bytes: 2_000_000 });
  if (json) return printJson({ items, earlier });
  if (earlier > 0) note(`${earlier} earlier commands are left out.`);
  for (const { try: number, role, command = '', exitCode, stoppedBy, log, skippedBytes } of items) {
    const ending = stoppedBy ?? (exitCode === undefined ? 'no exit status' : `exit ${exitCode}`);
    const facts = [
      number && `try ${number}`,
      role,
      ending,
      skippedBytes > 0 && `${skippedBytes} bytes left out`,
    ];
    const text = log.map((piece) => piece.text).join('');
    await printData(
      `--- ${facts.filter(Boolean).join(', ')}: ${command}\n${text}${/[^\n]$/.test(text) ? '\n' : ''}`,
    );
  }
}

function isWithin(id: string, whole: string | undefined): boolean {
  return whole === undefined || id === whole || isInside(id, whole);
}

function hasLogs(step: StepView): boolean {
  return step.startedAt !== null && (step.type === 'bash' || step.type === 'agent' || step.checks.length > 0);
}

/** Until the run ends, or else the step `whole`. */
async function copyAsTheyStart(
  client: BelayClient,
  id: string,
  whole: string | undefined,
  copy: (step: string) => Promise<void>,
): Promise<void> {
  const copies = new Map<string, Promise<void>>();
  const failed = new AbortController();
  const first = await client.get(id);
  const fold = new RunFold();
  for await (const event of client.events(id, { signal: failed.signal })) {
    fold.add(event);
    const mayEnd = whole !== undefined && event.seq >= first.seq && fold.step(whole)?.endedAt !== null;
    if (mayEnd && isOver(fold.view().steps, whole)) break;
    if (event.type !== 'step.started' || copies.has(event.step) || !isWithin(event.step, whole)) continue;
    // An earlier round may have had items that this one lacks.
    if (event.seq <= first.seq && !first.steps.some((step) => step.id === event.step)) continue;
    const type = fold.step(event.step)?.type;
    if (type === 'wait' || type === 'approval') continue;
    copies.set(
      event.step,
      copy(event.step).catch((error: unknown) => failed.abort(error)),
    );
  }
  if (!failed.signal.aborted) await Promise.all(copies.values());
  failed.signal.throwIfAborted();
}

/** Whole lines, each starting with the step's id. */
async function* marked(pieces: AsyncIterable<string>, step: string): AsyncGenerator<string> {
  let partial = '';
  for await (const piece of pieces) {
    const lines = (partial + piece).split('\n');
    partial = (lines.at(-1)?.length ?? 0) > LONGEST_LINE ? '' : (lines.pop() ?? '');
    yield lines.map((line) => `${step} | ${line}\n`).join('');
  }
  if (partial !== '') yield `${step} | ${partial}\n`;
}
