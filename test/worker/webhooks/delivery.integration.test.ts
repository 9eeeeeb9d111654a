import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import { approval, bash, settled, workflow } from '../../support/runs.js';
import { eventually, startService, type TestService } from '../../support/service.js';

const SECRET = `whsec_${Buffer.from('twenty-four bytes or more').toString('base64')}`;
let belay: TestService;
const posts = [];
/** By run: how the signed endpoint answers its nth request. Undefined leaves it unanswered. */
const answers = {};
const heard = (run, path = '/signed-t0ken') => posts.filter((post) => post.run === run && post.path === path);
const hear = (run, count, path?) =>
  eventually(`${count} posts of ${run}`, () => heard(run, path).length >= count && heard(run, path));
const verified = ({ body, headers }) => new Webhook(SECRET).verify(body, headers);

const receiver = createServer(async (request, response) => {
  const body = await text(request);
  const json = JSON.parse(body);
  const run = json.data?.run.id ?? json.text.split(' ')[1];
  const status = run === 'ends' ? (await belay.client.get(run)).status : undefined;
  const answer = request.url === '/signed-t0ken' && answers[run] ? answers[run](heard(run).length) : 204;
  posts.push({ run, path: request.url, headers: request.headers, body, json, status });
  if (answer) response.writeHead(answer, { location: '/elsewhere' }).end();
});

async function children(run, more = '') {
  const query = `WorkflowId STARTS_WITH "${run}/" ${more}`;
  return JSON.parse(
    (await belay.temporal(['workflow', 'list', '--query', query, '-o', 'json'])).stdout || '[]',
  );
}

beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const base = `http://127.0.0.1:${receiver.address().port}`;
  const webhooks = [
    { url: `${base}/signed-t0ken`, secretEnv: 'SIGNING_DIR' },
    { urlEnv: 'CHAT_PATH', format: 'slack', events: ['gate.opened'] },
  ];
  belay = await startService({
    files: { 'belay.yaml': JSON.stringify({ webhooks }) },
    // Commands would inherit variables with such names.
    env: { SIGNING_DIR: SECRET, CHAT_PATH: `${base}/chat-t0ken`, BELAY_TEST_ROLL_AFTER_CALLS: '2' },
  });
});

afterAll(async () => {
  await belay?.stop();
  receiver.closeAllConnections();
  receiver.close();
});

