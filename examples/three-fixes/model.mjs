// The model's script: a plan of three agents, their edits, and one more step when changes are requested.
const FIXES = {
  sum: 'export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);\n',
  title: 'export const title = (text) => text[0].toUpperCase() + text.slice(1);\n',
  slug: "export const slug = (text) => text.toLowerCase().replaceAll(' ', '-');\n",
};

const fix = (id, more) => ({
  id,
  type: 'agent',
  prompt: `Fix ${id}.mjs.`,
  accept: [`node --test ${id}.test.mjs`],
  protect: ['*.test.mjs'],
  ...more,
});
const write = (path, content) => ['write_file', { path, content }];

export function replyTo(messages) {
  const said = JSON.stringify(messages);
  const turn = messages.filter(({ role }) => role === 'assistant').length;
  const [, id] = /Your task \(step (\w+)\)/.exec(said) ?? [];
  if (said.includes('You plan how')) {
    const comment = { id: 'comment', type: 'agent', prompt: 'Add the comment to sum.mjs.' };
    const steps = said.includes('asks for changes')
      ? [comment]
      : [fix('sum'), fix('title'), fix('slug', { attempts: ['efficient', 'capable'] })];
    return [
      'submit_plan',
      { rationale: 'The modules are independent.', steps, output: 'All three tests pass.' },
    ];
  }
  const edits = [write(`${id}.mjs`, FIXES[id])];
  if (id === 'comment') edits[0] = write('sum.mjs', `// The sum of no numbers is 0.\n${FIXES.sum}`);
  if (id === 'slug' && !said.includes('An earlier attempt failed'))
    edits.splice(0, 1, write('scratch.txt', 'Ideas\n'), write('slug.mjs', 'export const slug = String;\n'));
  const path = id === 'comment' ? 'sum.mjs' : `${id}.mjs`;
  return [['read_file', { path }], ...edits][turn] ?? 'Done.';
}
