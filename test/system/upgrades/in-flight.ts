import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { story } from '../../support/runs.js';
import { startModel } from '../../support/scripted-model.js';
import { eventually } from '../../support/service.js';
import { SCHEDULED, SINCE_0_1_0 } from './in-flight-0.1.0.js';
import { AGENTS, FLOWS, SINCE_0_2_0 } from './in-flight-0.2.0.js';
import { filesIn, folderIn, makeRepository, placesOf } from './site.js';

export const IN_FLIGHT = { ...SINCE_0_1_0, ...SINCE_0_2_0 };

/** The model, the webhook's receiver and the config, for the old build and the new. `userHome` is the service's HOME. */
export async function startInFlightSetting(workspace, site?) {
  const { workspaces, env } = placesOf({ site, workspace });
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const setting = { site, released, upgraded: false, userHome: '', asked: [], refused: [], delivered: [] };
  const model = await startModel((body, info) => {
    const id = /<run ([\w-]+)>/.exec(JSON.stringify(body))[1];
    setting.asked.push(id);
    return IN_FLIGHT[id].model(info, setting);
  });
  const receiver = createServer(async (request, response) => {
    const id = /Run (\S+) cancelled/.exec(await text(request))[1];
    setting[setting.upgraded ? 'delivered' : 'refused'].push(id);
    response.writeHead(setting.upgraded ? 200 : 503).end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const config = {
    ...model.config,
    webhooks: [{ urlEnv: 'HOOK_URL', format: 'slack', events: ['run.cancelled'] }],
    workspaces,
    permissions: { approval: 'auto' },
    ...(site && AGENTS),
  };
  const ledgerPath = (id) => join(setting.userHome, `${id}.ledger`);
  return Object.assign(setting, {
    files: { 'belay.yaml': JSON.stringify(config), ...FLOWS },
    env: { ...env, HOOK_URL: `http://127.0.0.1:${receiver.address().port}/`, BELAY_MODEL_BACKOFF: '20ms' },
    ledger: (id) => (existsSync(ledgerPath(id)) ? readFileSync(ledgerPath(id), 'utf8').match(/.+/g) : []),
    writeLedger: (id, effects) => writeFileSync(ledgerPath(id), effects.map((each) => `${each}\n`).join('')),
    /** Lets the commands end, and the model answer. */
    release() {
      release();
      writeFileSync(join(setting.userHome, 'upgraded'), '');
    },
    async close() {
      receiver.close().closeAllConnections();
      await model.close();
      expect(model.rejected).toEqual([]);
    },
  });
}

/** Brings every run to where the upgrade is to find it. Gives the effects so far, by run. */
export async function startInFlight(service, setting, workspace, scenarios = SINCE_0_1_0) {
  const { client } = service;
  const effects = {};

  async function reach(id, scenario) {
    await eventually(`${id} to act`, () => String(setting.ledger(id)) === String(scenario.before));
    await scenario.reach?.({
      id,
      service,
      setting,
      view: (holds) => eventually(`the view of ${id}`, async () => holds(await client.get(id))),
      asked: (times) => eventually('the model', () => setting.asked.filter((run) => run === id)[times - 1]),
    });
    effects[id] = scenario.before;
  }

  async function start([id, scenario]) {
    const { steps, plan, request, repository } = scenario;
    await client.start({
      id,
      workspace: repository ? makeRepository(setting.site, id, repository) : workspace,
      context: `<run ${id}>`,
      plan: steps && { steps, ...plan },
      ...request,
    });
    await reach(id, scenario);
  }

  const all = Object.entries(scenarios);
  await Promise.all(all.filter(([, { late }]) => !late).map(start));
  const run = { workspace, plan: { steps: SCHEDULED.steps } };
  await client.schedules.create({ id: 'firing', cron: '@daily', paused: true, run });
  await reach((await client.schedules.trigger('firing')).firing.run, SCHEDULED);
  await Promise.all(all.filter(([, { late }]) => late).map(start));
  return effects;
}

/**
 * The tests of a new build that has taken over. `current()` gives its service, its client and the setting.
 * `isOlder` says that the runs' state has an earlier version than this build's.
 */
export function finishesInFlight(current, { scenarios = SINCE_0_1_0, isOlder = true } = {}) {
  async function doctorSays(pattern) {
    const { service } = current();
    await eventually(`doctor to say ${pattern}`, async () =>
      pattern.test((await service.cli(['doctor'])).stdout),
    );
  }

  // Nothing is released before, so the runs that follow are finished by today's core.
  if (isOlder) {
    test('takes every live run over from the old workflow code', async () => {
      await doctorSays(/ 1 run still on .*: terminated\./);
      current().setting.release();
    });
  } else beforeAll(() => current().setting.release());

  /** Answers as a person who has looked: each command that is in doubt did have its effect. */
  async function finish(id) {
    const { client } = current();
    for (let run; !(run = await client.get(id, { wait: '100s' })).endedAt;) {
      const gate = run.gates.find(({ status }) => status === 'open');
      const edit = gate.kind === 'doubt' ? { outcome: 'happened', output: 'made' } : undefined;
      await client.decide(id, gate.id, { decision: 'approve', edit });
    }
    await story(client, id);
    return client.get(id);
  }

  test.each(Object.entries(scenarios))('finishes the run %s, and repeats no effect', async (id, scenario) => {
    const { client, setting } = current();
    if (scenario.retry) await client.retry(id, scenario.retry);
    for (const event of scenario.events ?? []) await client.send(id, event);
    expect(await finish(id)).toMatchObject({ status: 'completed', ...scenario.view });
    expect(setting.ledger(id)).toEqual([...scenario.before, ...scenario.after]);
    if (!scenario.files) return;
    const names = Object.keys(scenario.files);
    expect(filesIn(folderIn(setting.site, id), names)).toEqual(scenario.files);
    expect((await client.changes(id)).items.map(({ path }) => path)).toEqual(names);
  });

  test('delivers the webhook that was refused', async () => {
    const { setting } = current();
    await eventually('the delivery', () => setting.delivered.length > 0);
    expect(setting.delivered).toEqual(['webhook']);
  });

  test("sees a schedule's firing to its end", async () => {
    const { client, setting } = current();
    const firing = async () => (await client.schedules.get('firing')).recent[0];
    const { run } = await firing();
    expect(await finish(run)).toMatchObject({ status: 'completed' });
    await eventually('the firing to end', async () => (await firing()).status === 'completed');
    expect(setting.ledger(run)).toEqual(SCHEDULED.before);
  });

  if (isOlder) test('then needs the old workflow code no more', () => doctorSays(/No run needs/));
}
