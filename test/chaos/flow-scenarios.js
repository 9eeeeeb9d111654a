// Runs made of groups, called flows, loops, waits and `finally`. scenarios.js says what a scenario holds.
// In a loop, the name of an effect ends in `@ROUND`.
import { command, COMPLETED, counted, plain, probed } from './scenarios.js';

/** The first two share a key, and are dealt together, so that one of them has to queue. */
export const FLOW_SCENARIOS = { quorum, rollout, loop, resumed };

/** The flows that the site registers. */
export const CALLED_FLOWS = {
  smoke: {
    inputs: { healthy: { type: 'boolean' } },
    steps: [
      {
        id: 'try',
        type: 'bash',
        command: '. ./ledger.sh; once "$BELAY_STEP" 0.2 0.2; [ {{inputs.healthy}} = true ]',
      },
    ],
  },
};

/** Runs with this key write down when one of them begins before the last has ended. */
function takingTurns({ steps, ...plan }, random) {
  const enter = { id: 'enter', type: 'bash', command: '. ./ledger.sh; enter' };
  const last = plain('last', random);
  return {
    ...plan,
    concurrency: { key: 'chaos' },
    steps: [enter, ...steps.map((step) => ({ deps: ['enter'], ...step }))],
    finally: [{ ...last, command: `${last.command}; leave` }],
  };
}

/** Two people approve, the first of them twice, and then a flow is called for each item. */
function quorum(random) {
  const steps = [
    { id: 'ok', type: 'approval', quorum: 2 },
    { id: 'each', type: 'flow', deps: ['ok'], forEach: [0, 1], flow: 'smoke', inputs: { healthy: true } },
  ];
  const calls = ['each[0]/try', 'each[1]/try'];
  return {
    request: { plan: takingTurns({ steps, output: '{{ok.approvals[0].by}} {{ok.by}}' }, random) },
    ending: { ...COMPLETED, output: 'admin second' },
    effects: [...calls, 'last'],
    order: calls.map((name) => [name, 'last']),
    exposed: [],
    async react(event, client, id, secondPerson) {
      if (event.type !== 'gate.opened') return;
      for (const person of [client, client, secondPerson])
        await person.decide(id, 'ok', { decision: 'approve' });
    },
    audit: (_view, events) => [
      ...counted(events, 'gate.partly_approved', 1),
      ...counted(events, 'gate.approved', 1),
    ],
  };
}

/** Rolls over three hosts, each of which needs a second try. The second is bad, so the third is never touched. */
function rollout(random) {
  const push = plain('push', random);
  const steps = [
    {
      ...push,
      command: `${push.command}; reached "$BELAY_STEP" 2`,
      retries: 1,
      backoff: pause(random),
      undo: command('once', 'undo-{{index}}', random),
    },
    { id: 'soak', type: 'wait', deps: ['push'], duration: pause(random) },
    { id: 'smoke', type: 'flow', deps: ['soak'], flow: 'smoke', inputs: { healthy: '{{item}}' } },
  ];
  const roll = { id: 'roll', type: 'group', forEach: [true, false, true], maxParallel: 1, failFast: true };
  const hosts = [0, 1].flatMap((at) => ['push', 'push', 'smoke/try'].map((name) => `roll[${at}]/${name}`));
  const effects = [...hosts, 'undo-1', 'undo-0', 'last'];
  return {
    request: { plan: takingTurns({ steps: [{ ...roll, steps }] }, random) },
    ending: { status: 'failed', stopReason: 'step_failed' },
    effects,
    order: [effects],
    exposed: [],
    audit: (_view, events) => counted(events, 'step.retried', 2),
  };
}

/** Each round fans out, and takes the event that its owner sends for it, twice and perhaps early. */
function loop(random) {
  const rounds = Array.from({ length: random.between(2, 3) }, (_, at) => at + 1);
  const steps = [
    { ...inRound(probed, 'fan', random), forEach: [0, 1] },
    { id: 'news', type: 'wait', deps: ['fan'], event: 'news' },
    { ...inRound(plain, 'use', random), deps: ['news'] },
    {
      id: 'told',
      type: 'value',
      deps: ['use'],
      expr: '(iteration == 1 ? [] : previous) + [steps.news.output]',
    },
  ];
  const until = `iteration == ${rounds.length}`;
  const exposed = ['loop/fan[0]', 'loop/fan[1]'];
  const chains = exposed.map((fan) => [...rounds.flatMap((n) => [`${fan}@${n}`, `loop/use@${n}`]), 'last']);
  /** The numbers of the events that its owner has answered, one for each round. */
  const answered = [];
  return {
    request: {
      plan: {
        steps: [{ id: 'loop', type: 'group', steps, until, every: pause(random) }],
        finally: [plain('last', random)],
      },
    },
    ending: { ...COMPLETED, output: rounds },
    effects: [...new Set(chains.flat())],
    order: chains,
    exposed,
    async react(event, client, id) {
      if (event.type !== 'step.completed' || event.step !== exposed[0]) return;
      if (!answered.includes(event.seq)) answered.push(event.seq);
      const news = { name: 'news', data: answered.indexOf(event.seq) + 1, id: `after-${event.seq}` };
      await client.send(id, news);
      await client.send(id, news);
    },
    audit: (_view, events) => counted(events, 'event.received', rounds.length),
  };
}

/** Fails in its second round. The retry goes on there, and `finally` runs at each of the two endings. */
function resumed(random) {
  const fragile = inRound(plain, 'fragile', random);
  const steps = [
    inRound(probed, 'kept', random),
    {
      ...fragile,
      deps: ['kept'],
      command: `${fragile.command}; [ {{iteration}} != 2 ] || reached loop/fragile@2 2`,
    },
  ];
  const round = (n) => [`loop/kept@${n}`, `loop/fragile@${n}`];
  const effects = [...round(1), ...round(2), 'last', 'loop/fragile@2', ...round(3), 'last'];
  return {
    request: {
      plan: {
        steps: [{ id: 'loop', type: 'group', steps, until: 'iteration == 3' }],
        finally: [plain('last', random)],
      },
    },
    retries: [{}],
    ending: COMPLETED,
    effects,
    order: [effects],
    exposed: ['loop/kept'],
  };
}

function inRound(kind, id, random) {
  return kind(id, random, '"$BELAY_STEP@{{iteration}}"');
}

function pause(random) {
  return `${random.between(100, 900)}ms`;
}
