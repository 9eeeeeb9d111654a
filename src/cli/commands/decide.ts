import { type Command, Option } from 'commander';
import type { DecideRequest } from '../../core/api/requests.js';
import { readJson } from '../../core/json-text.js';
import { canonical, type Json, type JsonObject } from '../../core/json.js';
import { errorMessage } from '../../core/text.js';
import { formOf, type GateForm } from '../../core/view/gate-form.js';
import { describeQuorum, whyNotCounted } from '../../core/view/quorum.js';
import type { GateView, RunView } from '../../core/view/schema.js';
import type { Context } from '../context.js';
import { askForValues, missingFrom, readPairs } from '../declared-values.js';
import { describePending, gateWithHints, howToDecide, noteGate, openGates } from '../describe-gate.js';
import { usageError } from '../failure.js';
import { dollars, examples, repeated } from '../options.js';
import { note, print, printJson } from '../output.js';
import { oneLine } from '../text.js';
import { canAsk, confirm } from '../watch/prompt.js';

interface DecideOptions {
  comment?: string;
  follow?: boolean;
  edit?: boolean;
  editJson?: string;
  field?: string[];
  budgetUsd?: number;
  outcome?: string;
  output?: string;
  remember?: boolean;
  newSecrets?: boolean;
}

/** The gates at which a bare approval means nothing. */
const NEEDS: Partial<Record<GateForm, string>> = {
  budget: 'new limits',
  doubt: 'an outcome',
  failed_undo: 'an outcome',
  unknown_output: 'the output',
  possible_repeat: 'an outcome',
  stale: 'an outcome',
};

export function decideCommands(belay: Command, context: Context): void {
  const add = (decision: DecideRequest['decision'], description: string): Command =>
    belay
      .command(decision)
      .description(description)
      .argument('<run>', "the run's id")
      .argument('[gate]', "the gate's id, or its step; without the id, a terminal shows the gate and asks")
      .option('-f, --follow', 'then go on to watch the run, as `follow` does')
      .option(
        '-m, --comment <text>',
        'why, for the record; at a question, the answer; with reject, what a plan or a diff should change',
      )
      .action((id: string, gate: string | undefined, options: DecideOptions) =>
        decide(context, decision, id, gate, options),
      );

  add('approve', 'approve at a gate')
    .addOption(
      new Option('--edit', "change the plan or the call's arguments in $EDITOR first").conflicts([
        'editJson',
        'budgetUsd',
        'outcome',
      ]),
    )
    .addOption(
      new Option('--edit-json <json>', 'the same change, as JSON').conflicts(['budgetUsd', 'outcome']),
    )
    .addOption(
      new Option('--field <name=value>', "an answer to one of an approval's fields; repeatable")
        .argParser(repeated)
        .conflicts(['edit', 'editJson', 'budgetUsd', 'outcome', 'output']),
    )
    .addOption(
      new Option('--budget-usd <dollars>', 'the new limit, at a budget gate')
        .argParser(dollars)
        .conflicts('outcome'),
    )
    .addOption(
      new Option('--outcome <outcome>', 'the answer at a doubt gate or a stale gate').choices([
        'happened',
        'retry',
        'rerun',
        'keep',
      ]),
    )
    .addOption(
      new Option('--output <text>', "the step's output, at a doubt gate").conflicts([
        'edit',
        'editJson',
        'budgetUsd',
      ]),
    )
    .addOption(
      new Option(
        '--remember',
        'at a tool gate: do not ask again in this run for the same command or hosts',
      ).conflicts(['edit', 'editJson']),
    )
    .option('--new-secrets', "go on with this shell's secrets in place of those that the run started with")
    .addHelpText(
      'after',
      examples(
        'belay approve k7m2x9qf4d ship',
        'belay approve k7m2x9qf4d ship --comment "notes read"',
        'belay approve k7m2x9qf4d ship --field reason=hotfix',
        'belay approve k7m2x9qf4d doubt.1.5e1f03a9 --outcome happened',
      ),
    );
  add('reject', 'reject at a gate').addHelpText(
    'after',
    examples('belay reject k7m2x9qf4d ship --comment "wrong version"'),
  );
}

