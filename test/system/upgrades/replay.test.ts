import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { DEFAULT_QUEUE } from '../../../src/core/api/requests.js';
import { readsAfter } from '../../../src/core/run/agent/ahead.js';
import { migrateSent } from '../../../src/core/run/v1/migrate.js';
import { storeCodec } from '../../../src/platform/store/codec.js';
import { fileStore } from '../../../src/platform/store/file-store.js';
import { BUILT_IN_TOOLS } from '../../../src/tools/built-in.js';
import { permissionsOf } from '../../../src/tools/permissions/schema.js';
import { modelCallKey } from '../../../src/worker/agent/turn.js';
import { loadCallContext } from '../../../src/worker/calls/context.js';
import { callKey } from '../../../src/worker/calls/journal-entry.js';
import { addScratchDir } from '../../../src/worker/calls/scope.js';
import { resolveCall } from '../../../src/worker/calls/tool-call.js';
import { scratchDirOf } from '../../../src/worker/files/scratch-dir.js';
import { inFlightFixtures, savedFixtures } from './fixture.js';
import { AGENTS } from './in-flight-0.2.0.js';
import { valueOf, valuesOf } from './payloads.js';

const BUNDLE = readFileSync(new URL('../../../dist/workflow-bundle.js', import.meta.url), 'utf8');
const root = mkdtempSync(join(tmpdir(), 'belay-test-'));
const fixtures = [...savedFixtures(), ...inFlightFixtures()].map((fixture) => {
  fixture.restoreHome(join(root, fixture.name));
  return { ...fixture, store: fileStore(join(root, fixture.name, 'store')) };
});

beforeAll(
  () =>
    void Runtime.install({
      logger: new DefaultLogger('ERROR', () => {}),
      telemetryOptions: { logging: { filter: 'OFF' } },
    }),
);
afterAll(() => rmSync(root, { recursive: true }));

const isEvents = (value) => Array.isArray(value) && value[0]?.seq !== undefined;
const isJournalled = (value) => value?.position !== undefined && value.action?.tool !== 'calc';

/** The batches of events that a workflow published, and the inputs of its commands, tools and model calls. */
const outputsAmong = (values) => ({ events: values.filter(isEvents), calls: values.filter(isJournalled) });

async function recorded({ store }, executions) {
  const payloads = executions.flatMap(({ events }) =>
    events.flatMap(
      (event) =>
        event.activityTaskScheduledEventAttributes?.input.payloads ??
        event.workflowPropertiesModifiedEventAttributes?.upsertedMemo.fields.events ??
        event.workflowExecutionContinuedAsNewEventAttributes?.memo.fields.events ??
        event.startChildWorkflowExecutionInitiatedEventAttributes?.memo?.fields?.events ??
        [],
    ),
  );
  return outputsAmong(await valuesOf(store, payloads));
}

/** The reads that a model call's activity went on to make. They are in no activity's input. */
async function readsAhead({ store }, executions) {
  const reads = [];
  for (const { events } of executions) {
    for (const { scheduledEventId, result } of events.flatMap(
      (each) => each.activityTaskCompletedEventAttributes ?? [],
    )) {
      const { input } = events[scheduledEventId - 1].activityTaskScheduledEventAttributes;
      const [call, outcome] = await valuesOf(store, [input.payloads[0], ...(result?.payloads ?? [])]);
      const { outlook, run, version } = call;
      if (outlook) reads.push(...readsAfter(outlook, outcome).map((read) => ({ ...read, run, version })));
    }
  }
  return reads;
}

