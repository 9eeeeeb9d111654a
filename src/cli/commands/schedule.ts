import type { Command } from 'commander';
import type { StartRequest } from '../../core/api/requests.js';
import type { ScheduleChange, ScheduleView } from '../../core/api/schedule.js';
import type { Plan } from '../../core/plan/schema.js';
import type { Context } from '../context.js';
import { describeSchedule, scheduleTable } from '../describe-schedule.js';
import { EXIT, usageError } from '../failure.js';
import { addStartOptions, duration, examples } from '../options.js';
import { note, print, printJson } from '../output.js';
import { allItems } from '../pages.js';
import type { StartOptions } from '../start-request.js';

type UpdateOptions = StartOptions & Omit<ScheduleChange, 'run'>;
type AddOptions = UpdateOptions & { cron: string; paused?: boolean };

const CRON_HELP = 'five fields in quotes, or @hourly, @daily, "@every 90m"';
const FILE_HELP = 'a flow file, which is copied as it is now, or a goal in quotes';

const NIGHTLY = 'belay schedule add nightly --flow backup --cron "0 3 * * *" --time-zone Europe/Paris';

export function scheduleCommand(belay: Command, context: Context): void {
  const schedule = belay
    .command('schedule')
    .description('start runs at set times')
    .addHelpText('after', examples(NIGHTLY, 'belay schedule show nightly'));

  const add = schedule
    .command('add')
    .description('make a schedule; the same one again changes nothing')
    .argument('<id>', "the schedule's id, which also begins the ids of its runs")
    .argument('[file-or-goal]', FILE_HELP)
    .requiredOption('--cron <times>', CRON_HELP)
    .option('--paused', 'make it paused');
  addSettings(add)
    .addHelpText('after', examples(NIGHTLY, 'belay schedule add poll check.yaml --cron "@every 15m"'))
    .action(async (id: string, target: string | undefined, options: AddOptions) => {
      const { cron, timeZone, overlap, catchUp, paused } = options;
      const { startRequest } = await import('../start-request.js');
      const { id: runId, planFile, ...run } = await startRequest(context, target, options);
      if (!paused) await guard(context, id, run);
      const { schedules } = await context.client();
      await show(context, await schedules.create({ id, cron, timeZone, overlap, catchUp, paused, run }));
    });

  const change = schedule
    .command('update')
    .description('change a schedule in place; what you leave out stays as it is')
    .argument('<id>', "the schedule's id")
    .argument('[file-or-goal]', `${FILE_HELP}; like --flow, it replaces all of the run's settings`)
    .option('--cron <times>', CRON_HELP);
  addSettings(change)
    .addHelpText(
      'after',
      examples(
        'belay schedule update nightly --cron "0 4 * * *"',
        'belay schedule update nightly -i keep=30',
      ),
    )
    .action((id: string, target: string | undefined, options: UpdateOptions) =>
      update(context, id, target, options),
    );

  schedule
    .command('list')
    .description('list the schedules')
    .addHelpText('after', examples('belay schedule list'))
    .action(() => list(context));

  const onOne = (name: string, description: string, action: (id: string) => Promise<void>): Command =>
    schedule
      .command(name)
      .description(description)
      .argument('<id>', "the schedule's id")
      .addHelpText('after', examples(`belay schedule ${name} nightly`))
      .action(action);
  const showing =
    (method: 'get' | 'pause' | 'resume') =>
    async (id: string): Promise<void> =>
      show(context, await (await context.client()).schedules[method](id));

  onOne('show', 'show a schedule, its next times and its latest runs', showing('get'));
  onOne('pause', 'start no more runs until it is resumed', showing('pause'));
  onOne('resume', 'start runs again', (id) => guard(context, id).then(() => showing('resume')(id)));
  onOne('trigger', 'fire now, under the overlap policy', (id) => trigger(context, id));
  onOne('remove', 'remove a schedule; its runs go on', async (id) => {
    const removed = await (await context.client()).schedules.delete(id);
    if (context.json) printJson(removed);
    else print(`Schedule ${id} is removed. Any run that it started goes on.`);
  });
}

