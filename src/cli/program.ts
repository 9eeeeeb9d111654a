import { Command, CommanderError } from 'commander';
import { type Context, createContext } from './context.js';
import { reportFailure, usageError } from './failure.js';
import { print, printJson } from './output.js';

type AddCommands = (belay: Command, context: Context) => void;

/** In the order of `belay --help`. Command files import anything heavy inside their action. */
const COMMANDS: Record<string, () => Promise<AddCommands>> = {
  init: async () => (await import('./commands/init.js')).initCommand,
  run: async () => (await import('./commands/run.js')).runCommand,
  plan: async () => (await import('./commands/plan.js')).planCommand,
  validate: async () => (await import('./commands/validate.js')).validateCommand,
  flows: async () => (await import('./commands/flows.js')).flowsCommand,
  graph: async () => (await import('./commands/graph.js')).graphCommand,
  list: async () => (await import('./commands/list.js')).listCommand,
  status: async () => (await import('./commands/status.js')).statusCommand,
  usage: async () => (await import('./commands/usage.js')).usageCommand,
  follow: async () => (await import('./commands/follow.js')).followCommand,
  logs: async () => (await import('./commands/logs.js')).logsCommand,
  diff: async () => (await import('./commands/diff.js')).diffCommand,
  inbox: async () => (await import('./commands/inbox.js')).inboxCommand,
  console: async () => (await import('./commands/console.js')).consoleCommand,
  decide: async () => (await import('./commands/decide.js')).decideCommands,
  steer: async () => (await import('./commands/steer.js')).steerCommand,
  send: async () => (await import('./commands/send.js')).sendCommand,
  cancel: async () => (await import('./commands/cancel.js')).cancelCommand,
  retry: async () => (await import('./commands/retry.js')).retryCommand,
  restore: async () => (await import('./commands/restore.js')).restoreCommand,
  apply: async () => (await import('./commands/apply.js')).applyCommand,
  fork: async () => (await import('./commands/fork.js')).forkCommand,
  eval: async () => (await import('./commands/eval.js')).evalCommand,
  schedule: async () => (await import('./commands/schedule.js')).scheduleCommand,
  triggers: async () => (await import('./commands/triggers.js')).triggersCommand,
  prune: async () => (await import('./commands/prune.js')).pruneCommand,
  tools: async () => (await import('./commands/tools.js')).toolsCommand,
  models: async () => (await import('./commands/models.js')).modelsCommand,
  connect: async () => (await import('./commands/connect.js')).connectCommand,
  serve: async () => (await import('./commands/serve.js')).serveCommands,
  mcp: async () => (await import('./commands/mcp.js')).mcpCommand,
  stop: async () => (await import('./commands/stop.js')).stopCommand,
  doctor: async () => (await import('./commands/doctor.js')).doctorCommand,
};

const GUIDE = `
Examples:
  belay init
  belay run "Compute average of [1,2,3,4]"
  belay run release.yaml --input version=1.2.0
  belay inbox

Exit status: 0 completed, 1 failed or cancelled, 2 bad input, 3 waiting at a gate.`;

/** Loading every command takes as long as starting Node, so a line that begins with one's name loads that alone. */
function commandsFor([name]: string[]): Promise<AddCommands[]> {
  const named = Object.entries(COMMANDS).filter(([key]) => key === name);
  return Promise.all((named.length > 0 ? named : Object.entries(COMMANDS)).map(([, load]) => load()));
}

async function printVersion(json: boolean): Promise<number> {
  const version = (await import('../service/home/fingerprint.js')).buildVersion();
  if (json) printJson({ version });
  else print(version);
  return 0;
}

/** Runs one command and gives its exit status. */
export async function runCommandLine(args: string[]): Promise<number> {
  const belay = new Command('belay')
    .description('Run goals and flows durably on Temporal.')
    .option('--json', 'print results and errors as JSON')
    .option('--config <file>', 'the config file (default: BELAY_CONFIG, else the nearest belay.yaml)')
    .option('-V, --version', 'print the version')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => {} })
    .exitOverride()
    .addHelpText('after', GUIDE);
  let helpCommand = 'belay --help';
  belay.hook('preSubcommand', (_belay, command) => void (helpCommand = `belay ${command.name()} --help`));
  belay.on('option:version', () => {
    throw new CommanderError(0, 'commander.version', 'version');
  });
  const context = createContext(belay);
  for (const add of await commandsFor(args)) add(belay, context);

  try {
    await belay.parseAsync(args, { from: 'user' });
    return context.exitStatus;
  } catch (error) {
    if (!(error instanceof CommanderError)) return reportFailure(error, context.json);
    if (error.code === 'commander.version') return printVersion(args.includes('--json'));
    if (error.exitCode === 0) return 0;
    const message =
      error.code === 'commander.help' ? 'name a command' : error.message.replace(/^error: /, '');
    return reportFailure(
      usageError(`${message}\nSee: ${helpCommand}`),
      context.json || args.includes('--json'),
    );
  }
}
