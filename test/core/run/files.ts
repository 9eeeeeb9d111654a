// What the workers do with files, with each write as one name in a list. It follows src/worker/files.
import { fork } from '../../../src/core/run/fork.js';
import { momentOf } from '../../../src/core/run/moment.js';

const failed = (type) => ({ kind: 'failed', error: { type, message: type } });
const touched = (writes) => ({ paths: writes.map(({ path }) => path), count: writes.length });

/** The tool `send` acts outside the files, and so do the commands of most steps. */
export function actsOutside({ role, action }) {
  if (role === 'agent') return action.tool === 'send';
  return role !== 'check' && !/[ /](1|plan|toString)( |$)/.test(action.command ?? action.args.name);
}

export class Disk {
  /** The user's folder. */
  folder = [];
  /** What the run's copy holds and the user's folder lacks. */
  unapplied = [];
  /** The steps' copies, by name. */
  copies = new Map();
  /** What each review showed, by its hash. */
  private readonly reviews = new Map();
  /** A merge or an apply that is made again gets the same answer. */
  private readonly answers = new Map();
  private writes = 0;

  /** Adds to the outcome of a command or a tool call what it leaves behind. */
  traced(call, outcome, dice) {
    const { run, step, copy, role, reads, readonly, resolveOnly } = call;
    const began = outcome.kind === 'done' || outcome.kind === 'doubt' || outcome.unsettled;
    if (!run.files || reads || readonly || role === 'check') return outcome;
    if (!began && outcome.error?.type !== 'command_failed') return outcome;
    const background = (role === 'agent' && outcome.kind === 'done' && dice.oneIn(2)) || undefined;
    const traces = { outside: actsOutside(call) || undefined, background };
    if (resolveOnly || dice.oneIn(4)) return { ...outcome, traces };
    const write = { path: `file ${++this.writes}`, step };
    if (copy) this.copies.set(copy.name, [...(this.copies.get(copy.name) ?? []), write]);
    const changed = copy ? undefined : this.write(call, [write]);
    const warnings = dice.oneIn(20) ? ['A command ran without the sandbox.'] : undefined;
    return { ...outcome, traces: { ...traces, changed, warnings } };
  }

  answer(call, dice) {
    const outcome = this.answers.get(call.position) ?? this.act(call, dice);
    if (call.do === 'merge' || call.do === 'apply') this.answers.set(call.position, outcome);
    return outcome;
  }

  private act(call, dice) {
    const { run, copy, hash } = call;
    if (dice.oneIn(call.do === 'open' ? 7 : 25)) return failed('files_failed');
    const isGuarded = ['guard', 'merge', 'review'].includes(call.do);
    if (isGuarded && (copy?.protect ?? run.files.copy?.protect) && dice.oneIn(5))
      return failed('check_failed');
    switch (call.do) {
      case 'open':
        return { kind: 'opened' };
      case 'guard':
      case 'stop':
        return { kind: 'passed' };
      case 'merge': {
        if (dice.oneIn(4)) return failed('conflict');
        const changed = this.write(call, this.copies.get(copy.name) ?? []);
        this.copies.delete(copy.name);
        return { kind: 'passed', traces: { changed } };
      }
      case 'discard':
        this.copies.delete(copy.name);
        return { kind: 'passed' };
      case 'review': {
        if (this.unapplied.length === 0) return { kind: 'reviewed', review: null };
        const hash = `hash ${this.unapplied.at(-1).path}`;
        this.reviews.set(hash, [...this.unapplied]);
        return this.review(hash, dice.oneIn(4));
      }
      case 'apply': {
        if (dice.oneIn(4)) return this.review(hash, true);
        const writes = this.reviews.get(hash);
        this.folder.push(...writes);
        this.unapplied = this.unapplied.filter((write) => !writes.includes(write));
        return { kind: 'applied', touched: touched(writes), branches: [] };
      }
    }
  }

  /** Writes to the run's files, and gives the record of that if there is one. */
  private write({ run: { files }, position }, writes) {
    (files.copy ? this.unapplied : this.folder).push(...writes);
    if (writes.length === 0 || (files.snapshots === 'off' && !files.copy)) return undefined;
    return [{ ...touched(writes), snapshot: position }];
  }

  review(hash, collides) {
    const { paths, count } = touched(this.reviews.get(hash));
    const shown = { files: [], diff: '', truncated: false, branches: [], ignored: [], escaped: [] };
    const total = { files: count, added: count, removed: 0 };
    return { kind: 'reviewed', review: { ...shown, hash, total, conflicts: collides ? [paths[0]] : [] } };
  }
}

/** As src/api/runs/files/fork.ts makes it. */
export function forkedState({ parent: { state, events, nowMs }, after, message }) {
  const { id: run, files: { isolate } = {} } = state.spec;
  const files = {
    isolate: { apply: isolate?.apply === 'never' ? 'never' : 'ask', protect: isolate?.protect },
    from: { run, snapshot: 'snapshot' },
  };
  const spec = { ...state.spec, id: `${run} fork`, forkedFrom: { run, after }, files };
  return fork(state, { spec, events, moment: momentOf(events, after), message }, nowMs);
}
