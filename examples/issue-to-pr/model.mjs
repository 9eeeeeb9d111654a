// The model's script: a fix that does too little, a review that says so, a better fix, and a review that passes.
const fixWith = (spaces) => `export const slug = (text) => text.replaceAll(${spaces}, '-');\n`;
const OBJECTION = 'Two spaces in a row give two dashes.';

export function replyTo(messages) {
  const said = JSON.stringify(messages);
  if (said.includes('Review this fix')) {
    const passed = said.includes('/ +/g');
    return JSON.stringify({ passed, comment: passed ? 'Each run of spaces becomes one dash.' : OBJECTION });
  }
  const content = fixWith(said.includes(OBJECTION) ? '/ +/g' : "' '");
  const calls = [
    ['read_file', { path: 'slug.mjs' }],
    ['write_file', { path: 'slug.mjs', content }],
  ];
  return calls[messages.filter(({ role }) => role === 'assistant').length] ?? 'Done.';
}