function addSettings(command: Command): Command {
  return addStartOptions(
    command
      .option('--time-zone <zone>', 'an IANA name (default: UTC)')
      .option(
        '--overlap <policy>',
        'while a run has not ended: skip (default), buffer_one, buffer_all, cancel_other or allow_all',
      )
      .option(
        '--catch-up <duration>',
        'how late a time may fire after Temporal was down (default: 10m)',
        duration,
      ),
  );
}

async function update(
  context: Context,
  id: string,
  target: string | undefined,
  options: UpdateOptions,
): Promise<void> {
  const { cron, timeZone, overlap, catchUp } = options;
  const { paused, run: old } = await (await context.client()).schedules.get(id);
  const run = await changedRun(context, old, target, options);
  const change = { cron, timeZone, overlap, catchUp, run };
  if (Object.values(change).every((value) => value === undefined))
    throw usageError('Say what to change, such as --cron "0 4 * * *". See: belay schedule update --help');
  if (run && !paused) await guard(context, id, run);
  await show(context, await (await context.client()).schedules.update(id, change));
}

/** Undefined if no flag is about the run. */
async function changedRun(
  context: Context,
  old: StartRequest,
  target: string | undefined,
  options: StartOptions,
): Promise<StartRequest | undefined> {
  const { startFlags, startRequest } = await import('../start-request.js');
  if ((target ?? options.flow ?? options.goal) !== undefined) {
    const { id, planFile, ...run } = await startRequest(context, target, options);
    return run;
  }
  // The others keep their values, so nobody is asked for them.
  const named = Object.entries((options.input && (await inputsOf(context, old))) ?? {}).filter(([name]) =>
    options.input?.some((pair) => pair.startsWith(`${name}=`)),
  );
  const { inputs, budget, ...flags } = await startFlags(context, options, Object.fromEntries(named));
  const changes = Object.entries({
    ...flags,
    inputs: inputs && { ...old.inputs, ...inputs },
    budget: budget && { ...old.budget, ...budget },
  }).filter(([, value]) => value !== undefined);
  return changes.length > 0 ? { ...old, ...Object.fromEntries(changes) } : undefined;
}

async function inputsOf(context: Context, { flow, plan }: StartRequest): Promise<Plan['inputs']> {
  if (plan === undefined)
    return (await (await context.client()).flows()).items.find(({ name }) => name === flow)?.inputs;
  const { validatePlan } = await import('../../core/plan/validate.js');
  return validatePlan(plan, { tools: new Map(), openTools: () => true, called: () => undefined }).checked
    ?.plan.inputs;
}

async function guard(context: Context, id: string, run?: StartRequest): Promise<void> {
  const { guardSchedule } = await import('../secrets/guard.js');
  await guardSchedule(context, id, run);
}

async function show(context: Context, schedule: ScheduleView): Promise<void> {
  if (context.json) printJson(schedule);
  else print(describeSchedule(schedule));
  context.warn(schedule.warnings);
  if (!schedule.paused) await warnOfBackground(context);
}

async function list(context: Context): Promise<void> {
  const { schedules } = await context.client();
  const items = await allItems((query) => schedules.list(query));
  if (context.json) printJson({ items, next: null });
  else if (items.length === 0) note('There are no schedules. See: belay schedule add --help');
  else print(scheduleTable(items));
  if (items.some(({ paused }) => !paused)) await warnOfBackground(context);
}

async function trigger(context: Context, id: string): Promise<void> {
  await guard(context, id);
  const result = await (await context.client()).schedules.trigger(id);
  const { outcome, firing } = result;
  if (firing?.status === 'refused') context.exitStatus = EXIT.failed;
  if (context.json) return printJson(result);
  if (outcome === 'skipped') return print(`Schedule ${id} skips this time: its last run has not ended.`);
  if (!firing) return print(`Schedule ${id} fires once its last run has ended.`);
  if (firing.error !== null) return note(`error: ${firing.error}`, 'red');
  print(firing.run);
  if (firing.status === 'starting') note('The run starts as soon as a worker takes it.');
  note(`Follow the run: ${context.hint('follow', [firing.run])}`);
}

async function warnOfBackground(context: Context): Promise<void> {
  if (!(await context.isInBackground())) return;
  note(
    'The background service stays up while a schedule is active, but nothing fires after `belay stop` or a reboot. ' +
      `To rely on a schedule, keep this running: ${context.hint('serve')}`,
    'yellow',
  );
}
