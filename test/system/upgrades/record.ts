import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { STATE_VERSION } from '../../../src/core/run/call.js';
import { endCommands } from '../../../src/workspace/command/end.js';
import { Spool } from '../../../src/workspace/command/spool.js';
import { eventually, startService } from '../../support/service.js';
import { bash, gone, startTrial } from '../durability/trial.js';
import { ANONYMOUS, awaitRest, readFolders, readHistories, workflowIds } from './capture.js';
import { presentContract } from './contract.js';
import { hasFixture, saveFixture } from './fixture.js';
import { IN_FLIGHT, startInFlight, startInFlightSetting } from './in-flight.js';
import { SCENARIOS } from './scenarios.js';
import { gatewayPhase, startSetting } from './setting.js';
import { folderIn, makeRepository, siteOf, takeSite } from './site.js';

const NAME = process.env.BELAY_FIXTURE;

// Nothing is saved unless every run stands where it should, which a very busy machine can prevent.
jest.retryTimes(2, { logErrorsBeforeRetry: true });

/** A fixture that exists may be of a released version, so it is never written over. */
function recording(name, record) {
  async function onItsSite() {
    const site = siteOf(name);
    const free = await takeSite(site);
    const recordedAt = new Date().toISOString();
    await record(name, { stateVersion: STATE_VERSION, recordedAt, site, workspace: folderIn(site) }).finally(
      free,
    );
  }
  if (hasFixture(name)) test.skip(`${name} exists: delete its folder to record it again`, onItsSite);
  else test(`records ${name}`, onItsSite, 600_000);
}

recording(NAME, async (name, about) => {
  const { site, workspace } = about;
  const setting = await startSetting(workspace, site);
  const service = await startService({ files: setting.files, env: { ...setting.env, ...ANONYMOUS } });
  try {
    const runs = {};
    async function playAll(isDue) {
      const due = Object.entries(SCENARIOS).filter(([, scenario]) => isDue(scenario));
      const played = await Promise.all(due.map(([id, each]) => play({ service, setting, site }, id, each)));
      due.forEach(([id], index) => (runs[id] = played[index]));
    }
    await playAll(({ rolls, parent }) => !rolls && !parent);
    await playAll(({ parent }) => parent);
    const { id: pushed } = await setting.deliver(service.url, 'Push Hook');
    runs[pushed] = await leave(service, pushed, {
      gate: 'approval',
      approval: { output: '^deployed 9f2c41d$' },
    });
    service.env.BELAY_TEST_ROLL_AFTER_CALLS = '1';
    await service.restart();
    await playAll(({ rolls }) => rolls);
    const firing = await fireSchedule(service, workspace);
    runs[firing] = { view: { status: 'completed', output: 'scheduled', startedBy: 'schedule:saved' } };
    const gateway = { url: service.url, token: setting.secrets.ana };
    expect(await gatewayPhase(gateway, { edited: true })).toBe('handoff');
    const ids = [...Object.keys(runs), ...(await otherWorkflows(service))];
    for (const id of ids) await awaitRest(service, id);
    const histories = await readHistories(service, ids);
    const [openapi, contract] = [await service.client.openApi(), await presentContract()];
    const { pid } = service.info();
    process.kill(pid, 'SIGTERM');
    await gone(pid);

    for (const file of Object.values(SCENARIOS).flatMap(({ files = [] }) => files))
      rmSync(join(workspace, file));
    const manifest = { ...about, gatewayToken: 'ana', runs };
    const readable = { 'runs.json': manifest, 'openapi.json': openapi, 'contract.json': contract };
    saveFixture(name, { ...readFolders(service, site, Object.values(setting.secrets)), histories, readable });
  } finally {
    await service.stop();
    await setting.close();
  }
});

recording(`${NAME}-in-flight`, async (name, about) => {
  const { site, workspace } = about;
  const setting = await startInFlightSetting(workspace, site);
  // Without the sandbox, commands can keep their ledgers in a HOME that each test makes anew.
  const env = { ...setting.env, ...ANONYMOUS, BELAY_SANDBOX: 'off' };
  const service = await startService({ files: setting.files, env });
  setting.userHome = service.env.HOME;
  let effects = IN_FLIGHT;
  try {
    effects = await startInFlight(service, setting, workspace, IN_FLIGHT);
    await service.kill();
    expect(Object.fromEntries(Object.keys(effects).map((id) => [id, setting.ledger(id)]))).toEqual(effects);
    const others = await workflowIds(service, "WorkflowType != 'run'");
    const histories = await readHistories(service, [...Object.keys(effects), ...others]);
    await service.cli(['stop']);
    const readable = { 'in-flight.json': { ...about, effects } };
    saveFixture(name, { ...readFolders(service, site), histories, readable });
  } finally {
    setting.release();
    const spool = new Spool(join(service.home, 'spool'));
    await Promise.all(Object.keys(effects).map((id) => endCommands(spool, id)));
    await service.stop();
    await setting.close();
  }
});

async function play({ service, setting, site }, id, scenario) {
  const { steps, request, files = [], repository, parent, start, drive } = scenario;
  const workspace = repository ? makeRepository(site, id, repository) : folderIn(site, parent);
  for (const name of files) writeFileSync(join(workspace, name), '');
  const run = await (start?.(service.client) ?? startTrial(service, steps, { id, workspace, ...request }));
  await drive?.(run, service.client, (person) => setting.clientOf(service.url, person));
  return leave(service, id, scenario);
}

/** Waits until the run has ended or parked as it should, and gives its entry in `runs.json`. */
async function leave({ client }, id, { status = 'waiting', gate, approval }) {
  const view = await eventually(`${id} to end or park`, async () => {
    const run = await client.get(id, { wait: '5s' });
    return (run.endedAt || (run.parked && !run.gates.some(({ pending }) => pending))) && run;
  });
  const open = view.gates.find((each) => each.status === 'open');
  const kind = open?.subject.about ? `${open.kind} about ${open.subject.about}` : open?.kind;
  const { seq, stopReason, output, startedBy, error } = view;
  expect({ id, status: view.status, gate: kind, error }).toMatchObject({ id, status, gate });
  const steps = view.steps.map(({ id, status }) => ({ id, status }));
  const interventions = view.interventions.map(({ type, by }) => ({ type, by }));
  return { view: { status, stopReason, output, seq, startedBy, interventions, steps }, approval };
}

/** Leaves a paused schedule that has fired once, and gives the id of that run. */
async function fireSchedule({ client }, workspace) {
  const run = { workspace, plan: { steps: [bash('a', 'echo scheduled')] } };
  await client.schedules.create({ id: 'saved', cron: '@daily', paused: true, run });
  await client.schedules.trigger('saved');
  return eventually('the firing to end', async () => {
    const [firing] = (await client.schedules.get('saved')).recent;
    return firing?.status === 'completed' && firing.run;
  });
}

/** The schedule's firing, the delivery of the cancelled run's webhook, a restore and an apply. */
function otherWorkflows(service) {
  const query = "WorkflowType IN ('scheduled', 'webhooks', 'files') AND ExecutionStatus = 'Completed'";
  return eventually('the other workflows to end', async () => {
    const ids = await workflowIds(service, query);
    return ids.length === 4 && ids;
  });
}
