import { BelayClient } from '../../src/client/client.js';
import { launchBrowser } from '../support/browser.js';
import { eventually } from '../support/eventually.js';
import { bash } from '../support/runs.js';
import { startModel } from '../support/scripted-model.js';
import { startService } from '../support/service.js';

export const VIEWER = 'a-token-that-may-only-look';
export const ANA = 'a-token-that-may-only-decide';

const RELEASE = {
  name: 'release',
  description: 'Builds, tests and publishes a version.',
  inputs: {
    version: { type: 'string', description: 'The version to publish' },
    targets: { type: 'array', default: ['linux', 'macos', 'windows'] },
    notify: { type: 'boolean', default: false },
  },
  steps: [
    bash('build', 'echo built {{item}}', { forEach: '{{inputs.targets}}' }),
    { id: 'sign-off', type: 'approval', message: 'Publish {{inputs.version}}?', deps: ['build'] },
    bash('publish', 'echo published {{inputs.version}} {{inputs.notify}}', { deps: ['sign-off'] }),
  ],
};

const PLAN = [
  bash('checkout', 'echo main'),
  bash('lint', 'echo clean', { deps: ['checkout'] }),
  bash('test', 'echo ok {{item}}', { deps: ['checkout'], forEach: ['unit', 'api', 'browser'] }),
  {
    id: 'notes',
    type: 'agent',
    model: 'efficient',
    prompt: 'Write the release notes.',
    deps: ['checkout'],
    accept: ['true'],
  },
  { id: 'sign-off', type: 'approval', message: 'Publish 2.4.0?', deps: ['lint', 'test', 'notes'] },
  bash('publish', 'echo published', { deps: ['sign-off'] }),
];

function script(request, { tools }) {
  if (!tools.includes('submit_plan'))
    return '2.4.0\n\n- Uploads resume after a lost connection.\n- Search finds archived projects.';
  if (JSON.stringify(request).includes('Leave the release out'))
    return { calls: [{ name: 'submit_plan', args: { steps: [{ id: 'odd', type: 'teleport' }] } }] };
  if (JSON.stringify(request).includes('Only a canary'))
    return { calls: [{ name: 'submit_plan', args: { steps: [bash('publish', 'echo canary')] } }] };
  if (JSON.stringify(request).includes('Greet a team')) {
    if (!JSON.stringify(request).includes('The night shift')) return '{"question": "Which team?"}';
    return { calls: [{ name: 'submit_plan', args: { steps: [bash('greet', 'echo hello')] } }] };
  }
  if (JSON.stringify(request).includes('Allow more retries')) {
    const retries = JSON.stringify(request).includes('Make it seven') ? 7 : 5;
    const args = { path: 'limits.ini', content: `retries = ${retries}\ntimeout = 30\n` };
    const steps = [{ id: `set-${retries}`, type: 'tool', tool: 'write_file', args }];
    return { calls: [{ name: 'submit_plan', args: { steps } }] };
  }
  const canary = {
    steps: [bash('publish', 'echo canary', { deps: ['sign-off'] })],
    accept: ['echo healthy'],
  };
  const plan = JSON.stringify(request).includes('Publish a canary') ? canary : { steps: PLAN };
  return { calls: [{ name: 'submit_plan', args: { rationale: 'Check first, then publish.', ...plan } }] };
}

/** A service with a model and a flow, and a browser. Script errors and policy violations are its faults. */
export async function openScene({ temporal = 'shared' } = {}) {
  const model = await startModel(script);
  const config = {
    ...model.config,
    providers: { ...model.config.providers, unpriced: model.config.providers.mock },
    catalog: { ...model.config.catalog, 'unpriced/small': { toolCalling: true } },
    flows: 'flows',
    permissions: { ask: ['bash(touch *)', 'write_file'], allow: ['bash(echo *)', 'bash(true)'] },
    tokens: { watcher: { tokenEnv: 'VIEWER', role: 'viewer' }, ana: { tokenEnv: 'ANA', role: 'approver' } },
  };
  const files = {
    'belay.yaml': JSON.stringify(config),
    'flows/release.json': JSON.stringify(RELEASE),
    'flows/upper.json': JSON.stringify({ steps: [bash('say', 'echo {{ inputs.word | upper }}')] }),
    'flows/numbers.json': JSON.stringify({
      inputs: { id: { type: 'number' }, prices: { type: 'array' } },
      steps: [bash('say', 'true')],
      output: '{{inputs}}',
    }),
    'limits.ini': 'retries = 3\ntimeout = 30\n',
  };
  const service = await startService({ temporal, files, env: { VIEWER, ANA } });
  const browser = await launchBrowser().catch(async (error) => {
    await service.stop();
    throw error;
  });
  const faults: string[] = [];

  /** A tab in a browser profile of its own. `page.context().newPage()` opens another beside it. */
  async function blank(options = {}) {
    const context = await browser.newContext({ viewport: { width: 1200, height: 800 }, ...options });
    context.setDefaultTimeout(60_000);
    context.on('weberror', (error) => faults.push(error.error().message));
    context.on('console', (message) => {
      if (/Content Security Policy|Trusted/i.test(message.text())) faults.push(message.text());
    });
    return context.newPage();
  }

  const { client } = service;
  return {
    service,
    blank,
    start: (id, ...steps) => client.start({ id, plan: { steps } }),
    ended: (id) =>
      eventually(`${id} to end`, () => client.get(id).then((run) => run.endedAt !== null && run)),
    async visit(hash: string, options = {}, token = service.token) {
      const page = await blank(options);
      await page.goto((await new BelayClient({ url: service.url, token }).signInLink()).url);
      await page.getByRole('heading', { name: 'Inbox' }).waitFor();
      if (hash !== '#/inbox') await page.goto(`${service.url}/${hash}`);
      return page;
    },
    /** Closes every tab, and gives the faults so far. */
    async tidy() {
      await Promise.all(browser.contexts().map((context) => context.close()));
      return faults.splice(0);
    },
    async close() {
      await browser.close();
      await Promise.all([service.stop(), model.close()]);
    },
  };
}
