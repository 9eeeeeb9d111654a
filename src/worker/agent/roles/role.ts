import type { ToolInfo } from '../../../core/api/listings.js';
import type { StepRules } from '../../../core/plan/step-checks.js';
import type { Next, Opening, Task } from '../../../core/run/agent/conversation.js';
import type { RunContext } from '../../../core/run/call.js';
import type { RunError } from '../../../core/view/schema.js';
import type { AssistantMessage, HandoffSettings, ModelInfo, Models } from '../../../models/contract.js';
import { answerOf, callsOf, textOf } from '../../../models/parts.js';
import { hasCallAsJson, hasCallMarkup } from '../../../models/untidy-text.js';
import type { Journal } from '../../../platform/journal/journal.js';
import type { Bucket, Store } from '../../../platform/store/store.js';
import { serverOf } from '../../../tools/mcp/schema.js';
import type { Briefing } from '../briefing/briefing.js';
import type { Excerpts } from '../excerpt.js';
import type { Frame, Transcript } from '../transcript.js';

const CALL_IN_TEXT =
  'The reply holds a tool call as text, which the server did not take for a call, so nothing was run. ' +
  'Make the call again in the exact format for tool calls. To only quote one, put it in single backticks.';

/** What a worker holds conversations with. */
export interface AgentDeps {
  store: Store;
  journal: Journal;
  workDir: string;
  models: Models;
  handoff: HandoffSettings;
  /** The tools with which a run started. */
  toolsOf: (run: RunContext) => Promise<ToolInfo[]>;
  /** What a plan for this run is checked against. */
  rulesOf: (run: RunContext) => Promise<StepRules>;
  /** Where a conversation that opens now is. */
  briefingFor(run: RunContext, opening: Opening): Promise<Briefing>;
  /** The call is from an execution that 0.1.0 began, so a worker of 0.1.0 may take the next turn. */
  forV1?: boolean;
}

export interface OpeningContext {
  bucket: Bucket;
  /** The tools with which the run started. */
  tools: ToolInfo[];
  /** Whoever started it listed them. */
  toolsAreChosen: boolean;
  /** An outside agent's is not known yet. */
  model?: ModelInfo;
  excerpts: Excerpts;
  /** Only the planner and agents have these two, and not in an execution that 0.1.0 began. */
  briefing?: Briefing;
  turns?: number;
}

export interface ReplyContext {
  bucket: Bucket;
  transcript: Transcript;
  /** What a plan of this run is checked against. */
  rules(): Promise<StepRules>;
}

/** The reply is unusable. The model is told why, a bounded number of times; after that this is the error. */
export interface Correction {
  to: 'correct';
  error: RunError;
}

/** What a model is asked to be: an agent, the planner, the watcher or the writer of the answer. */
export interface Role<B extends Task = Task> {
  open(task: B, opening: OpeningContext): Promise<{ frame: Frame; firstMessage: string }>;
  /** What the reply comes to, or undefined if it only calls tools. */
  conclude(reply: AssistantMessage, context: ReplyContext): Promise<Next | Correction | undefined>;
}

/** The tools that can be used without changing anything. The gate judges each call of them even so. */
export function canRead({ name, effect, origin }: ToolInfo): boolean {
  return effect === 'read' || (origin === 'built_in' && (name === 'bash' || name === 'http'));
}

/** Where a model works on a repository with a shell, `calc` and `numbers` only lengthen each request. */
export function withoutArithmetic(
  tools: ToolInfo[],
  { briefing, toolsAreChosen }: OpeningContext,
): ToolInfo[] {
  if (toolsAreChosen || !briefing?.git || !tools.some(({ name }) => name === 'bash')) return tools;
  return tools.filter(({ name }) => name !== 'calc' && name !== 'numbers');
}

/** Whatever its role, a reply has concluded nothing if it only announces work, only reasons, or writes a call as text. */
export function inconclusive(reply: AssistantMessage, frame: Frame): Correction | undefined {
  if (callsOf(reply).length > 0 || textOf(reply).trim() === '') return undefined;
  const type = frame.for === 'planner' ? 'invalid_plan' : 'invalid_output';
  const correct = (message: string): Correction => ({ to: 'correct', error: { type, message } });
  if (answerOf(reply).trim() === '')
    return correct('The reply was only commentary or reasoning. Go on, and finish.');
  return writesCallAsText(reply, frame) ? correct(CALL_IN_TEXT) : undefined;
}

export function writesCallAsText(reply: AssistantMessage, { tools, words, outputSchema }: Frame): boolean {
  const answer = answerOf(reply);
  const names = [...tools, ...words].map(({ name }) => name);
  // An output of a given schema may well name a tool and its arguments.
  return names.length > 0 && (hasCallMarkup(answer) || (!outputSchema && hasCallAsJson(answer, names)));
}

/** What the MCP servers behind these tools say about using them. */
export function serverNotes(tools: ToolInfo[]): string {
  const notes = tools.flatMap(({ name, instructions }) =>
    instructions ? `## ${serverOf(name)}\n${instructions}` : [],
  );
  return [...new Set(notes)].join('\n\n');
}

/** Joins the titled parts of a prompt, leaving out the empty ones. */
export function sections(parts: Record<string, string | null | undefined>): string {
  return Object.entries(parts)
    .flatMap(([title, body]) => (body ? [`# ${title}\n${body}`] : []))
    .join('\n\n');
}
