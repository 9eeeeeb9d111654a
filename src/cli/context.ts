import type { Command } from 'commander';
import type { BelayClient } from '../client/client.js';
import type { Problem } from '../core/plan/schema.js';
import { noteWarning } from './failure.js';
import { note } from './output.js';
import { shellQuote } from './text.js';

/** What every command is given. */
export interface Context {
  readonly json: boolean;
  /** Which config and home the command means. */
  readonly place: { cwd: string; env: NodeJS.ProcessEnv; configFile: string | undefined };
  exitStatus: number;
  /** A client of the service, which is started if need be, and again if it is lost. */
  client(): Promise<BelayClient>;
  /** Whether that service is one that a command started, and so exits when it is idle. */
  isInBackground(): Promise<boolean>;
  /** Prints the warnings of a plan that this command has not printed yet. */
  warn(warnings: Problem[], file?: string): void;
  /** A command to paste into a shell. It reaches the same service as this one. */
  hint(command: string, operands?: string[], flags?: string[]): string;
}

export function createContext(belay: Command): Context {
  const options = (): { json?: boolean; config?: string } => belay.opts();
  let client: Promise<BelayClient> | undefined;
  const warned = new Set<string>();
  return {
    get json() {
      return options().json ?? false;
    },
    get place() {
      return { cwd: process.cwd(), env: process.env, configFile: options().config };
    },
    exitStatus: 0,
    client() {
      // A command that lives long, as `mcp` does, tries again once the config is mended.
      return (client ??= connect(this.place).catch((error: unknown) => {
        client = undefined;
        throw error;
      }));
    },
    async isInBackground() {
      if (this.place.env.BELAY_URL) return false;
      const { liveService, resolveHome } = await import('../service/home/home.js');
      return liveService(resolveHome(this.place))?.background ?? false;
    },
    warn(warnings, file) {
      const fresh = warnings.filter(({ message }) => !warned.has(message));
      for (const warning of fresh) {
        warned.add(warning.message);
        noteWarning(warning, file);
      }
    },
    hint(command, operands = [], flags = []) {
      const { config } = options();
      const allFlags = config === undefined ? flags : [...flags, '--config', config];
      const looksLikeFlag = operands.some((operand) => operand.startsWith('-'));
      const words = looksLikeFlag ? [...allFlags, '--', ...operands] : [...operands, ...allFlags];
      return ['belay', command, ...words.map(shellQuote)].join(' ');
    },
  };
}

async function connect(place: Context['place']): Promise<BelayClient> {
  const [{ BelayClient }, { connectService }, { localFetch }] = await Promise.all([
    import('../client/client.js'),
    import('../service/home/background.js'),
    import('./local-fetch.js'),
  ]);
  return new BelayClient({
    exactNumbers: true,
    fetch: place.env.BELAY_URL ? undefined : localFetch,
    ...(await connectService(place, (line) => note(line, 'yellow'))),
    reconnect: () => connectService(place),
  });
}
