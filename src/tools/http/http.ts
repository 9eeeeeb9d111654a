import type { Tool } from '../tool.js';
import { EFFECTS, type HttpInput, input, urlOf } from './input.js';

export const httpTool: Tool<HttpInput> = {
  name: 'http',
  description:
    'Makes an HTTP request, and returns {status, url, headers, body}. A status from 400 up fails, unless in ' +
    'allowStatus. Local addresses need a rule that allows them.',
  input,
  effect: 'once',
  effectOf: ({ method = 'GET' }) => EFFECTS[method],
  access: (args) => ({ kind: 'url', url: urlOf(args).href }),
  withExact: (read, { body }) => ({ ...read, body }),
  async run(args, context) {
    const { follow } = await import('./follow.js');
    return follow(args, context);
  },
};
