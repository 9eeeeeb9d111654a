/**
 * A scenario turns random choices into one run, and says what must come of it:
 *
 *   request   the body of POST /v1/runs, without the id
 *   ending    fields that the ended run must have
 *   effects   the names that its ledger must hold, each as often as it is listed
 *   order     lists of names that must appear in that order
 *   exposed   the steps whose supervisor may be killed: they have a probe, or are idempotent
 *   react     optional: given an event, the client, the run's id and a second person's client, does what
 *             people would; it may be called again
 *   audit     optional: given the ended run and its events, returns further problems as sentences
 *   retries   optional: the bodies of POST /v1/runs/:id/retry, one for each time that the run ends
 *   agents    optional: by conversation, the scripts that it gave the model
 */
export const SCENARIOS = {
  agents,
  outside,
  retry,
  chain,
  planning,
  tools,
  fanOut,
  rerun,
  approval,
  flaky,
  undo,
  cancel,
};

export const COMPLETED = { status: 'completed', stopReason: 'completed' };

function agents(random, { id, model }, agent) {
  const ids = names('agent', 2);
  const work = ids.map((step) => names(`${step}-call`, random.between(2, 4)));
  const scripts = ids.map((step, at) => {
    const calls = work[at].map((name) => ({
      calls: [{ name: 'bash', args: { command: command('once', name, random) } }],
    }));
    const turns = [...calls, step].map((reply) => ({ reply, thinkMs: random.between(200, 900) }));
    return model.script(`${id}/${step}`, turns);
  });
  const tiers = ['capable', 'efficient'];
  const steps = ids.map((step, at) => ({
    id: step,
    type: 'agent',
    agent,
    model: tiers[at],
    prompt: scripts[at].prompt,
  }));
  return {
    request: { plan: { steps, output: '{{agent0}} {{agent1}}' } },
    ending: { ...COMPLETED, output: 'agent0 agent1' },
    effects: work.flat(),
    order: work,
    exposed: [],
    agents: Object.fromEntries(ids.map((step, at) => [step, scripts[at]])),
    react: approving('tool'),
  };
}

/** The same work, by the tests' small outside agent. */
function outside(random, context) {
  return agents(random, context, 'small');
}

function chain(random) {
  const ids = names('link', random.between(4, 8));
  const kinds = ids.map((_, at) => (at === 0 ? plain : random.pick([plain, probed, keyed])));
  const steps = ids.map((id, at) => ({ ...kinds[at](id, random), deps: at === 0 ? [] : [ids[at - 1]] }));
  return {
    request: { plan: { steps, output: '{{link0}}' } },
    ending: { ...COMPLETED, output: 'link0' },
    effects: ids,
    order: [ids],
    exposed: ids.filter((_, at) => kinds[at] !== plain),
  };
}

function fanOut(random) {
  const items = Array.from({ length: random.between(3, 6) }, (_, at) => at);
  const [sure, exposed] = ['sure', 'probed'].map((id) => items.map((at) => `${id}[${at}]`));
  const steps = [
    { ...plain('sure', random), forEach: items },
    { ...probed('probed', random), forEach: items },
    { ...plain('join', random), deps: ['sure', 'probed'] },
  ];
  return {
    request: { plan: { steps, maxParallel: 4, output: '{{sure}}' } },
    ending: { ...COMPLETED, output: sure },
    effects: [...sure, ...exposed, 'join'],
    order: [...sure, ...exposed].map((name) => [name, 'join']),
    exposed,
  };
}

function approval(random) {
  const steps = [
    probed('build', random),
    { id: 'ship', type: 'approval', deps: ['build'], message: 'Ship it?' },
    { ...plain('publish', random), deps: ['ship'] },
  ];
  return {
    request: { plan: { steps, output: '{{ship.decision}} {{publish}}' } },
    ending: { ...COMPLETED, output: 'approve publish' },
    effects: ['build', 'publish'],
    order: [['build', 'publish']],
    exposed: ['build'],
    react: (event, client, id) =>
      event.type === 'gate.opened' && event.gate === 'ship'
        ? client.decide(id, 'ship', { decision: 'approve' })
        : undefined,
  };
}

function undo(random) {
  const failing = plain('fail', random);
  const steps = [
    undoable('first', random),
    { ...undoable('second', random), deps: ['first'] },
    { ...failing, command: `${failing.command}; exit 3`, deps: ['second'] },
    { ...plain('never', random), deps: ['fail'] },
  ];
  const effects = ['first', 'second', 'fail', 'undo-second', 'undo-first'];
  return {
    request: { plan: { steps } },
    ending: { status: 'failed', stopReason: 'step_failed' },
    effects,
    order: [effects],
    exposed: [],
  };
}

function cancel(random) {
  const steps = [
    undoable('first', random),
    { id: 'endless', type: 'bash', deps: ['first'], command: '. ./ledger.sh; once endless 590 0' },
    { ...plain('marker', random), deps: ['first'] },
  ];
  const effects = ['first', 'marker', 'undo-first'];
  return {
    request: { plan: { steps } },
    ending: { status: 'cancelled', stopReason: 'cancelled' },
    effects,
    order: [effects],
    exposed: [],
    react: (event, client, id) =>
      event.type === 'step.completed' && event.step === 'marker' ? client.cancel(id) : undefined,
  };
}

