import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildRelease } from '../../../scripts/release-build.js';
import { BelayClient } from '../../../src/client/client.js';
import { startPostgres, withPostgres } from '../../support/postgres.js';
import { eventually, makeWorkspace } from '../../support/service.js';
import { withTemporal } from '../durability/trial.js';
import { RELEASE_0_1_0 } from './fixture.js';
import { finishesInFlight, startInFlight, startInFlightSetting } from './in-flight.js';

let oldMain;
beforeAll(async () => void (oldMain = await buildRelease(RELEASE_0_1_0)), 600_000);

/** Kills a real 0.1.0 service at work. Its commands live on, and this build takes over on the same home. */
function upgrades(startStore) {
  let service;
  let setting;
  let client;
  let store;
  beforeAll(async () => {
    store = await startStore();
    service = await makeWorkspace({ env: store.env });
    setting = await startInFlightSetting(service.dir);
    // Inside the workspace, where a sandboxed command can write its ledger.
    setting.userHome = join(service.dir, 'user');
    mkdirSync(setting.userHome);
    writeFileSync(join(service.dir, 'belay.yaml'), setting.files['belay.yaml']);
    Object.assign(service.env, setting.env, { HOME: setting.userHome });
    const connect = () =>
      new BelayClient({ url: service.info().url, token: readFileSync(join(service.home, 'token'), 'utf8') });

    const old = await service.serve({}, ['serve'], oldMain);
    await startInFlight({ ...service, client: connect() }, setting, service.dir);
    await ignoreUpgradeSignal('gate');
    old.child.kill('SIGKILL');
    await eventually('0.1.0 to end', () => old.child.signalCode);
    setting.upgraded = true;
    await service.serve();
    client = connect();
  });
  afterAll(async () => {
    setting.release();
    await service.stop().finally(() => Promise.all([setting.close(), store.remove?.()]));
  });

  /** As when a worker of 0.1.0 is still alive beside a new one, and takes the task. */
  function ignoreUpgradeSignal(id) {
    return withTemporal(service, async ({ workflow }) => {
      const handle = workflow.getHandle(id);
      await handle.signal('upgrade', {});
      await eventually('0.1.0 to ignore the signal', async () => {
        return (await handle.fetchHistory()).events.at(-1).workflowTaskCompletedEventAttributes;
      });
    });
  }

  finishesInFlight(() => ({ service, client, setting }));

  test('joined the commands that were still running, so nobody was asked about them', async () => {
    for (const id of ['command-without-probe', 'undo']) expect((await client.get(id)).gates).toEqual([]);
  });

  test('makes the calls of a run that has moved under names that a worker of 0.1.0 does not have', async () => {
    const { createActivities } = await import(join(oldMain, '../../../activities/index.js'));
    const { events } = await withTemporal(service, ({ workflow }) =>
      workflow.getHandle('replan').fetchHistory(),
    );
    const names = events.flatMap(
      (event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? [],
    );
    expect(names).toEqual(expect.arrayContaining(['model.v2', 'tool.v2']));
    // Either build may archive. That is a regular activity only if the local one has failed.
    expect(names.filter((name) => name !== 'archive' && name in createActivities({}))).toEqual([]);
  });
}

describe('after a kill of 0.1.0 with its store in files, this build', () => upgrades(() => ({})));

withPostgres('after a kill of 0.1.0 with its store in PostgreSQL, this build', () =>
  upgrades(async () => {
    const postgres = await startPostgres();
    return { env: { BELAY_STORE_URL: await postgres.database() }, remove: postgres.remove };
  }),
);
