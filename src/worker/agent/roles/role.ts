import type { ToolInfo } from '../../../core/api/listings.js';
import { isNumber, spellingOf } from '../../../core/exact-number.js';
import type { StepRules } from '../../../core/plan/step-checks.js';
import type { Next, Task } from '../../../core/run/agent/conversation.js';
import type { RunContext } from '../../../core/run/call.js';
import type { RunError } from '../../../core/view/schema.js';
import type { AssistantMessage, HandoffSettings, ModelInfo, Models } from '../../../models/contract.js';
import { answerOf, callsOf, textOf } from '../../../models/parts.js';
import { hasCallAsJson, hasCallMarkup } from '../../../models/untidy-text.js';
import type { Journal } from '../../../platform/journal/journal.js';
import type { Bucket, Store } from '../../../platform/store/store.js';
import { serverOf } from '../../../tools/mcp/schema.js';
import type { Excerpts } from '../excerpt.js';
import type { Frame, Transcript } from '../transcript.js';

const CALL_IN_TEXT =
  'The reply holds a tool call as text, which the server did not take for a call, so nothing was run. ' +
  'Make the call again in the exact format for tool calls. To only quote one, put it in single backticks.';

/** What a worker holds conversations with. */
export interface AgentDeps {
  store: Store;
  journal: Journal;
  models: Models;
  handoff: HandoffSettings;
  /** The tools with which a run started. */
  toolsOf(run: RunContext): Promise<ToolInfo[]>;
  /** What a plan for this run is checked against. */
  rulesOf: (run: RunContext) => Promise<StepRules>;
  /** The call is from an execution that 0.1.0 began, so a worker of 0.1.0 may take the next turn. */
  forV1?: boolean;
}

export interface OpeningContext {
  bucket: Bucket;
  /** The tools with which the run started. */
  tools: ToolInfo[];
  model: ModelInfo;
  excerpts: Excerpts;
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

export function word(name: string, description: string, field?: string): Frame['words'][number] {
  const properties = field === undefined ? {} : { [field]: { type: 'string' } };
  return {
    name,
    description,
    inputSchema: { type: 'object', properties, required: Object.keys(properties) },
  };
}

/** The text that a reply gave to one of the frame's words. */
export function said(reply: AssistantMessage, name: string, field: string): string | undefined {
  const args = callsOf(reply).find((call) => call.name === name)?.args;
  const text = typeof args === 'object' && args !== null && !Array.isArray(args) ? args[field] : undefined;
  if (isNumber(text)) return spellingOf(text);
  return typeof text === 'string' && text.trim() !== '' ? text : undefined;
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
