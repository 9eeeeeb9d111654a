import { readFileSync } from 'node:fs';

const TOOLS = `
import { defineTool, z } from 'belay';

export const shout = defineTool({
  name: 'shout',
  description: 'Returns the text in capitals.',
  input: z.strictObject({ text: z.string() }),
  effect: 'read',
  run: ({ text }) => text.toUpperCase(),
});

export const nodeVersion = defineTool({
  name: 'node_version',
  description: 'Names the Node that runs the worker.',
  input: z.strictObject({}),
  effect: 'read',
  run: () => process.version,
});
`;

const YAML_FLOW = `
name: tour
inputs:
  file: { type: string }
steps:
  - id: look
    type: bash
    command: if test -s {{inputs.file}}; then echo visible; else echo hidden; fi
  - { id: product, type: tool, tool: calc, args: { expression: 6 * 7 } }
  - { id: loud, type: tool, tool: shout, args: { text: '{{look}} {{product}}' } }
output: '{{loud}}'
`;

const GATED_FLOW = `
name: gated
steps:
  - { id: version, type: tool, tool: node_version, args: {} }
  - { id: review, type: approval, deps: [version], message: Write the file? }
  - { id: write, type: bash, deps: [review], command: 'echo {{version}} > approved.txt' }
`;

const WRITABLE_FLOW = `
steps:
  - id: look
    type: bash
    effect: idempotent
    command: |
      for file in tools.js node_modules/zod/package.json package.json; do
        if test -w $file; then echo $file is writable; else echo $file is read-only; fi
      done
`;

const JSON_FLOW = JSON.stringify({
  name: 'greet',
  steps: [{ id: 'loud', type: 'tool', tool: 'shout', args: { text: 'hello' } }],
});

const TOML_FLOW = `
[flow]
name = "sum"

[[nodes]]
id = "total"
type = "tool"
tool = "calc"
args = { expression = "1 + 2" }
`;

const CLIENT_PROGRAM = `
import { BelayClient, BelayError } from 'belay';

const [url, token] = process.argv.slice(2);
const belay = new BelayClient({ url, token });
const steps = [
  { id: 'review', type: 'approval', message: 'Go on?' },
  { id: 'loud', type: 'tool', tool: 'shout', deps: ['review'], args: { text: 'approved' } },
];
const { id } = await belay.start({ plan: { name: 'from-client', steps, output: '{{loud}}' } });
for await (const event of belay.events(id)) {
  if (event.type === 'gate.opened') await belay.decide(id, event.gate, { decision: 'approve' });
}
const missing = await belay.get('no-such-run').catch((error) => error instanceof BelayError && error.status);
console.log(JSON.stringify({ output: await belay.output(id), missing }));
`;

/** Were a type `any`, the line after a directive would compile, and tsc would report the directive. */
const TYPED_PROGRAM = `
import { BelayClient, BelayError, defineTool, z, type RunEvent, type RunStatus } from 'belay';

export const repeat = defineTool({
  name: 'repeat',
  description: 'Repeats a text.',
  input: z.object({ text: z.string(), times: z.number() }),
  // @ts-expect-error There is no such effect.
  effect: 'twice',
  run({ text, times }, context) {
    // @ts-expect-error The schema says that this is a number.
    times.toUpperCase();
    // @ts-expect-error The context has no such field.
    context.password;
    return context.workspace + text.repeat(times);
  },
});

// @ts-expect-error A token is required.
new BelayClient({ url: 'http://localhost' });
const belay = new BelayClient({ url: 'http://localhost', token: 'token' });

// @ts-expect-error A goal is text.
await belay.start({ goal: 7 });
const run = await belay.start({ goal: 'Add 1 and 2' });
export const status: RunStatus = run.status;
// @ts-expect-error There is no such status.
export const asleep: typeof run.status = 'asleep';

for await (const event of belay.events(run.id)) {
  event satisfies RunEvent;
  // @ts-expect-error Only some events name a gate.
  event.gate;
  if (event.type !== 'gate.opened') continue;
  await belay.decide(run.id, event.gate, { decision: 'approve' });
  // @ts-expect-error There is no such decision.
  await belay.decide(run.id, event.gate, { decision: 'maybe' });
}

// @ts-expect-error An error's status is a number.
export const statusOf = (error: BelayError): string => error.status;
`;

const compilerOptions = {
  strict: true,
  skipLibCheck: false,
  noEmit: true,
  module: 'nodenext',
  target: 'es2023',
  lib: ['es2023'],
  types: ['node'],
};

export const PROJECT_FILES = {
  'package.json': JSON.stringify({ name: 'consumer', private: true, type: 'module' }),
  'tsconfig.json': JSON.stringify({ compilerOptions, files: ['typed.ts'] }),
  'job/greeting.txt': 'helo\n',
  'job/agent.mjs': readFileSync(new URL('../worker/outside/small-agent.mjs', import.meta.url)),
  'tools.js': TOOLS,
  'tour.yaml': YAML_FLOW,
  'gated.yaml': GATED_FLOW,
  'writable.yaml': WRITABLE_FLOW,
  'greet.json': JSON_FLOW,
  'sum.toml': TOML_FLOW,
  'misspelt.json': JSON_FLOW.replace('shout', 'shuot'),
  'client.js': CLIENT_PROGRAM,
  'typed.ts': TYPED_PROGRAM,
};
