// Reads the gateway's event streams as a strict client would.

export function eventsIn(text: string) {
  return text
    .trim()
    .split('\n\n')
    .map((event) => {
      const [, name, data] = /^event: (.+)\ndata: (.+)$/.exec(event);
      const parsed = JSON.parse(data);
      expect(parsed.type).toBe(name);
      return parsed;
    });
}

/** A stream of Messages as its message. Each block must end before the next begins. */
export function messageFrom(text: string) {
  const events = eventsIn(text);
  expect(events.map(({ type }) => type).join(' ')).toMatch(
    /^message_start( content_block_start( content_block_delta)+ content_block_stop)* message_delta message_stop$/,
  );
  const { message } = events[0];
  let json = '';
  for (const { type, index, content_block: started, delta, usage } of events) {
    if (started) message.content.push(started);
    if (index !== undefined) expect(index).toBe(message.content.length - 1);
    const block = message.content.at(-1);
    if (type === 'message_delta') Object.assign(message, delta, { usage });
    else if (delta?.type === 'input_json_delta') json += delta.partial_json;
    else if (delta) block[delta.type.replace('_delta', '')] += delta[delta.type.replace('_delta', '')];
    else if (type === 'content_block_stop' && json) [block.input, json] = [JSON.parse(json), ''];
  }
  return message;
}

/** A stream of Responses as its response. Each item must be its deltas, and end before the next begins. */
export function responseFrom(text: string) {
  const events = eventsIn(text);
  expect(events.map((event) => event.sequence_number)).toEqual([...events.keys()]);
  const output = [];
  let [open, written] = [undefined, ''];
  for (const { type, item, item_id: id, output_index: index, delta = '' } of events.slice(2, -1)) {
    if (type === 'response.output_item.added') [open, written] = [open ?? item.id, ''];
    expect([id ?? item.id, index]).toEqual([open, output.length]);
    written += delta;
    if (type !== 'response.output_item.done') continue;
    const whole = item.input ?? item.arguments ?? (item.content ?? item.summary)[0]?.text ?? '';
    if (item.type !== 'tool_search_call') expect(written).toBe(whole);
    output.push(item);
    open = undefined;
  }
  const { response } = events.at(-1);
  expect([events[0].type, response.output]).toEqual(['response.created', output]);
  return response;
}
