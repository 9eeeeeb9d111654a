// A worker with no waiting in it. Keys, decisions on entries, references and conditions are the real ones.
// The rest follows src/worker/calls: tool-call.ts, prepare.ts, compose.ts and judge.ts.
import { evaluateCondition } from '../../../../src/core/plan/condition.js';
import { renderJson, renderText } from '../../../../src/core/plan/references.js';
import { nameOf } from '../../../../src/core/plan/step-id.js';
import { ABSENT } from '../../../../src/core/run/call.js';
import { callKey, decideEntry } from '../../../../src/worker/calls/journal-entry.js';
import { failed } from '../activities.js';
import { replied } from '../models.js';

const UNKNOWN = { output: null, unknown: true };
const QUOTE = {
  kind: 'quote',
  head: 'head',
  model: 'big',
  fallback: null,
  task: 'turn',
  inputTokens: 10,
  outputTokens: 100,
  microUsdPerMtok: null,
  downgrades: [],
};

class UnknownOutput extends Error {}

function scopeOf({ item, inputs, named, steps }, unknownAs?) {
  return (root) => {
    const step = steps.findLast(({ id }) => nameOf(id) === root);
    const output = step ? step.output : { item, inputs, ...named }[root];
    if (!output?.unknown) return output === undefined ? undefined : (output?.output ?? null);
    if (unknownAs === undefined) throw new UnknownOutput(root);
    return unknownAs;
  };
}

const conditions = new Map();

/** CEL is slow, and the same few questions come up again and again. */
function holds(when, { steps: results, named }, item?) {
  const iteration = named?.iteration?.output;
  const watched = results
    .map((result) => ({ ...result, id: nameOf(result.id) }))
    .filter(({ id }) => when.includes(`steps.${id}.`));
  const readsOutput = when.includes('.output');
  const read = (id) => (readsOutput ? scopeOf({ steps: watched })(id) : null);
  const steps = Object.fromEntries(watched.map(({ id, status }) => [id, { status, output: read(id) }]));
  const key = JSON.stringify([when, steps, item, iteration]);
  if (conditions.size > 50_000) conditions.clear();
  if (!conditions.has(key))
    conditions.set(key, evaluateCondition(when, { inputs: {}, item, iteration, steps }));
  return conditions.get(key);
}

export class Worker {
  /** Entries that were claimed so that nothing begins there, each with the position that claimed it. */
  private readonly unstarted = new Map();
  private readonly notes = new Map();

  constructor(private readonly world) {}

  /** How the call ends, or undefined while its command is still running. */
  answer(call) {
    try {
      return this[call.input.kind](call.input, call);
    } catch (error) {
      if (!(error instanceof UnknownOutput)) throw error;
      this.world.tell('readUnknown', call);
      return failed('bad_reference');
    }
  }

  prepare({ when, forEach, message, scope }) {
    const perItem = when?.startsWith('item');
    if (when !== undefined && !perItem && !holds(when, scope)) return { kind: 'skipped' };
    if (forEach === undefined)
      return { kind: 'ready', message: message && renderText(message, scopeOf(scope, 'unknown')) };
    const value = renderJson(forEach, scopeOf(scope));
    const list = typeof value === 'string' ? JSON.parse(value || '[]') : value;
    if (!Array.isArray(list)) return failed('bad_reference');
    return {
      kind: 'items',
      items: list.map((output) => (!perItem || holds(when, scope, output) ? { output } : null)),
    };
  }

  compose({ shape: { as, parts, source, given, scope } }) {
    if (as === 'inputs') return { kind: 'done', output: { output: renderJson(given, scopeOf(scope)) } };
    if (as === 'expression') {
      const [, name] = source.split('.');
      return { kind: 'done', output: { output: name ? scopeOf(scope)(name) : 'none' } };
    }
    if (as === 'list')
      return { kind: 'done', output: { output: parts.map(({ output }) => output?.output ?? null) } };
    const report = ({ id, status, output }) => [nameOf(id), { status, ...output }];
    return { kind: 'done', output: { output: Object.fromEntries(parts.map(report)) } };
  }

  judge({ gate, edit, entry }) {
    if (gate === 'budget') return { kind: 'valid', edit: { of: gate, budget: edit } };
    if (gate === 'stale') return { kind: 'valid', edit: { of: gate, outcome: edit.outcome } };
    const { outcome = 'happened' } = edit;
    const output = 'output' in edit ? { output: edit.output } : UNKNOWN;
    if (entry && outcome === 'happened') this.note(entry, 'happened');
    return { kind: 'valid', edit: { of: gate, outcome, output } };
  }

