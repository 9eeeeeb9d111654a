import { join } from 'node:path';
import { Readable } from 'node:stream';
import { create, enlist, makeRepository, remove, rewrite } from './repository.js';
import { approving, COMPLETED } from './scenarios.js';

/**
 * Runs that each work in a repository of their own. They have the fields of the other scenarios, and these:
 *
 *   afterwards  does what the owner would with the ended run, and yields `[kind, message]` for what is wrong
 *   meddle      optional: the user's edit while the worker is dead
 */
export const FILE_SCENARIOS = { restored, parallel, gated, later, forked };

/** Lines that only the user edits. */
const [AT_GATE, WHILE_DEAD] = [12, 16];
const NO_LEDGER = { ending: COMPLETED, effects: [], order: [], exposed: [] };

/** An agent works among uncommitted files and deletes one. The owner restores, and then undoes that. */
function restored(random, { id, model, site, aim }) {
  const repository = makeRepository(join(site.repositories, id));
  const edits = [rewrite(1, 'one'), remove('draft.txt'), create('new/note.txt', 'note'), rewrite(4, 'two')];
  const replies = [
    ...edits.map((edit, at) => (at === 2 ? writing('new/note.txt', 'note') : running(edit))),
    'Done.',
  ];
  const script = model.script(`${id}/work`, turnsOf(replies, random));
  return {
    ...NO_LEDGER,
    request: { workspace: repository.dir, plan: { steps: [agent('work', script)] } },
    agents: { work: script },
    react: approving('tool'),
    // During a command, an edit of the user's would count as the run's.
    meddle: aim === 'restore' ? () => repository.edit(WHILE_DEAD) : undefined,
    async *afterwards(owner) {
      yield* repository.auditFiles(edits, 'after the run');
      repository.edit(AT_GATE);
      await owner.ask(
        id,
        ({ files }) => files.restored,
        (client) => client.restore(id),
      );
      yield* repository.auditFiles([], 'after the restore');
      await owner.ask(
        id,
        ({ files }) => !files.restored,
        (client) => client.restore(id, { undo: true }),
      );
      yield* auditEnd(owner, id, repository, edits, { 'run.restored': 2 });
    },
  };
}

/** Three isolated agents at once. Two of them conflict, and the first attempt of the third fails. */
function parallel(random, { id, model, site }) {
  const repository = makeRepository(join(site.repositories, id));
  const isolate = random.pick([true, false]);
  const work = { one: [rewrite(1, 'one'), enlist('one')], two: [rewrite(4, 'two'), enlist('two')] };
  const resolve = { command: "sed -i '/^[<=>|]/d' names.txt; sort -uo names.txt names.txt" };
  const agents = {};
  for (const [step, edits] of Object.entries(work)) {
    const resolving = turnsOf([running(resolve), 'Resolved.'], random).map((turn) => ({
      ...turn,
      optional: true,
    }));
    agents[step] = model.script(`${id}/${step}`, [
      ...turnsOf([running(...edits), 'Done.'], random),
      ...resolving,
    ]);
  }
  const tries = turnsOf([writing('junk.txt', 'junk'), 'Done.', writing('answer.txt', '42'), 'Done.'], random);
  agents.three = model.script(`${id}/three`, tries, (turn, _said, tier) => turn + (tier === 'big' ? 2 : 0));
  const steps = [
    ...Object.keys(work).map((step) => ({ ...agent(step, agents[step]), isolate: true })),
    { ...agent('three', agents.three), attempts: ['efficient', 'capable'], accept: ['test -e answer.txt'] },
  ];
  const edits = [...Object.values(work).flat(), create('answer.txt', '42')];
  return {
    ...NO_LEDGER,
    request: { workspace: repository.dir, plan: { steps }, ...(isolate && { isolate, apply: 'auto' }) },
    agents,
    react: approving('tool'),
    afterwards: (owner) => auditEnd(owner, id, repository, edits, { 'files.applied': isolate ? 1 : 0 }),
  };
}

