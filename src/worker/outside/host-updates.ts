// Turns the protocol's stream of updates into whole messages, calls and results.
import type { SessionUpdate, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { isObject, type Json } from '../../core/json.js';
import { jsonSchema } from '../../core/plan/schema.js';
import { clip, clipLine } from '../../core/text.js';
import type { Happening, Permit } from './mailbox.js';

/** Even with each character escaped, a line of the log stays well under what a worker reads at once. */
const RESULT_CHARS = 50_000;
const ANSWER_CHARS = 500_000;
const PATH_FIELDS = ['path', 'filePath', 'filepath', 'file_path'];

export class Updates {
  /** What the agent has said since its last call, or its model's last reply. */
  answer = '';
  private unsaid: (Happening & { type: 'text' | 'reasoning' }) | undefined;
  /** A call comes in pieces, and its arguments may be missing until it begins or asks permission. */
  private readonly calls = new Map<string, { call: ToolCallUpdate; told: boolean }>();

  constructor(private readonly tell: (happening: Happening) => void) {}

  add(update: SessionUpdate): void {
    if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update')
      return void this.addToCall(update);
    if (update.sessionUpdate !== 'agent_message_chunk' && update.sessionUpdate !== 'agent_thought_chunk')
      return;
    if (update.content.type !== 'text') return;
    const type = update.sessionUpdate === 'agent_message_chunk' ? 'text' : 'reasoning';
    if (this.unsaid?.type !== type) this.flush();
    const { text } = update.content;
    this.unsaid = { type, text: clip((this.unsaid?.text ?? '') + text, ANSWER_CHARS) };
    if (type === 'text') this.answer = clip(this.answer + text, ANSWER_CHARS);
  }

  flush(): void {
    if (this.unsaid) this.tell(this.unsaid);
    this.unsaid = undefined;
  }

  /** All that is known of a call for which the agent asks permission. */
  permitFor(asked: ToolCallUpdate): Permit {
    const call = this.addToCall({ ...asked, status: 'in_progress' });
    const input = inputOf(call);
    const edits = (call.content ?? []).flatMap((part) =>
      part.type === 'diff' ? { path: part.path, before: part.oldText ?? '', after: part.newText } : [],
    );
    const named = PATH_FIELDS.map((field) => isObject(input) && input[field]);
    const paths = [...[...(call.locations ?? []), ...edits].map(({ path }) => path), ...named];
    return {
      kind: call.kind ?? 'other',
      title: call.title ?? '',
      input,
      paths: [...new Set(paths.filter((path) => typeof path === 'string'))],
      edits,
    };
  }

  private addToCall(update: ToolCallUpdate): ToolCallUpdate {
    const id = clipLine(update.toolCallId);
    const known = this.calls.get(id);
    const call = merged(known?.call, update);
    const name = clipLine(call.name ?? call.kind ?? 'other');
    const input = inputOf(call);
    const text = JSON.stringify(input);
    const args = text.length > RESULT_CHARS ? clip(text, RESULT_CHARS) : input;
    const hasEnded = call.status === 'completed' || call.status === 'failed';
    const told = hasEnded || call.status === 'in_progress' || known?.told === true;
    this.flush();
    if (!known) this.answer = '';
    if (told && !known?.told) this.tell({ type: 'call', id, name, args, title: clipLine(call.title ?? '') });
    this.calls.set(id, { call: hasEnded ? { toolCallId: id, status: call.status } : call, told });
    if (hasEnded && known?.call.status !== call.status)
      this.tell({ type: 'result', id, name, text: resultOf(call), ok: call.status === 'completed' });
    return call;
  }
}

function merged(known: ToolCallUpdate | undefined, update: ToolCallUpdate): ToolCallUpdate {
  const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
  return { ...known, ...Object.fromEntries(given), toolCallId: update.toolCallId };
}

function inputOf({ rawInput }: ToolCallUpdate): Json {
  return jsonSchema.safeParse(rawInput).data ?? {};
}

function resultOf({ content, rawOutput = '' }: ToolCallUpdate): string {
  const texts = (content ?? []).flatMap((part) => {
    if (part.type === 'diff') return `Changed ${part.path}`;
    return part.type === 'content' && part.content.type === 'text' ? part.content.text : [];
  });
  const raw = typeof rawOutput === 'string' ? rawOutput : JSON.stringify(rawOutput);
  return clip(texts.length > 0 ? texts.join('\n') : raw, RESULT_CHARS);
}