  plan() {
    return { kind: 'ready' };
  }

  quote() {
    return QUOTE;
  }

  model(_input, call) {
    const { world } = this;
    const task = world.tasks.get(call.conversation);
    if (task.for !== 'planner') return replied(call, { to: 'finish', output: { output: 'done' } });
    const frozen = task.steps.filter(({ status }) => status === 'completed' || status === 'running');
    return replied(call, {
      to: 'propose',
      plan: task.steps.length > 0 ? world.nextPlan(frozen) : world.firstPlan(),
    });
  }

  tool(input, call) {
    if (input.role === 'check') return this.check(input);
    const line = renderText(input.action.command, scopeOf(input.scope));
    const outcome = this.executeOnce(call, line);
    if (outcome?.kind === 'done' && input.undoes) this.note(input.undoes, 'undone');
    return outcome;
  }

  private check({ stop }) {
    if (stop) return failed('cancelled');
    const passed = !this.world.dice.oneIn(3);
    const check = { command: 'check', passed, exitCode: passed ? 0 : 1, output: '' };
    return passed ? { kind: 'done', output: { output: null }, check } : failed('check_failed', { check });
  }

  private executeOnce(call, line) {
    const { input } = call;
    const { position, effect = 'once', stop } = input;
    const key = (call.key ??= callKey(input, { command: input.action.command, values: line }));
    const done = (entry, output) => ({ kind: 'done', output, journal: { entry, effect } });
    let unsettled;
    for (let n = 0, losses = 0; ; n++) {
      const entry = `${key}.${n}`;
      const found = this.runOrJoin(call, entry, line);
      if (found.result === undefined) return undefined;
      const { by, result } = found;
      const undone = this.hasNote(entry, 'undone');
      const decision = decideEntry(
        { by, result, undone },
        { position, effect, tellsDoubt: false, isUndo: input.role === 'undo', losses },
      );
      if (decision.to === 'report') {
        const { ok, output, error, interrupted } = decision.result;
        return ok
          ? done(entry, output)
          : { kind: 'failed', error, unsettled: effect === 'once' ? interrupted : undefined };
      }
      if (decision.to === 'stop')
        return input.resolveOnly && !unsettled ? ABSENT : failed('cancelled', { unsettled });
      if (decision.to === 'try_again' && result === 'lost' && by === position) losses++;
      if (decision.to !== 'resolve_interrupted') continue;
      const { happened, output = UNKNOWN } = this.resolveInterrupted(input, found);
      if (happened) return done(entry, output);
      if (happened === false) continue;
      if (!stop) return { kind: 'doubt', entry, message: 'Did it happen?', subject: { entry } };
      unsettled = true;
    }
  }

  private runOrJoin(call, entry, line) {
    const { dice, outside } = this.world;
    const { position, stop, resolveOnly } = call.input;
    let attempt = outside.attempts.get(entry);
    if (!attempt && (stop || resolveOnly) && !this.unstarted.has(entry)) this.unstarted.set(entry, position);
    if (this.unstarted.has(entry)) return { by: this.unstarted.get(entry), result: 'unstarted' };
    attempt ??= outside.begin(entry, call, line);
    if (attempt.result === undefined && (stop || !dice.oneIn(5))) outside.finish(attempt, stop);
    return attempt;
  }

  private resolveInterrupted({ cleared, probe, probeOutput, stop }, attempt) {
    const { entry, acted } = attempt;
    if (this.hasNote(entry, 'happened')) return { happened: true, output: attempt.probed };
    if (this.hasNote(entry, 'repeatable')) return { happened: false };
    if (cleared === entry) return (this.note(entry, 'repeatable'), { happened: false });
    if (probe === undefined || stop) return {};
    const knows = !probe.startsWith('guess') || this.world.dice.oneIn(2);
    this.world.tell('probed', attempt, knows ? (acted ? 'yes' : 'no') : 'cannot tell');
    if (!knows) return {};
    this.note(entry, acted ? 'happened' : 'repeatable');
    if (acted && probeOutput) attempt.probed = { output: attempt.output };
    return { happened: acted, output: attempt.probed };
  }

  private note(entry, note) {
    this.notes.set(entry, [...(this.notes.get(entry) ?? []), note]);
  }

  private hasNote(entry, note) {
    return this.notes.get(entry)?.includes(note) ?? false;
  }
}
