// `belay mcp`. Standard output is the protocol's, so nothing here may print to it.
import type { CallToolResult, ServerContext } from '@modelcontextprotocol/server';
import type { BelayClient } from '../../client/client.js';
import { clip } from '../../core/text.js';
import { waitAtMost } from '../../platform/waiting.js';
import { buildVersion } from '../../service/home/fingerprint.js';
import type { Context } from '../context.js';
import { note } from '../output.js';
import { INSTRUCTIONS } from './guide.js';
import { PLAN_TOOLS } from './plan-tools.js';
import { READ_TOOLS } from './read-tools.js';
import { RUN_TOOLS } from './run-tools.js';
import { describeFailure, type Tool } from './tool.js';

/** Each tool keeps its usual answer below this. */
const LONGEST_ANSWER_CHARS = 30_000;
/** A first start may download Temporal, which takes longer than an agent waits for a tool. */
const CONNECT_MS = 20_000;
const PROGRESS_EVERY_MS = 250;

/** Serves one agent, until it closes standard input. */
export async function serveMcp(context: Context): Promise<void> {
  const [{ McpServer }, { serveStdio }] = await Promise.all([
    import('@modelcontextprotocol/server'),
    import('@modelcontextprotocol/server/stdio'),
  ]);
  if (process.stdin.isTTY) note('This speaks MCP, and is for an agent to start. See: belay mcp --help');
  const closed = new Promise((resolve) => process.stdin.once('end', resolve).once('close', resolve));
  const connection = serveStdio(
    () => {
      const server = new McpServer(
        { name: 'belay', version: buildVersion() },
        { instructions: INSTRUCTIONS },
      );
      for (const tool of [...PLAN_TOOLS, ...RUN_TOOLS, ...READ_TOOLS]) {
        const { name, description, input: inputSchema, readOnly } = tool;
        server.registerTool(
          name,
          { description, inputSchema, annotations: { readOnlyHint: readOnly } },
          (input, { mcpReq }) => callTool(context, tool, input, mcpReq),
        );
      }
      return server;
    },
    { onerror: ({ message }) => note(`error: ${message}`) },
  );
  await closed;
  await connection.close();
}

async function callTool(
  context: Context,
  tool: Tool,
  input: Record<string, unknown>,
  request: ServerContext['mcpReq'],
): Promise<CallToolResult> {
  const content = (text: string): CallToolResult['content'] => [
    { type: 'text', text: clip(text, LONGEST_ANSWER_CHARS) },
  ];
  try {
    const text = await tool.run(input, {
      context,
      client: () => connect(context),
      signal: request.signal,
      startMs: Date.now(),
      progress: progressOf(request),
    });
    return { content: content(text) };
  } catch (error) {
    return { content: content(describeFailure(error)), isError: true };
  }
}

async function connect(context: Context): Promise<BelayClient> {
  const client = await waitAtMost(CONNECT_MS, context.client());
  if (client) return client;
  throw new Error("Belay's service is still starting, so nothing was done. Call again.");
}

/** Tells an agent that has asked for it. What comes too soon after the last word is left out. */
function progressOf({ _meta, notify }: ServerContext['mcpReq']): (message: string) => void {
  const progressToken = _meta?.progressToken;
  let [progress, lastMs] = [0, 0];
  return (message) => {
    if (progressToken === undefined || Date.now() - lastMs < PROGRESS_EVERY_MS) return;
    lastMs = Date.now();
    const params = { progressToken, progress: ++progress, message };
    // It fails only if the agent has gone.
    notify({ method: 'notifications/progress', params }).catch(() => {});
  };
}