async function decide(
  context: Context,
  decision: DecideRequest['decision'],
  id: string,
  named: string | undefined,
  options: DecideOptions,
): Promise<void> {
  const client = await context.client();
  const run = await client.get(id);
  const gateId = chooseGate(context, decision, run, named);
  const open = openGates(run).find((gate) => gate.id === gateId);
  const { fields = {} } = run.gates.find((gate) => gate.id === gateId) ?? {};
  const answered = options.field && (await readPairs('--field', options.field, fields));
  let given = answered ?? editIn(options);
  const needs = open && NEEDS[formOf(open)];
  if (needs && decision === 'approve' && given === undefined && !options.edit)
    throw usageError(`Approving gate ${gateId} needs ${needs}:\n${howToDecide(context, id, open)}`);
  const takesAnswers = open?.fields && decision === 'approve' && !options.edit && given === answered;
  if (takesAnswers && lacksAnswers(open, answered)) given = await askForAnswers(context, id, open, answered);
  // A step's name stands for whichever gate it has now, just as no name does.
  else if (open && named !== gateId && canAsk()) await showAndAsk(context, decision, id, open);
  // A gate that is not open gets no editor. The empty edit approves nothing, even if the gate opens meanwhile.
  const edit = options.edit ? (open ? (await import('../editor.js')).editSubject(open) : null) : given;
  const { guardRun } = await import('../secrets/guard.js');
  const intent = decision === 'reject' ? 'stop' : options.newSecrets ? 'renew' : 'continue';
  const result = await guardRun(context, id, intent, () =>
    client.decide(id, gateId, { decision, comment: options.comment, edit, remember: options.remember }),
  );
  if (options.follow) return (await import('../watch/watch.js')).follow(context, id, {});
  if (context.json) return printJson(result);

  const { applied, gate } = result;
  if (applied && gate.status === 'open')
    print(`Gate ${gate.id} of run ${id} is approved by ${describeQuorum(gate)}. It waits for someone else.`);
  else if (applied)
    print(
      `Gate ${gate.id} of run ${id} is ${gate.status}: ${oneLine(gate.kind === 'tool' ? gate.message.replace(/\n.*/s, '') : gate.message, 80)}`,
    );
  else
    print(
      `The decision on gate ${gate.id} of run ${id} is recorded. A worker judges it as soon as one is running.`,
    );
  if (gate.remember) note(`This run will not ask again for ${oneLine(gate.remembers ?? '')}.`);
  const { pending } = gate;
  if (!gate.fields && pending?.edit !== undefined && canonical(pending.edit) !== canonical(edit))
    note(
      `Another came first, and this one counts only if that is refused. ${describePending(pending)}`,
      'yellow',
    );
  note(`Follow the run: ${context.hint('follow', [id])}`);
}

/** Answers that are fixed must be repeated, or be seen and confirmed. */
function lacksAnswers({ fields = {}, answers }: GateView, answered: JsonObject | undefined): boolean {
  // With nobody to ask, the service says best what is wrong with those that were given.
  if (answered && (answers ?? !canAsk())) return false;
  return answers !== undefined || Object.keys(missingFrom(fields, answered)).length > 0;
}

async function askForAnswers(
  context: Context,
  run: string,
  gate: GateView,
  answered: JsonObject = {},
): Promise<JsonObject> {
  const { fields = {}, answers } = gate;
  const uncounted = whyNotCounted(gate, (await (await context.client()).service()).caller.name);
  // The service refuses this approval in its own words, or finds that it is a repeat.
  if (uncounted) return answered;
  const refusal = usageError(
    `Nothing was decided. Approving gate ${gate.id} needs its answers:\n${gateWithHints(context, run, gate)}`,
  );
  if (!canAsk()) throw refusal;
  if (answers) {
    await showAndAsk(context, 'approve', run, gate);
    return answers;
  }
  noteGate(context, run, gate);
  const rest = await askForValues(
    Object.fromEntries(Object.entries(fields).filter(([name]) => !Object.hasOwn(answered, name))),
  );
  if (!rest) throw refusal;
  return { ...answered, ...rest };
}

/** The gate that is open now may not be the one that the person last read. The decision names the one shown here. */
async function showAndAsk(
  context: Context,
  decision: DecideRequest['decision'],
  run: string,
  gate: GateView,
): Promise<void> {
  noteGate(context, run, gate);
  if (await confirm(`${decision === 'approve' ? 'Approve' : 'Reject'} this?`)) return;
  throw usageError(`Nothing was decided. To decide later:\n${howToDecide(context, run, gate)}`);
}

/** A name that is neither an open gate nor a step with one is passed on, for the service to explain. */
function chooseGate(context: Context, decision: string, run: RunView, named: string | undefined): string {
  const all = openGates(run);
  const open = named === undefined ? all : all.filter(({ step }) => step === named);
  const [only] = open;
  if (named !== undefined && (!only || all.some(({ id }) => id === named))) return named;
  if (!only) throw usageError(`Run ${run.id} has no open gate: its status is ${run.status}.`);
  if (open.length === 1) return only.id;
  const place = new Map(run.steps.map(({ id }, index) => [id, index]));
  const inPlanOrder = open.toSorted(
    (a, b) => (place.get(a.step ?? '') ?? -1) - (place.get(b.step ?? '') ?? -1),
  );
  const choices = inPlanOrder.map(({ id, kind, step, item, message }) => {
    // Several steps may run the same command.
    const about = kind === 'tool' && step ? `step ${step}: ${message}` : message;
    return `  ${context.hint(decision, [run.id, id])}  # ${item ? `(${oneLine(item, 24)}) ` : ''}${oneLine(about, 60)}`;
  });
  const whose = named === undefined ? `Run ${run.id}` : `Step ${named}`;
  throw usageError([`${whose} has ${open.length} open gates. Name one:`, ...choices].join('\n'));
}

function editIn({ editJson, budgetUsd, outcome, output }: DecideOptions): Json | undefined {
  if (budgetUsd !== undefined) return { usd: budgetUsd };
  if (output !== undefined) return { outcome: outcome ?? 'happened', output };
  if (outcome !== undefined) return { outcome };
  try {
    return editJson === undefined ? undefined : readJson(editJson);
  } catch (error) {
    throw usageError(`--edit-json is not JSON: ${errorMessage(error)}`);
  }
}
