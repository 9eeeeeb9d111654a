// The mechanism, and then each kind of work that moves to a thread. They share a file so that they share a thread.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { jest } from '@jest/globals';
import { z } from 'zod';
import { isWanted } from '../../src/api/triggers/request.js';
import { LIMITS } from '../../src/core/limits.js';
import { BadCondition } from '../../src/core/plan/condition.js';
import { BadReference, referencesIn, renderText } from '../../src/core/plan/references.js';
import { validatePlan } from '../../src/core/plan/validate.js';
import { CallFailure } from '../../src/core/run/call.js';
import { fileStore } from '../../src/platform/store/file-store.js';
import { putOutput, readOutput } from '../../src/platform/store/outputs.js';
import { digest, StoreOutage } from '../../src/platform/store/store.js';
import { planRules } from '../../src/service/wiring/plan-rules.js';
import { checkPlan } from '../../src/tools/check-plan.js';
import { compareTexts } from '../../src/tools/files/compare.js';
import { findResult } from '../../src/worker/agent/roles/output-schema.js';
import { compose } from '../../src/worker/calls/compose.js';
import { fillCommand } from '../../src/worker/calls/fill-command.js';
import { prepare } from '../../src/worker/calls/prepare.js';
import { loadReferences } from '../../src/worker/calls/scope.js';
import { askAnywhere, hangAnywhere } from './thread-jobs.js';

const dir = mkdtempSync(join(tmpdir(), 'belay-test-'));
const bucket = fileStore(dir).run('r');
afterAll(() => rmSync(dir, { recursive: true }));

const range = (length) => Array.from({ length }, (_, n) => n);
const scopeOf = async (value) => ({
  inputs: { output: {} },
  steps: [{ id: 'big', status: 'completed', error: null, output: await putOutput(bucket, value) }],
});
const ROWS = JSON.stringify(range(50_000).map((id) => ({ id, name: `größe ${id}` })));

test('small work stays here, and heavy work moves and borrows what is lent', async () => {
  const lent = { ask: async (n) => n + 1 };
  expect(await askAnywhere(undefined, false, lent)).toEqual({ isMainThread: true, answer: 2 });
  expect(await askAnywhere(undefined, true, lent)).toEqual({ isMainThread: false, answer: 2 });
});

test.each([new StoreOutage('away'), new CallFailure('denied', 'no')])('%p keeps its class', async (error) => {
  const thrown = await askAnywhere(undefined, true, { ask: () => Promise.reject(error) }).catch((e) => e);
  expect(thrown).toBeInstanceOf(error.constructor);
  expect([thrown.message, thrown.type]).toEqual([error.message, error.type]);
});

test('a quadratic condition fails at the limit, and other conditions go on meanwhile', async () => {
  const scope = await scopeOf(range(5000));
  const when = 'steps.big.output.all(a, steps.big.output.exists_one(b, a == b))';
  const ended = [];
  const heavy = prepare(bucket, { scope, when }).catch((error) => (ended.push('heavy'), error));
  ended.push((await prepare(bucket, { scope, when: 'size(steps.big.output) == 0' })).kind);
  expect(await heavy).toBeInstanceOf(BadCondition);
  expect((await heavy).message).toMatch(/more than the limit of 100 million operations/);
  expect(ended).toEqual(['skipped', 'heavy']);
});

test("a trigger's condition gives its answer from a thread", async () => {
  const trigger = { when: 'body.all(a, body.exists_one(b, a == b))' };
  expect(await isWanted(trigger, { body: range(300), event: null })).toBe(true);
  expect(await isWanted(trigger, { body: [...range(300), 299], event: null })).toBe(false);
});

test('a large value is made and stored from a thread', async () => {
  const shape = { as: 'expression', source: 'steps.big.output.map(row, row.id)', scope: await scopeOf(ROWS) };
  expect(await readOutput(bucket, (await compose(bucket, { shape })).output)).toEqual(range(50_000));
});

test('a tool gets only the named parts of a large output', async () => {
  const scope = await scopeOf(ROWS);
  const values = await loadReferences(bucket, scope, referencesIn('{{big[7].name}}'));
  expect([renderText('{{big[7].name}}', values), values('big')]).toEqual(['größe 7', undefined]);
  await expect(loadReferences(bucket, scope, referencesIn('{{big[7].no}}'))).rejects.toThrow(BadReference);
});

test("a command's large input comes as bytes, under the digest that its text has", async () => {
  const context = { bucket, call: { scope: await scopeOf(ROWS) }, grant: {}, policy: {} };
  const filled = await fillCommand(context, {
    type: 'bash',
    command: 'grep {{big[7].id}}',
    stdin: '{{big}}',
  });
  expect(Buffer.from(filled.stdin).toString()).toBe(ROWS);
  expect(filled).toMatchObject({ line: 'grep 7', digests: { stdin: digest(ROWS) }, tainted: false });
});

test("a large plan gets the same verdict, also on the arguments of a user's tool", async () => {
  const mine = { name: 'mine', input: z.strictObject({ text: z.string() }) };
  const rules = planRules({ tools: [mine], problems: [] }, ['server']);
  const steps = [
    { id: 'a', type: 'bash', command: `echo ${'x'.repeat(200_000)} "` },
    { id: 'b', type: 'tool', tool: 'mine', args: { text: 7, txet: 1 } },
    { id: 'c', type: 'tool', tool: 'nine' },
  ];
  const { errors } = validatePlan({ steps }, rules);
  expect(errors).toHaveLength(3);
  expect((await checkPlan({ plan: { steps } }, rules)).errors).toEqual(errors);
  writeFileSync(join(dir, 'flow.json'), JSON.stringify({ steps }));
  expect((await checkPlan({ path: join(dir, 'flow.json') }, rules)).errors).toMatchObject(errors);
});

test('a large diff and a pattern in a schema give their results', async () => {
  const [before, after] = ['a', 'b'].map((word) => range(200).join(`${word}\n`));
  const { hunks } = await compareTexts(undefined, before, after, { context: 0, maxEditLength: 1000 });
  expect(hunks).toMatchObject([{ oldLines: 199, newLines: 199 }]);
  const schema = { type: 'array', items: { type: 'string', pattern: '^(a+)+$' } };
  expect(await findResult('Not ["b"] but ["aa"]', schema)).toEqual({ value: ['aa'] });
});

test('work past the number of threads waits, other kinds do not, and an abort ends all of it', async () => {
  const stop = new AbortController();
  let started = 0;
  const hung = [];
  await new Promise((resolve) => {
    const lent = { begin: () => ++started === LIMITS.threads && resolve() };
    hung.push(...range(LIMITS.threads + 1).map(() => hangAnywhere(stop.signal, lent).catch((e) => e.type)));
  });
  expect((await askAnywhere(undefined, true, { ask: () => started })).answer).toBe(LIMITS.threads);
  stop.abort();
  expect(await Promise.all(hung)).toEqual(hung.map(() => 'cancelled'));
});

test('work that nobody can cancel fails at the time limit', async () => {
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate'] });
  try {
    const begin = () => jest.advanceTimersByTime(LIMITS.threadSeconds * 1000);
    await expect(hangAnywhere(undefined, { begin })).rejects.toMatchObject({
      type: 'limit_exceeded',
      message: 'Waiting needs more than the limit of 120 s.',
    });
  } finally {
    jest.useRealTimers();
  }
});
