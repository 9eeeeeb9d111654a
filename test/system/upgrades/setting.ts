import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { BelayClient } from '../../../src/client/client.js';
import { startModel } from '../../support/scripted-model.js';
import { placesOf } from './site.js';

const calling = (name, args) => ({ calls: [{ name, args }] });
const submit = (command) =>
  calling('submit_plan', { steps: [{ id: 'a', type: 'bash', command }], output: '{{a}}' });
const EDITING = [
  calling('read_file', { path: 'notes' }),
  calling('write_file', { path: 'notes', content: 'edited\n' }),
  'Edited.',
];

/** Goes by the conversation alone, so that it answers a later build as it did the one that recorded. */
function script({ messages }, { model, tools, turn, last }) {
  const said = JSON.stringify(messages.slice(1));
  if (said.includes('Ask first') && turn === 0) return calling('ask_user', { question: 'Which?' });
  if (said.includes('Go online') && model === 'small')
    return turn === 0 ? calling('bash', { command: 'touch online', network: true }) : 'Went online.';
  if (/Edit\.|or edit\./.test(said)) return EDITING[turn];
  if (!tools.includes('submit_plan')) {
    if (turn > 0 || tools.length === 0) return `The command said ${last}`;
    return calling('bash', { command: said.includes('guarded') ? 'echo guarded' : 'echo free' });
  }
  if (said.includes('show the notes')) return submit('cat notes');
  return submit(said.includes('Fail first') && !said.includes('exit 3') ? 'exit 3' : 'echo planned');
}

const DEPLOY = {
  inputs: { sha: { type: 'string' } },
  steps: [
    { id: 'ask', type: 'approval', message: 'Deploy {{inputs.sha}}?', timeout: '3650d' },
    { id: 'a', type: 'bash', deps: ['ask'], command: 'echo deployed {{inputs.sha}}' },
  ],
};

/** The model, the webhook's receiver and the config with which a fixture is recorded, and opened again. */
export async function startSetting(workspace, site?) {
  const model = await startModel(script);
  const receiver = createServer((request, response) => request.resume().on('end', () => response.end()));
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const { workspaces, env } = placesOf({ site, workspace });
  const secrets = { ana: randomUUID(), bo: randomUUID(), push: randomUUID() };
  const push = { verify: 'gitlab', secretEnv: 'PUSH_KEY', when: 'event == "Push Hook"' };
  const config = {
    ...model.config,
    webhooks: [{ urlEnv: 'HOOK_URL', format: 'slack', events: ['run.cancelled'] }],
    workspaces,
    permissions: { ask: ['bash(echo guarded*)'] },
    tokens: {
      ana: { tokenEnv: 'ANA_KEY', role: ['runner', 'approver'], usdPerDay: 100 },
      bo: { tokenEnv: 'BO_KEY', role: 'approver' },
    },
    triggers: { push: { ...push, flow: 'deploy', inputs: { sha: '{{body.after}}' }, workspace } },
  };
  return {
    secrets,
    files: { 'belay.yaml': JSON.stringify(config), 'flows/deploy.yaml': JSON.stringify(DEPLOY) },
    env: {
      ...env,
      HOOK_URL: `http://127.0.0.1:${receiver.address().port}/`,
      BELAY_GATEWAY_IDLE: '3650d',
      ANA_KEY: secrets.ana,
      BO_KEY: secrets.bo,
      PUSH_KEY: secrets.push,
    },
    clientOf: (url, person) => new BelayClient({ url, token: secrets[person] }),
    /** Sends the trigger its one delivery. */
    async deliver(url, event) {
      const headers = { 'x-gitlab-token': secrets.push, 'x-gitlab-event': event };
      const body = '{"after": "9f2c41d"}';
      const response = await fetch(`${url}/v1/triggers/push`, { method: 'POST', headers, body });
      return { status: response.status, ...JSON.parse((await response.text()) || '{}') };
    },
    async close() {
      receiver.close().closeAllConnections();
      await model.close();
    },
  };
}

/** Sends the saved conversation of the gateway one more request, and gives the phase that answered it. */
export async function gatewayPhase({ url, token }, { edited }) {
  const edit = { id: 'call1', type: 'function', function: { name: 'write_file', arguments: '{}' } };
  const earlier = [
    { role: 'assistant', content: null, tool_calls: [edit] },
    { role: 'tool', tool_call_id: 'call1', content: 'written' },
  ];
  const response = await fetch(`${url}/gateway/v1/chat/completions`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${token}`,
      'content-type': 'application/json',
      'x-session-id': 'saved',
    },
    body: JSON.stringify({
      model: 'belay/handoff',
      messages: [{ role: 'user', content: 'Go on.' }, ...(edited ? earlier : [])],
    }),
  });
  expect([response.status, await response.text()]).toEqual([200, expect.any(String)]);
  return response.headers.get('x-belay-phase');
}
