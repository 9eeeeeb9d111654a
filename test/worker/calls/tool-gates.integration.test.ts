import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startService } from '../../support/service.js';
import { bash, begin } from '../../system/flows/flow-runs.js';

const config = (...deny) => JSON.stringify({ permissions: { ask: ['bash(touch *)'], deny } });
const plan = { steps: [bash('a', 'touch asked')] };
let service;

beforeAll(async () => {
  service = await startService({ files: { 'belay.yaml': config('bash(rm *)') } });
});
afterAll(() => service?.stop());

test('a waiting call is shown, and runs only as a valid, permitted edit', async () => {
  const { id, parked, ended, has } = await begin(service, { plan });
  const [gate] = (await parked()).gates;
  expect((await service.cli(['status', id])).stdout).toMatch(
    /│ touch asked\n {2}│ The rule bash\(touch \*\) asks/,
  );
  const approve = (edit) => service.client.decide(id, gate.id, { decision: 'approve', edit });
  await expect(approve({ command: 'rm x' })).rejects.toMatchObject({
    status: 422,
    errors: [{ code: 'denied' }],
  });
  await expect(approve({ command: 5 })).rejects.toMatchObject({ status: 422 });
  const editor = { VISUAL: 'sed -i.old s/asked/edited/' };
  expect(await service.cli(['approve', id, '--edit'], { env: editor })).toMatchObject({ code: 0 });
  expect([(await ended()).status, has('asked'), has('edited')]).toEqual(['completed', false, true]);
});

test('a flow that uses a tool outside the request is refused', async () => {
  await expect(service.client.start({ plan, tools: ['calc'] })).rejects.toMatchObject({
    status: 422,
    errors: [{ code: 'denied', path: 'steps[0]' }],
  });
});

test('under a parked run a new config tightens, and does not loosen', async () => {
  const steps = [
    { id: 'wait', type: 'approval' },
    bash('remove', 'rm -f x', { deps: ['wait'], required: false }),
    bash('a', 'touch asked', { required: false }),
  ];
  const { id, parked, ended, has } = await begin(service, { plan: { steps } });
  const { gates } = await parked();
  writeFileSync(join(service.dir, 'belay.yaml'), config('bash(touch *)'));
  await service.restart();
  for (const gate of gates) await service.client.decide(id, gate.id, { decision: 'approve' });
  expect((await ended()).steps.map((step) => step.error?.type)).toEqual([undefined, 'denied', 'denied']);
  expect(has('asked')).toBe(false);
});
