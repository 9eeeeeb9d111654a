import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { BelayClient } from '../../../src/client/client.js';
import { STATE_VERSION } from '../../../src/core/run/call.js';
import { makeWorkspace } from '../../support/service.js';
import { inFlightFixtures } from './fixture.js';
import { finishesInFlight, IN_FLIGHT, startInFlightSetting } from './in-flight.js';

// A saved home is like one after a restart of the machine: no command of it is still running.
describe.each(inFlightFixtures())('on the home of $name, this build', (fixture) => {
  let service;
  let setting;
  let client;
  let freeSite;
  beforeAll(async () => {
    setting = await startInFlightSetting(fixture.workspace, fixture.site);
    service = await makeWorkspace({ files: setting.files, env: { ...setting.env, BELAY_SANDBOX: 'off' } });
    setting.userHome = service.env.HOME;
    for (const [id, effects] of Object.entries(fixture.effects))
      if (effects.length > 0) setting.writeLedger(id, effects);
    setting.upgraded = true;
    fixture.restoreHome(service.home);
    freeSite = await fixture.restoreSite(service.home);
    await service.serve();
    const token = readFileSync(join(service.home, 'token'), 'utf8');
    client = new BelayClient({ url: service.info().url, token });
  });
  afterAll(() => service.stop().finally(() => Promise.all([setting.close(), freeSite?.()])));

  const scenarios = Object.fromEntries(Object.entries(IN_FLIGHT).filter(([id]) => id in fixture.effects));
  const isOlder = fixture.stateVersion < STATE_VERSION;
  finishesInFlight(() => ({ service, client, setting }), { scenarios, isOlder });

  test('has a scenario for each of its runs', () => {
    expect(Object.keys(fixture.effects).filter((id) => !(id in scenarios))).toEqual([
      expect.stringMatching(/^firing/),
    ]);
  });
});
