import { createHmac } from 'node:crypto';
import { VERIFIERS } from '../../../src/api/triggers/signature.js';

const SECRET = "It's a Secret to Everybody";
const BODY = '{"type": "build.done", "title": "é + 1%"}';
const post = (headers, body = BODY) => ({ headers, bytes: Buffer.from(body) });
function statusOf(verify, request, secret = SECRET) {
  try {
    return VERIFIERS[verify](request, secret) && 'passes';
  } catch (error) {
    return error.status;
  }
}

describe('github', () => {
  const signed = (body, more = {}) =>
    post(
      { 'x-hub-signature-256': `sha256=${createHmac('sha256', SECRET).update(body).digest('hex')}`, ...more },
      body,
    );

  test("the example in GitHub's documentation is well signed, though it is not JSON", () => {
    const headers = {
      'x-hub-signature-256': 'sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17',
    };
    expect(statusOf('github', post(headers, 'Hello, World!'))).toBe(400);
    expect(statusOf('github', post(headers, 'Hello, World?'))).toBe(401);
  });

  test.each([{}, { 'x-hub-signature-256': 'sha256=' }, { 'x-gitlab-token': SECRET }])(
    '%j is refused',
    (headers) => {
      expect(statusOf('github', post(headers))).toBe(401);
    },
  );

  test('a form gives the same body as JSON', () => {
    const form = new URLSearchParams({ payload: BODY }).toString();
    expect(VERIFIERS.github(signed(form), SECRET).body).toEqual(JSON.parse(BODY));
  });

  test('the unsigned delivery id does not make a delivery new', () => {
    const [a, b] = ['1', '2'].map((id) =>
      VERIFIERS.github(signed(BODY, { 'x-github-delivery': id }), SECRET),
    );
    expect(a.identity).toEqual(b.identity);
  });
});

describe('gitlab', () => {
  const identity = (more, body) =>
    String(VERIFIERS.gitlab(post({ 'x-gitlab-token': SECRET, ...more }, body), SECRET).identity);

  test.each(['', SECRET.slice(1), `${SECRET}!`])('the token "%s" is refused', (token) => {
    expect(statusOf('gitlab', post({ 'x-gitlab-token': token }))).toBe(401);
  });

  test('the idempotency key tells deliveries apart, and without one the body does', () => {
    expect(identity({ 'idempotency-key': 'a' })).not.toBe(identity({ 'idempotency-key': 'b' }));
    expect(identity({ 'x-gitlab-webhook-uuid': 'a' })).toBe(identity({ 'x-gitlab-webhook-uuid': 'b' }));
    expect(identity({}, '{"a": 1}')).not.toBe(identity({}, '{"a": 2}'));
  });
});

describe('standard', () => {
  const key = Buffer.alloc(24, 7);
  const secret = `whsec_${key.toString('base64')}`;
  function signed({ ageSeconds = 0, before = '', id = 'msg_1' } = {}) {
    const time = Math.floor(Date.now() / 1000) - ageSeconds;
    const signature = createHmac('sha256', key).update(`msg_1.${time}.${BODY}`).digest('base64');
    return post({
      'webhook-id': id,
      'webhook-timestamp': `${time}`,
      'webhook-signature': `${before}v1,${signature}`,
    });
  }

  test.each([
    [{ before: 'v1,b2xk v1a,b3RoZXI= ' }, 'passes'],
    [{ ageSeconds: 400 }, 401],
    [{ ageSeconds: -400 }, 401],
    [{ id: 'msg_2' }, 401],
    [{ id: '' }, 401],
  ])('%j: %s', (options, status) => {
    expect(statusOf('standard', signed(options), secret)).toBe(status);
  });

  test('a later attempt is the same delivery', () => {
    for (const ageSeconds of [0, 100])
      expect(VERIFIERS.standard(signed({ ageSeconds }), secret)).toMatchObject({
        identity: 'msg_1',
        event: 'build.done',
      });
  });
});