/** An isolated agent commits. The owner edits the same files at the gate, and approves. */
function gated(random, { id, model, site }) {
  const repository = makeRepository(join(site.repositories, id));
  const edits = [rewrite(1, 'one'), remove('src/d3/f0.txt'), create('new/note.txt', 'note')];
  const replies = [
    running(edits[0], { command: 'git commit -qm Mended src' }),
    running(...edits.slice(1)),
    'Done.',
  ];
  const script = model.script(`${id}/work`, turnsOf(replies, random));
  let hasEdited = false;
  return {
    ...NO_LEDGER,
    request: { workspace: repository.dir, plan: { steps: [agent('work', script)] }, isolate: true },
    agents: { work: script },
    react(event, ...rest) {
      if (event.kind === 'changes' && !hasEdited) repository.edit(AT_GATE);
      hasEdited ||= event.kind === 'changes';
      return approving('changes')(event, ...rest) ?? approving('tool')(event, ...rest);
    },
    meddle: () => repository.edit(WHILE_DEAD),
    afterwards: (owner) =>
      auditEnd(owner, id, repository, edits, { 'files.applied': 1 }, [`belay/${id} Mended`]),
  };
}

/** A flow leaves its work in its copy, and the owner applies it after the end. */
function later(_random, { id, site }) {
  const { repository, edits, scenario } = unapplied(site, id);
  return {
    ...scenario,
    async *afterwards(owner) {
      yield* repository.auditFiles([], 'before the apply');
      repository.edit(AT_GATE);
      await owner.ask(
        id,
        ({ files }) => !files.unapplied,
        (client) => client.apply(id),
      );
      yield* auditEnd(owner, id, repository, edits, { 'files.applied': 1 });
    },
  };
}

/** The owner forks such a flow after its first step, and applies the fork. */
function forked(_random, { id, site }) {
  const { repository, edits, scenario } = unapplied(site, id);
  const fork = `${id}-fork`;
  return {
    ...scenario,
    fork,
    async *afterwards(owner) {
      await owner.persist((client) => client.fork(id, { after: 'first', id: fork }));
      // Without the sandbox, the parent's second step may have acted outside its copy.
      const rerun = approving('stale', { outcome: 'rerun' });
      await owner.persist(async (client) => {
        for await (const event of client.events(fork)) await rerun(event, client, fork);
      });
      await owner.ask(
        fork,
        ({ files }) => !files.unapplied,
        (client) => client.apply(fork),
      );
      const all = edits.with(-1, create('run.txt', fork));
      yield* auditEnd(owner, fork, repository, all, { 'files.applied': 1 });
    },
  };
}

function unapplied(site, id) {
  const repository = makeRepository(join(site.repositories, id));
  const edits = [rewrite(1, 'one'), remove('src/d3/f0.txt'), create('run.txt', id)];
  const steps = [
    { id: 'first', type: 'bash', command: edits[0].command },
    {
      id: 'second',
      type: 'bash',
      deps: ['first'],
      command: `${edits[1].command} && echo "$BELAY_RUN" > run.txt`,
    },
  ];
  const request = { workspace: repository.dir, plan: { steps }, isolate: true, apply: 'never' };
  return {
    repository,
    edits,
    scenario: { ...NO_LEDGER, request, meddle: () => repository.edit(WHILE_DEAD) },
  };
}

/** `recorded`: how many events of each type must tell of changed files. */
async function* auditEnd(owner, id, repository, edits, recorded, branches = []) {
  yield* repository.auditFiles(edits, 'in the end');
  yield* repository.auditGit(branches);
  yield* repository.auditChanges(edits, (await owner.persist((client) => client.changes(id))).items);
  const events = await owner.persist((client) => Readable.from(client.events(id)).toArray());
  for (const [type, wanted] of Object.entries(recorded)) {
    const times = events.filter((event) => event.type === type && event.count > 0).length;
    if (times !== wanted) yield ['wrong_record', `${type} came ${times} times, not ${wanted}`];
  }
}

function agent(id, { prompt }) {
  return { id, type: 'agent', prompt };
}

function turnsOf(replies, random) {
  return replies.map((reply) => ({ reply, thinkMs: random.between(50, 300) }));
}

function running(...edits) {
  return { calls: [{ name: 'bash', args: { command: edits.map(({ command }) => command).join('; ') } }] };
}

function writing(path, line) {
  return { calls: [{ name: 'write_file', args: { path, content: `${line}\n` } }] };
}