describe('with a service that stays up', () => {
  test.concurrent('a gate and the end are each told once, signed, across continue-as-new', async () => {
    const steps = [
      bash('a', 'true'),
      approval('ship', { deps: ['a'] }),
      bash('b', 'true', { deps: ['ship'] }),
    ];
    await settled(belay.client, 'ends', steps);
    await hear('ends', 1);
    await belay.client.decide('ends', 'ship', { decision: 'approve' });
    const [gate, end] = await hear('ends', 2);
    expect(verified(gate)).toMatchObject({
      type: 'gate.opened',
      data: {
        gate: { id: 'ship', kind: 'approval', message: 'Go?' },
        links: { run: `${belay.url}/#/runs/ends`, inbox: `${belay.url}/#/inbox` },
      },
    });
    expect(verified(end)).toMatchObject({ type: 'run.completed', data: { stopReason: 'completed' } });
    expect(end.status).toBe('completed');
    expect(end.headers['webhook-id']).not.toBe(gate.headers['webhook-id']);
    await eventually(
      'both children to end',
      async () => (await children('ends', 'AND ExecutionStatus = "Completed"')).length === 2,
    );
    expect([heard('ends').length, heard('ends', '/chat-t0ken').length]).toEqual([2, 1]);
  });

  test.concurrent(
    'a redirect is not followed but retried under the same id, until the answer is 410',
    async () => {
      answers.refused = (nth) => [307, 410][nth];
      expect((await settled(belay.client, 'refused', [bash('a', 'exit 3')])).status).toBe('failed');
      const [first, second] = await hear('refused', 2);
      expect(verified(second)).toMatchObject({ type: 'run.failed', data: { stopReason: 'step_failed' } });
      expect([second.headers['webhook-id'], second.body]).toEqual([first.headers['webhook-id'], first.body]);
      const child = await eventually(
        'it to give up',
        async () => (await children('refused', 'AND ExecutionStatus = "Failed"'))[0],
      );
      expect(heard('refused', '/elsewhere')).toEqual([]);

      const show = (id) => workflow(belay, 'show', id, '--detailed');
      const traces = [await show(child.execution.workflowId), await show('refused'), belay.output()];
      expect(traces[0]).toContain('webhooks[0] answered 410');
      expect(traces[2]).toContain('webhooks[0] answered 307');
      expect(traces.join()).not.toMatch(/t0ken|whsec_/);
    },
  );

  test.concurrent('the Slack form keeps text as text and links to the inbox; a cancel is told', async () => {
    await settled(belay.client, 'chat', [approval('ship', { message: '<!channel> *a* & <b|c>' })]);
    const [{ json }] = await hear('chat', 1, '/chat-t0ken');
    expect(json.blocks.map((block) => block.text).slice(-2)).toEqual([
      { type: 'plain_text', text: '&lt;!channel&gt; *a* &amp; &lt;b|c&gt;', emoji: false },
      {
        type: 'mrkdwn',
        text: `<${belay.url}/#/inbox|Open the inbox> · <${belay.url}/#/runs/chat|See the run>`,
      },
    ]);
    await belay.client.cancel('chat');
    expect((await hear('chat', 2)).map((post) => post.json.type)).toContain('run.cancelled');
  });

  test.concurrent('an ending names the files that the run changed', async () => {
    await belay.client.start({
      id: 'edits',
      isolate: true,
      apply: 'never',
      plan: { steps: [bash('a', 'touch made')] },
    });
    expect(verified((await hear('edits', 1))[0]).data.files.touched).toContain('made');
  });

  test.concurrent('no command gets a URL or a secret, even by asking', async () => {
    const run = await settled(belay.client, 'env', [bash('a', 'env')]);
    expect(run.steps[0].output).toContain('PATH=');
    expect(run.steps[0].output).not.toMatch(/SIGNING_DIR|CHAT_PATH/);
    const asks = await settled(belay.client, 'asks', [bash('a', 'env', { secrets: ['SIGNING_DIR'] })]);
    expect(asks.steps[0].error.message).toContain("SIGNING_DIR is one of Belay's own keys");
  });

  test.concurrent('more gates than the memo lists are all told, and all in the inbox', async () => {
    const ids = Array.from({ length: 18 }, (_, index) => `g${index}`);
    await settled(
      belay.client,
      'many',
      ids.map((id) => approval(id)),
    );
    expect((await hear('many', 18)).map((post) => post.json.data.gate.id).sort()).toEqual([...ids].sort());
    const inbox = async () =>
      (await belay.client.inbox({ limit: 100 })).items.filter(({ run }) => run === 'many');
    for (const [decided, id] of ids.slice(0, 3).entries()) {
      expect((await inbox()).map((gate) => gate.id).sort()).toEqual(ids.slice(decided).sort());
      await belay.client.decide('many', id, { decision: 'approve' });
    }
  });
});

describe('with a service that dies', () => {
  test('a silent receiver holds up no run; a background service stays until it has made the delivery again', async () => {
    answers.killed = () => undefined;
    expect((await settled(belay.client, 'killed', [bash('a', 'true')])).status).toBe('completed');
    await hear('killed', 1);
    await belay.kill();
    const env = { BELAY_IDLE_EXIT: '1s', BELAY_PUBLIC_URL: 'https://belay.example.com/' };
    expect((await belay.cli(['list'], { env })).code).toBe(0);
    const { pid } = belay.info();
    const [first, second] = await hear('killed', 2);
    expect(second.headers['webhook-id']).toBe(first.headers['webhook-id']);
    expect(verified(second).data.links.run).toBe('https://belay.example.com/#/runs/killed');
    await sleep(3000);
    expect(belay.info().pid).toBe(pid);
    receiver.closeAllConnections();
    answers.killed = () => 503;
    await eventually('the service to go idle', () => !existsSync(join(belay.home, 'service.json')));
  });
});