/** Temporal compares only the kinds and the order of commands. A codec also sees what they hold. */
async function replay({ store, histories }, code, ids = Object.keys(histories)) {
  const values = new Map(ids.map((id) => [id, []]));
  let current;
  const codec = {
    decode: storeCodec(store).decode,
    async encode(payloads) {
      values.get(current).push(...payloads.map(valueOf));
      return payloads;
    },
  };
  const all = ids.flatMap((workflowId) => histories[workflowId].map((history) => ({ workflowId, history })));
  // One is replayed at a time. A payload's own context would give what a child starts with to the child.
  function* inTurn() {
    for (const each of all) {
      current = each.workflowId;
      yield each;
    }
  }
  // A key's workflow moves to its holder's queue, so it must find itself on that.
  const options = {
    taskQueue: DEFAULT_QUEUE,
    workflowBundle: { code },
    dataConverter: { payloadCodecs: [codec] },
  };
  const errors = [];
  for await (const { error } of Worker.runReplayHistories(options, inTurn())) errors.push(error?.message);
  expect(errors).toHaveLength(all.length);
  return { errors: errors.filter(Boolean), of: (id) => outputsAmong(values.get(id)) };
}

/** The key of a recorded call, as this build works it out. */
async function keyOf({ store }, recordedCall) {
  const call = migrateSent(recordedCall.kind, recordedCall);
  if (call.kind === 'model') return modelCallKey(call);
  const tools = { get: async (name) => BUILT_IN_TOOLS.find((tool) => tool.name === name) };
  const sandbox = { available: true, protection: () => undefined, hiding: () => () => false };
  const agents = { small: { hosts: [], ...AGENTS.agents.small } };
  const deps = {
    store,
    tools,
    sandbox,
    agents,
    surroundings: { env: {} },
    workDir: root,
    permissions: permissionsOf(),
  };
  if (call.run.scratchDir) addScratchDir(call, await scratchDirOf(deps, call.run));
  const context = await loadCallContext(deps, call);
  return callKey(call, (await resolveCall(context)).request);
}

describe.each(fixtures)('the histories of $name', (fixture) => {
  const { histories, store } = fixture;

  test('are of runs, schedules, webhooks, and since 0.2.0 of keys or files', () => {
    const starts = Object.values(histories).map(
      ([{ events }]) => events[0].workflowExecutionStartedEventAttributes,
    );
    expect(new Set(starts.map(({ workflowType }) => workflowType.name))).toEqual(
      new Set([
        'run',
        'scheduled',
        'webhooks',
        ...(fixture.site ? [fixture.runs ? 'files' : 'concurrency'] : []),
      ]),
    );
  });

  test('replay with the same events and the same calls', async () => {
    const replayed = await replay(fixture, BUNDLE);
    expect(replayed.errors).toEqual([]);
    for (const [id, executions] of Object.entries(histories)) {
      expect({ id, ...replayed.of(id) }).toEqual({ id, ...(await recorded(fixture, executions)) });
    }
  });

  test('hold calls whose keys name every entry of the journal', async () => {
    let entries = 0;
    for (const [id, executions] of Object.entries(histories)) {
      const { calls } = await recorded(fixture, executions);
      const made = [
        ...calls.filter(({ kind }) => kind !== 'files'),
        ...(await readsAhead(fixture, executions)),
      ];
      const keys = await Promise.all(made.map((call) => keyOf(fixture, call)));
      const claims = (await store.run(id).list('journal')).filter((name) => name.endsWith('.claim'));
      expect({ id, unnamed: claims.filter((name) => !keys.includes(name.split('.')[0])) }).toEqual({
        id,
        unnamed: [],
      });
      entries += claims.length;
    }
    expect(entries).toBeGreaterThan(20);
  });
});

describe('replay catches a build that', () => {
  const [fixture] = fixtures;
  const replayWith = (old, changed) => replay(fixture, BUNDLE.replaceAll(old, changed), ['completed']);

  test('schedules other activities', async () => {
    const { errors } = await replayWith('input.kind, [input]', "'renamed', [input]");
    expect(errors).toEqual([expect.stringMatching(/nondeterminism/i)]);
  });

  test.each([
    ['events', 'step.started', 'step.begun'],
    ['calls', '${step.try}/${role}', '${role}/${step.try}'],
  ])('gives other %s in the same commands', async (part, old, changed) => {
    const replayed = await replayWith(old, changed);
    expect(replayed.errors).toEqual([]);
    expect(replayed.of('completed')[part]).not.toEqual(
      (await recorded(fixture, fixture.histories.completed))[part],
    );
  });
});
