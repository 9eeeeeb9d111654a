import { setTimeout as sleep } from 'node:timers/promises';
import { FILE_SCENARIOS } from './file-scenarios.js';
import { FLOW_SCENARIOS } from './flow-scenarios.js';
import { randomFrom } from './random.js';
import { SCENARIOS } from './scenarios.js';

const DEALT = { ...FLOW_SCENARIOS, ...SCENARIOS };
const RUNS_AT_ONCE = 5;
const RETRY_MS = 100;
/** No answer at all, or an API that says that Temporal is away. */
const OUTAGE_STATUSES = [0, 503];

/** Keeps a few runs going, and follows and answers each over REST as its owner would. */
export function startSupply({ client, secondPerson, model, site, seed, filesOnly, violation, signal }) {
  const kinds = Object.keys(DEALT);
  const runs = [];
  let open = true;

  async function persist(work, statuses = OUTAGE_STATUSES) {
    for (; ; await sleep(RETRY_MS)) {
      signal.throwIfAborted();
      try {
        return await work();
      } catch (error) {
        if (!statuses.includes(error.status)) throw error;
      }
    }
  }

  async function follow(run) {
    for await (const event of client.events(run.id, { after: run.events.at(-1)?.seq, signal })) {
      run.events.push(event);
      run.arrivalsMs.push(Date.now());
      if (event.type === 'gate.opened' && event.kind === 'doubt') {
        throw Object.assign(new Error(event.message), { kind: 'human_needed' });
      }
      run.reactions.push(
        persist(() => run.scenario.react?.(event, client, run.id, secondPerson)).catch((error) =>
          fail(run, error),
        ),
      );
    }
  }

  /** A request that got no answer may have landed, so the run is read first. A dead API's lease gives a 409 for a while. */
  function retry(run, request) {
    const { seq } = run.events.at(-1);
    const once = async () => (await client.get(run.id)).seq > seq || client.retry(run.id, request);
    return persist(once, [...OUTAGE_STATUSES, 409]);
  }

  function fail(run, error) {
    if (signal.aborted) return;
    const kind = error.kind ?? (error.status === 404 ? 'lost_run' : 'bad_answer');
    violation(kind, `${run.id}: ${error.status ?? ''} ${error.message}`);
  }

  /** What a scenario may do after its run's end. */
  const owner = {
    persist: (work) => persist(() => work(client)),
    /** Like `retry`, for a request whose result shows in the run's view. */
    ask: (id, isDone, request) =>
      persist(async () => isDone(await client.get(id)) || request(client), [...OUTAGE_STATUSES, 409]),
  };

  async function play(run) {
    const { id, scenario } = run;
    await persist(() => client.start({ id, ...scenario.request }));
    run.live = true;
    await persist(() => follow(run));
    for (const request of scenario.retries ?? []) {
      run.live = false;
      await retry(run, request);
      run.live = true;
      await persist(() => follow(run));
    }
    await Promise.all(run.reactions);
    run.live = false;
    if (!scenario.afterwards || run.events.at(-1).type !== 'run.completed') return;
    for await (const [kind, message] of scenario.afterwards(owner)) violation(kind, `${id}: ${message}`);
    await persist(() => follow(run));
  }

  function launch(kind, aim) {
    const id = `${kind}-${runs.length}`;
    const scenario = (DEALT[kind] ?? FILE_SCENARIOS[kind])(randomFrom(seed, id), {
      id,
      model,
      site,
      aim,
    });
    const run = { id, scenario, events: [], arrivalsMs: [], reactions: [], exposures: [], live: false };
    runs.push(run);
    run.ended = play(run)
      .catch((error) => fail(run, error))
      .finally(() => Object.assign(run, { live: false, done: true }));
    return run;
  }

  let dealt = 0;
  async function lane() {
    while (open && !signal.aborted) await launch(kinds[dealt++ % kinds.length]).ended;
  }

  for (let n = 0; n < RUNS_AT_ONCE && !filesOnly; n++) void lane();
  return {
    runs,
    persist,
    /** Starts one more run, for a round to aim at. */
    launch,
    /** The runs that the API has accepted, and whose end has not arrived. */
    live: () => runs.filter((run) => run.live),
    close: () => void (open = false),
    drained: () => runs.every((run) => run.done),
  };
}
