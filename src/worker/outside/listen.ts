// The run's ear on an outside agent. One call tells the agent what is new, adds what it has done since to the
// transcript, and waits until it wants something: a model, a permission, a start, or to be done.
import { formatDuration } from '../../core/duration.js';
import type { NamedResult, Next, Quote, Task, ToolUse } from '../../core/run/agent/conversation.js';
import type { Heard, ListenCall } from '../../core/run/agent/listen-call.js';
import { PERMIT, START } from '../../core/run/agent/tool-use.js';
import { CallFailure, type Sent } from '../../core/run/call.js';
import { clipLine } from '../../core/text.js';
import type { ErrorType } from '../../core/view/schema.js';
import { putOutput } from '../../platform/store/outputs.js';
import { type Bucket, digest } from '../../platform/store/store.js';
import { sharedPace } from '../../platform/waiting.js';
import { Excerpts } from '../agent/excerpt.js';
import { sentence } from '../agent/pending-input.js';
import { MOST_CORRECTIONS } from '../agent/reply.js';
import { agentRole } from '../agent/roles/agent.js';
import type { AgentDeps } from '../agent/roles/role.js';
import { append, load, type Memory, type Transcript } from '../agent/transcript.js';
import { recordSoFar } from '../files/background.js';
import type { FilesDeps } from '../files/site.js';
import { type Ending, Hearing, type Outside } from './hearing.js';
import type { Mailbox } from './mailbox.js';
import { quoteAsk } from './relay.js';
import { mailboxOf } from './start.js';

/** A call that lasts longer is reported as it begins. */
const PROGRESS_MS = 1500;
const MOST_STARTS = 5;
const MOST_CALLS_TOLD = 20;
const GO_ON = 'Your last request to the model was not answered in time. Go on from where you were.';
const CONDUCT = `Nobody can answer questions while you work. Never weaken a test or a check to make it pass.
Your last message is the step's output: give the result itself, briefly, and say what you did not verify or could not do.`;

const nextLook = sharedPace(40);

export async function listen(
  deps: AgentDeps & FilesDeps,
  call: Sent<ListenCall>,
  stop: AbortSignal,
): Promise<Heard> {
  const bucket = deps.store.run(call.run.id);
  const mailbox = await mailboxOf(deps, call.run, call.conversation);
  const transcript = call.head === null ? undefined : await load(bucket, call.head);
  const listening = new Listening(deps, call, bucket, mailbox, transcript);
  const next = (await listening.tellNews()) ?? (await listening.wait(stop));
  return listening.report(next);
}

/** All that it does follows from the transcript and the mailbox, so it may be done again after a crash. */
class Listening {
  private readonly hearing: Hearing;
  private readonly warnings: string[] = [];
  private frame: Transcript['frame'];
  private readonly memory: Memory;
  private readonly outside: Outside;

  constructor(
    private readonly deps: AgentDeps & FilesDeps,
    private readonly call: Sent<ListenCall>,
    private readonly bucket: Bucket,
    private readonly mailbox: Mailbox,
    transcript: Transcript | undefined,
  ) {
    this.frame = transcript?.frame ?? { for: 'agent', system: '', tools: [], words: [] };
    this.memory = transcript?.memory ?? { corrections: 0, repeats: {}, answered: [], downgrades: [] };
    this.outside = this.memory.outside ??= { heard: 0, prompts: 0, prompt: '', starts: 0, paid: 0 };
    this.hearing = new Hearing(mailbox, this.outside);
  }

  /** Gives the failure, if the news is that the agent could not be started. */
  async tellNews(): Promise<Next | undefined> {
    const excerpts = new Excerpts(this.bucket, Infinity, false);
    for (const input of this.call.pending) {
      if (input.of === 'task') await this.open(input.task, excerpts);
      else if (input.of !== 'results') this.prompt(await sentence(input, excerpts));
      else {
        for (const result of input.results) {
          if (result.id !== START) await this.answerPermit(result);
          else if ('error' in result) return { to: 'fail', error: result.error };
          else
            this.warnings.push(...[result.output.output].flat().filter((line) => typeof line === 'string'));
        }
      }
    }
    return undefined;
  }

  async wait(stop: AbortSignal): Promise<Next | Omit<Quote, 'head'>> {
    const { mailbox, call } = this;
    const sinceMs = Date.now();
    while (!stop.aborted) {
      const nowMs = Date.now();
      mailbox.sign('attended');
      // In this order, all that the agent did before its ask or its death is heard first.
      const [lives, asks] = [mailbox.hostLives(), mailbox.openAsks()];
      const ending = await this.hearing.hear();
      if (ending === 'full') return { to: 'go_on' };
      const next = ending ? await this.conclude(ending) : lives ? await this.take(asks) : this.start();
      if (next) return next;
      if (this.hearing.calls.length > 0 && nowMs - sinceMs > PROGRESS_MS) return { to: 'go_on' };
      if (nowMs - sinceMs > call.timeoutMs) {
        const advice = 'If its commands take that long, raise the step\'s "timeout".';
        return this.failure('timeout', `was silent for ${formatDuration(call.timeoutMs)}. ${advice}`);
      }
      await nextLook(stop);
    }
    throw new CallFailure('cancelled', 'The call was cancelled.');
  }

