import { sep } from 'node:path';
import { BelayError } from '../client/error.js';
import { describeProblem, RequestError, type RequestErrorKind } from '../core/api/request-error.js';
import type { Problem } from '../core/plan/schema.js';
import { errorMessage } from '../core/text.js';
import { note, printJson } from './output.js';

export const EXIT = { ok: 0, failed: 1, badInput: 2, waiting: 3, interrupted: 130 } as const;

const BAD_INPUT_STATUSES = new Set([400, 404, 409, 413, 422, 431]);
const BAD_INPUT_KINDS = new Set<RequestErrorKind>(['invalid', 'not_found', 'conflict']);

/** Problems whose lines and columns are in `file`. */
export class BadFile extends RequestError {
  constructor(
    readonly file: string,
    errors: Problem[],
    what = 'flow',
  ) {
    super('invalid', `${file} is not a valid ${what}, so nothing ran.`, errors);
  }
}

export function usageError(message: string, errors?: Problem[]): RequestError {
  return new RequestError('invalid', message, errors);
}

/** `file:line:column: message [code]`, which editors and terminals turn into a link. */
export function problemLine(problem: Problem, within?: string): string {
  const { code, path, message, line, column } = problem;
  const file = fromHere(problem.file) ?? within;
  const position =
    line === undefined ? undefined : `${file === undefined ? 'line ' : `${file}:`}${line}:${column ?? 1}`;
  const place = position === undefined ? [file, path] : [position];
  return `${[...place.filter(Boolean), message].join(': ')} [${code}]`;
}

function fromHere(file: string | undefined): string | undefined {
  const here = process.cwd() + sep;
  return file?.startsWith(here) ? file.slice(here.length) : file;
}

export function noteWarning(warning: Problem, file?: string): void {
  note(problemLine({ ...warning, message: `warning: ${warning.message}` }, file), 'yellow');
}

/** A refusal's message may quote its first problem, which the list below it would repeat. */
function withoutQuote(message: string, [first, ...rest]: Problem[]): string {
  const quote = `${first && describeProblem(first)} (and ${rest.length} more)`;
  return message.endsWith(`: ${quote}`) ? message.slice(0, -quote.length - 1) : message;
}

/** Prints why a command failed, and gives its exit status. */
export function reportFailure(error: unknown, json: boolean): number {
  const message = errorMessage(error);
  const errors = error instanceof RequestError || error instanceof BelayError ? error.errors : [];
  const file = error instanceof BadFile ? error.file : undefined;
  if (json) {
    const status = error instanceof BelayError ? error.status : undefined;
    printJson({ error: { message, status, file, errors } });
  } else {
    const told = errors.every((problem) => message.includes(problem.message));
    note(`error: ${told ? message : withoutQuote(message, errors)}`, 'red');
    if (!told) for (const problem of errors) note(problemLine(problem, file));
    if (process.env.BELAY_DEBUG && error instanceof Error) note(error.stack ?? '', 'dim');
  }
  const badInput =
    (error instanceof RequestError && BAD_INPUT_KINDS.has(error.kind)) ||
    (error instanceof BelayError && BAD_INPUT_STATUSES.has(error.status));
  return badInput ? EXIT.badInput : EXIT.failed;
}
