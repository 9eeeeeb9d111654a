import { BelayClient } from '../../src/client/client.js';

const piece = (stream: string, offset: number, text: string) =>
  `event: log\ndata: ${JSON.stringify({ step: 'a', stream, offset, text })}\n\n`;

test('logs that are cut off go on with each stream where it was, in whatever order the streams come again', async () => {
  const answers = [
    piece('out', 0, 'one\n') + piece('err', 0, 'careful\n'),
    `${piece('out', 0, 'one\ntwo\n')}${piece('err', 0, 'careful\nfailed\n')}event: end\ndata: {}\n\n`,
  ];
  const fetch = async () =>
    new Response(answers.shift(), { headers: { 'content-type': 'text/event-stream' } });
  let text = '';
  const client = new BelayClient({ url: 'http://127.0.0.1', token: 't', fetch });
  for await (const each of client.logs('r', 'a', { follow: true })) text += each;
  expect(text).toBe('one\ncareful\ntwo\nfailed\n');
});