  async report(next: Next | Omit<Quote, 'head'>): Promise<Heard> {
    const { call, memory, warnings } = this;
    const { messages, calls, unbooked } = this.hearing;
    // A gate may follow, and whoever decides that wants to see its work.
    const hasActed = calls.some((each) => 'errorType' in each);
    const changed = hasActed ? await recordSoFar(this.deps, call.run, call.step) : [];
    const frame = call.head === null ? this.frame : undefined;
    const head = await append(this.bucket, { previous: call.head, frame, messages, memory });
    return {
      kind: 'heard',
      head,
      said: messages.length > 0,
      calls: calls.slice(-MOST_CALLS_TOLD),
      changed,
      unbooked,
      warnings,
      next: 'to' in next ? next : { to: 'ask_model', quote: { ...next, head } },
    };
  }

  /** It is told what Belay's own agent is, less what it finds out with its own tools. */
  private async open(task: Task, excerpts: Excerpts): Promise<void> {
    if (task.for !== 'agent') throw new Error(`An outside agent cannot be the ${task.for}`);
    const opening = { bucket: this.bucket, tools: [], toolsAreChosen: true, excerpts };
    const { frame, firstMessage } = await agentRole.open({ ...task, mayFlag: false }, opening);
    const { system, readonly } = task.step;
    this.frame = { ...frame, system: `The agent ${this.call.agent} has a system prompt of its own.` };
    const conduct = [CONDUCT, readonly && 'This step may only read.', system].filter(Boolean).join('\n');
    this.prompt(`${conduct}\n\n${firstMessage}`);
  }

  private prompt(text: string): void {
    const { outside } = this;
    outside.prompt = `${String(++outside.prompts).padStart(6, '0')}-${digest(text, 8)}`;
    this.mailbox.putPrompt(outside.prompt, text);
    this.hearing.messages.push({ role: 'user', content: text });
  }

  /** The protocol has no place for the reason of a refusal, so that follows as a prompt. */
  private async answerPermit(result: NamedResult): Promise<void> {
    if ('error' in result)
      this.prompt(
        `Your last call was not allowed. ${result.error.message}\nDo not look for a way round that. Go on without it, or finish and say what is left.`,
      );
    const answer = { status: 'error' in result ? 403 : 200, type: '', body: '' };
    await this.mailbox.putAnswer(result.id, this.call.head ?? '', answer);
  }

  /** An ask from before the latest prompt is left alone: the host is about to interrupt that turn. */
  private async take(names: string[]): Promise<Next | Omit<Quote, 'head'> | undefined> {
    for (const name of names) {
      const ask = await this.mailbox.ask(name);
      if (ask?.prompt !== this.outside.prompt) continue;
      if (ask.for === 'permission') {
        const { kind, title } = ask.call;
        return useOf(name, PERMIT, await putOutput(this.bucket, ask.call), `${kind} ${title}`);
      }
      const quote = await quoteAsk(this.deps, this.call, { name, ask, mailbox: this.mailbox }, this.memory);
      if (quote) return quote;
    }
    return undefined;
  }

  private start(): Next {
    const { exit, starts } = this.outside;
    delete this.outside.exit;
    if (exit?.isFinal) return this.failure('command_failed', `did not start. ${exit.message}`);
    if (starts >= MOST_STARTS)
      return this.failure('command_failed', `ended ${starts} times in a row. ${exit?.message ?? ''}`);
    this.outside.starts++;
    return useOf(START, START, { output: null }, this.call.agent);
  }

  /** Some agents end a turn as if all were well when their model has failed them, so the host's word counts. */
  private async conclude({ answer, error, gaveUp }: Ending): Promise<Next | undefined> {
    this.outside.starts = 0;
    if (gaveUp) return void this.prompt(GO_ON);
    if (error !== undefined) return this.failure('tool_failed', `failed. ${error}`);
    const { bucket, frame, memory, call } = this;
    const context = {
      bucket,
      transcript: { frame, memory, messages: [] },
      rules: () => this.deps.rulesOf(call.run),
    };
    const verdict = await agentRole.conclude(
      { role: 'assistant', parts: [{ type: 'text', text: answer }] },
      context,
    );
    if (verdict?.to === 'correct' && memory.corrections++ < MOST_CORRECTIONS)
      return void this.prompt(verdict.error.message);
    if (this.outside.paid === 0)
      this.warnings.push(
        `${call.agent} asked Belay for no model, so what it has spent is in no budget and no cost.`,
      );
    return verdict?.to === 'correct' ? { to: 'fail', error: verdict.error } : verdict;
  }

  private failure(type: ErrorType, what: string): Next {
    return { to: 'fail', error: { type, message: `The agent ${this.call.agent} ${what}`.trim() } };
  }
}

function useOf(id: string, tool: string, args: ToolUse['args'], about: string): Next {
  return {
    to: 'use_tools',
    uses: [{ id, tool, args, fingerprint: id, reads: false, edits: false, about: clipLine(about) }],
  };
}
