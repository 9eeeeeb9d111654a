import { seenText } from '../../../src/core/view/round.js';

const response = {
  status: 200,
  url: 'u',
  headers: { a: 'b'.repeat(300) },
  body: { status: 'starting', up: [0] },
};
const WHOLE = 'status was 200, body was {"status":"starting","up":[0]}';

test.each([
  ['steps.poll.output.body.status == "ok"', response, 'body.status was "starting"'],
  [
    'steps["poll"].output.body.up[0] > 0 && steps.poll.output.status == 200',
    response,
    'body.up[0] was 0, status was 200',
  ],
  ['steps.poll.output.body.status.startsWith("ok")', response, 'body.status was "starting"'],
  ['steps.poll.output.ready', '{"ready":false}', 'ready was false'],
  ['has(steps.poll.output.body.done)', response, WHOLE],
  ['steps.other.output.status == 1', response, WHOLE],
  ['steps.poll.output == "green"', 'red\nstill', 'red still'],
])('a round of a loop until %s shows what it saw', (until, output, expected) => {
  expect(seenText({ id: 'roll[1]/poll', type: 'tool', until }, output)).toBe(expected);
});