/** A step that fails twice, and one whose check fails once, which must not repeat its work. */
function flaky(random) {
  const steps = [
    { ...failingAtFirst('flaky', 2, random), retries: 2 },
    {
      ...plain('checked', random),
      deps: ['flaky'],
      retries: 1,
      accept: [failingAtFirst('check', 1, random).command],
    },
  ];
  const effects = ['flaky', 'flaky', 'flaky', 'checked', 'check', 'check'];
  return {
    request: { plan: { steps } },
    ending: COMPLETED,
    effects,
    order: [effects],
    exposed: [],
    audit: (_view, events) => counted(events, 'step.retried', 3),
  };
}

/** Fails and undoes. Its retry repeats what was undone, and keeps the rest. */
function retry(random) {
  const steps = [
    probed('kept', random),
    { ...undoable('undone', random), deps: ['kept'] },
    { ...failingAtFirst('fragile', 1, random), deps: ['undone'] },
  ];
  const effects = ['kept', 'undone', 'fragile', 'undo-undone', 'undone', 'fragile'];
  return {
    request: { plan: { steps } },
    retries: [{}],
    ending: COMPLETED,
    effects,
    order: [effects],
    exposed: ['kept'],
    audit: (_view, events) => [...counted(events, 'run.failed', 1), ...counted(events, 'run.retried', 1)],
  };
}

/** Completes, and then two steps are run again. At the gate, the owner has the stale one between them run too. */
function rerun(random) {
  const [build, ship] = [plain('build', random), plain('ship', random)];
  const steps = [
    keyed('fetch', random),
    { ...build, deps: ['fetch'], command: `${build.command}; echo "$BELAY_IDEMPOTENCY_KEY"` },
    { ...ship, command: `${ship.command} >/dev/null; cat`, stdin: '{{build}}' },
    { ...plain('tell', random), deps: ['ship'] },
  ];
  const effects = ['fetch', 'build', 'ship', 'tell', 'build', 'ship', 'tell'];
  return {
    request: { plan: { steps } },
    retries: [{ rerun: ['build', 'tell'] }],
    ending: COMPLETED,
    effects,
    order: [effects],
    exposed: ['fetch'],
    react: approving('stale', { outcome: 'rerun' }),
    audit: ({ steps: [, built, shipped] }) =>
      built.output === shipped.output ? [] : ['ship did not get the output of the second build'],
  };
}

function tools(random, { id }) {
  const ids = names('tool', random.between(3, 5));
  const steps = ids.map((name, at) => ({
    id: name,
    type: 'tool',
    tool: at === 1 ? 'keyed' : 'probed',
    deps: ids.slice(0, at).slice(-1),
    args: { run: id, name, beforeMs: random.between(0, 500), afterMs: random.between(0, 500) },
  }));
  return { request: { plan: { steps } }, ending: COMPLETED, effects: ids, order: [ids], exposed: [] };
}

/** The planner looks around and plans. A step fails, and the revision lists the completed one again. */
function planning(random, { id, model }) {
  const first = probed('first', random);
  const after = (step) => ({ name: 'submit_plan', args: { steps: [first, { ...step, deps: ['first'] }] } });
  const thinking = (reply) => ({ reply, thinkMs: random.between(200, 900) });
  const calls = [
    { name: 'read_file', args: { path: 'ledger.sh' } },
    after(failingAtFirst('wrong', 1, random)),
    after(plain('right', random)),
  ];
  const turns = calls.map((call) => thinking({ calls: [call] }));
  const turnOf = (turn, said) => (said.includes('Why you are asked again') ? 2 : turn);
  const effects = ['first', 'wrong', 'right'];
  return {
    request: { goal: `Goal <${id}>: do the work.` },
    ending: { ...COMPLETED, output: 'Done.' },
    effects,
    order: [effects],
    exposed: ['first'],
    agents: {
      '@planner': model.script(`${id}/@planner`, turns, turnOf),
      '@answer': model.script(`${id}/@answer`, [thinking('Done.')]),
    },
    react: approving('tool'),
    audit: (_view, events) => counted(events, 'plan.adopted', 2),
  };
}

export function approving(kind, edit) {
  return (event, client, id) =>
    event.type === 'gate.opened' && event.kind === kind
      ? client.decide(id, event.gate, { decision: 'approve', edit })
      : undefined;
}

export function counted(events, type, wanted) {
  const times = events.filter((event) => event.type === type).length;
  return times === wanted ? [] : [`${type} came ${times} times, not ${wanted}`];
}

/** Has its effect each time, and fails the first `times`. */
function failingAtFirst(id, times, random) {
  return { id, type: 'bash', command: `${command('once', id, random)}; reached ${id} ${times + 1}` };
}

export function plain(id, random, name = '"$BELAY_STEP"') {
  return { id, type: 'bash', command: command('once', name, random) };
}

export function probed(id, random, name = '"$BELAY_STEP"') {
  return { ...plain(id, random, name), probe: `. ./ledger.sh; happened ${name}` };
}

function keyed(id, random) {
  return { id, type: 'bash', effect: 'idempotent', command: command('keyed', '"$BELAY_STEP"', random) };
}

function undoable(id, random) {
  return { ...plain(id, random), undo: command('once', `undo-${id}`, random) };
}

export function command(verb, name, random) {
  const seconds = () => random.between(0, 500) / 1000;
  return `. ./ledger.sh; ${verb} ${name} ${seconds()} ${seconds()}`;
}

function names(prefix, count) {
  return Array.from({ length: count }, (_, at) => `${prefix}${at}`);
}
