import type { Command } from 'commander';
import type { Context } from '../context.js';
import { examples } from '../options.js';

export function mcpCommand(belay: Command, context: Context): void {
  belay
    .command('mcp')
    .description('serve MCP on standard input and output, so that your own agent can start and watch runs')
    .addHelpText(
      'after',
      examples('belay mcp --config ~/shop/belay.yaml', 'claude mcp add belay -- belay mcp'),
    )
    .action(async () => (await import('../mcp/server.js')).serveMcp(context));
}
