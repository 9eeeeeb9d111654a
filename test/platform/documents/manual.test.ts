// The whole flows that the manual shows are valid, and draw no warning.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadFlow } from '../../../src/platform/documents/flow.js';
import { localPlanRules } from '../../../src/service/wiring/plan-rules.js';

const dir = mkdtempSync(join(tmpdir(), 'belay-manual-'));
afterAll(() => rmSync(dir, { recursive: true }));

test.each([
  ['flows.md', 2],
  ['control-flow.md', 2],
  ['outside-agents.md', 1],
  ['../README.md', 1],
])('the flows in %s', async (page, least) => {
  const text = readFileSync(new URL(`../../../docs/${page}`, import.meta.url), 'utf8');
  const blocks = [...text.matchAll(/^```yaml\n([^]*?)^```/gm)].map(([, block]) => block);
  const flows = blocks.filter((block) => /^steps:/m.test(block));
  expect(flows.length).toBeGreaterThanOrEqual(least);
  for (const flow of flows) {
    // One that a later flow calls begins with its file's name.
    const path = join(dir, /^# (\S+\.yaml)\n/.exec(flow)?.[1] ?? 'flow.yaml');
    writeFileSync(path, flow);
    const { errors, warnings } = await loadFlow(path, localPlanRules());
    expect({ flow, problems: [...errors, ...warnings] }).toEqual({ flow, problems: [] });
  }
});
