import { startModel } from '../support/scripted-model.js';

/** A search always runs on a thread. */
const OWN_AGENT = [
  { calls: [{ name: 'search', args: { pattern: 'helo' } }] },
  { calls: [{ name: 'bash', args: { command: 'echo hello > greeting.txt' } }] },
  'Mended.',
];
const OUTSIDE_AGENT = [{ calls: [{ name: 'write', args: { path: 'a.txt', content: 'a\n' } }] }, 'Written.'];

/** The project's scripted model, and the config that names it, an outside agent and the project's tools. */
export async function startProjectModel() {
  const model = await startModel((_request, { tools, turn, last }) => {
    if (!tools.includes('search')) return OUTSIDE_AGENT[turn];
    if (turn === 1 && !last.includes('greeting.txt')) throw new Error(`The search gave: ${last}`);
    return OWN_AGENT[turn];
  });
  const env = { BASE_URL: '${BELAY_GATEWAY_URL}', KEY: '${BELAY_GATEWAY_KEY}' };
  const agents = { small: { command: 'node', args: ['agent.mjs'], env } };
  return { ...model, yaml: JSON.stringify({ ...model.config, agents, tools: ['./tools.js'] }) };
}
