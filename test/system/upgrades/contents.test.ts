// What the newest pair of fixtures holds. If this build has a kind that they lack, add a scenario and record.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { createActivities } from '../../../activities/index.js';
import { isQuick } from '../../../src/core/run/batch.js';
import { STATE_VERSION } from '../../../src/core/run/call.js';
import { stepOutlineSchema } from '../../../src/core/view/outline.js';
import { openedGateSchema } from '../../../src/core/view/schema.js';
import { DailyCaps } from '../../../src/models/gateway/daily-cap.js';
import { workersOf } from '../../../src/platform/journal/workers.js';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { inFlightFixtures, savedFixtures } from './fixture.js';
import { IN_FLIGHT } from './in-flight.js';
import { valuesOf } from './payloads.js';
import { SCENARIOS } from './scenarios.js';

const root = mkdtempSync(join(tmpdir(), 'belay-test-'));
afterAll(() => rmSync(root, { recursive: true }));

function opened(fixture) {
  fixture.restoreHome(join(root, fixture.name));
  const dir = join(root, fixture.name, 'store');
  return { ...fixture, store: fileStore(dir), keys: readdirSync(dir, { recursive: true }) };
}
const [saved, inFlight] = [savedFixtures(), inFlightFixtures()].map((all) =>
  all.filter(({ site }) => site).map(opened),
);
const newest = [saved.at(-1), inFlight.at(-1)];

const source = (path) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');
const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const eventsIn = ({ histories }) =>
  Object.values(histories).flatMap((all) => all.flatMap(({ events }) => events));

/** The events that a run has published. The first ones come with its start. */
async function runEvents({ store, histories }, id) {
  const memos = eventsIn({ histories: [histories[id]] }).map(
    (event) =>
      event.workflowExecutionStartedEventAttributes?.memo ??
      event.workflowPropertiesModifiedEventAttributes?.upsertedMemo,
  );
  return (
    await valuesOf(
      store,
      memos.flatMap((memo) => memo?.fields?.events ?? []),
    )
  ).flat();
}

function expectAll(kinds, held) {
  expect(kinds.length).toBeGreaterThan(1);
  expect(kinds.filter((kind) => !held.includes(kind))).toEqual([]);
}

describe('the newest fixtures hold every', () => {
  test('scenario', () => {
    expectAll(Object.keys(SCENARIOS), Object.keys(newest[0].histories));
    expectAll(Object.keys(IN_FLIGHT), Object.keys(newest[1].histories));
  });

  test('kind of gate and of doubt, still open', async () => {
    const parked = Object.keys(newest[0].runs).filter((id) => newest[0].runs[id].approval);
    const stories = await Promise.all(parked.map((id) => runEvents(newest[0], id)));
    const gates = stories.map((events) => events.findLast(({ type }) => type === 'gate.opened'));
    expectAll(
      openedGateSchema.shape.kind.options,
      gates.map(({ kind }) => kind),
    );
    expectAll(
      matches(source('src/core/run/gate-state.ts'), /about: '(\w+)'/g),
      gates.map(({ subject }) => subject.about),
    );
  });

  test('type of step', async () => {
    const stories = newest.flatMap((each) => Object.keys(each.histories).map((id) => runEvents(each, id)));
    const types = (await Promise.all(stories))
      .flat()
      .flatMap(({ steps = [] }) => steps.map(({ type }) => type));
    expectAll(stepOutlineSchema.shape.type.options, types);
  });

  test('kind of call that has an activity of its own, and the batch of the others', () => {
    const suffix = `.v${newest[0].stateVersion}`;
    const names = newest
      .flatMap(eventsIn)
      .map((event) => event.activityTaskScheduledEventAttributes?.activityType.name);
    const kinds = Object.keys(createActivities({}))
      .filter((name) => name.endsWith(`.v${STATE_VERSION}`))
      .map((name) => name.split('.')[0])
      .filter((kind) => !isQuick({ input: { kind, action: { type: 'bash' }, opening: {} } }));
    expectAll(
      kinds.map((kind) => kind + suffix),
      names,
    );
  });

  test('workflow', () => {
    const types = newest
      .flatMap(eventsIn)
      .map((event) => event.workflowExecutionStartedEventAttributes?.workflowType.name);
    expectAll(matches(source('workflows/index.ts'), /^export (?:\{|function) (\w+)/gm), types);
  });

  test('area of the store, and record of a run', () => {
    const held = newest.flatMap(({ keys }) => keys.map((key) => key.replace(/^runs\/\w+\//, 'runs/')));
    const folder = 'src/worker/files';
    const ofFiles = readdirSync(new URL(`../../../${folder}`, import.meta.url)).flatMap((name) =>
      matches(source(`${folder}/${name}`), /= recordAt\(\s*'([\w-]+)'/g),
    );
    expectAll(
      ofFiles.map((key) => `runs/files/${key}`),
      held,
    );
    const ofRuns = [
      'archive',
      'blobs',
      'briefings',
      'claims',
      'journal',
      'payloads',
      'printouts',
      'request',
      'seen',
      'transcripts',
    ];
    expectAll(
      ofRuns.map((key) => `runs/${key}`),
      held,
    );
    expectAll(['gateway-days', 'gateway-latches', 'gateway-spend', 'triggers', 'workers'], held);
  });
});

// A service would drop these two before a test could look.
test.each(saved)("on the day of $name, a token's balance is read", async ({ store, gatewayToken }) => {
  const [bucket] = await store.buckets('gateway-days');
  const last = (await bucket.list('balances')).at(-1);
  const { dayMs, microUsd } = JSON.parse(await bucket.read(`balances/${last}`));
  const now = jest.spyOn(Date, 'now').mockReturnValue(dayMs);
  const caps = new DailyCaps(store, { expenses: async () => [] });
  const { usedUsd } = await caps
    .allowance({ name: gatewayToken, usdPerDay: 1 })
    .finally(() => now.mockRestore());
  expect(microUsd).toBeGreaterThan(0);
  expect(usedUsd).toBe(microUsd / 1e6);
});

test.each(inFlight)('the lease in $name shows that its worker is lost', async ({ store }) => {
  expect(await workersOf(store, 'belay')).toMatchObject([{ seemsLost: true }]);
});
