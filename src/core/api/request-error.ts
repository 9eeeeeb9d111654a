import type { Problem } from '../plan/schema.js';

export type RequestErrorKind = 'invalid' | 'not_found' | 'conflict' | 'forbidden' | 'unavailable';

/** A request that Belay turns down, with a message fit to show to whoever made it. */
export class RequestError extends Error {
  constructor(
    readonly kind: RequestErrorKind,
    message: string,
    readonly errors: Problem[] = [],
  ) {
    super(message);
    this.name = 'RequestError';
  }
}

/** A refusal whose message quotes the first problem, for clients that show nothing else. */
export function invalid(summary: string, problems: Problem[]): RequestError {
  const [first] = problems;
  const cause = first ? `: ${describeProblem(first)}` : '';
  const more = problems.length > 1 ? ` (and ${problems.length - 1} more)` : '';
  return new RequestError('invalid', summary + cause + more, problems);
}

/** A problem in a called flow has a place only in that flow's own file. */
export function describeProblem({ file, line, column = 1, path, message }: Problem): string {
  const place = file !== undefined && line !== undefined ? [`${file}:${line}:${column}`] : [file, path];
  return [...place.filter(Boolean), message].join(': ');
}
