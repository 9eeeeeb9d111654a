import type { FastifyInstance, FastifyRequest } from 'fastify';
import { endOfString, EXACT_JSON, readJson, writeJson } from '../core/json-text.js';
import type { Json } from '../core/json.js';
import { LIMITS } from '../core/limits.js';
import { errorMessage } from '../core/text.js';
import { HttpProblem } from './problems.js';

declare module 'fastify' {
  interface FastifyContextConfig {
    /** What no body reads as. Default: `{}`. */
    emptyBody?: Json;
  }
}

/** Reads every body as JSON whatever its content type, since `curl -d` calls it a form. */
export function acceptJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers();
  app.addContentTypeParser<Buffer>('*', { parseAs: 'buffer' }, (request: FastifyRequest, bytes: Buffer) =>
    Promise.resolve().then(() =>
      parseBody(bytes, request.headers['content-type'] === EXACT_JSON, emptyBodyOf(request)),
    ),
  );
  app.addHook('preValidation', (request, _reply, done) => {
    if (request.method === 'POST' && request.body === undefined) request.body = emptyBodyOf(request);
    done();
  });
}

function emptyBodyOf(request: FastifyRequest): Json {
  const { emptyBody = {} } = request.routeOptions.config;
  return emptyBody;
}

/** Answers are checked by the compiler; parsing a run of 5,000 steps again would only cost time. */
export function answerJson(app: FastifyInstance): void {
  app.setSerializerCompiler(() => (data) => writeJson(data));
  app.addHook('preSerialization', (request, reply, _payload, done) => {
    if (request.headers.accept?.startsWith(EXACT_JSON)) reply.type(EXACT_JSON).serializer(JSON.stringify);
    done();
  });
}

/** Throws an `HttpProblem` for a body that is not JSON. With `isHeld`, exact numbers come as Belay holds them. */
export function parseBody(bytes: Buffer, isHeld = false, empty: Json = {}): Json {
  try {
    return parse(bytes, isHeld, empty);
  } catch (error) {
    throw error instanceof HttpProblem ? error : notJson(error);
  }
}

function parse(bytes: Buffer, isHeld: boolean, empty: Json): Json {
  const text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  if (text.trim() === '') return empty;
  if (nestsTooDeep(text)) {
    const message = `The request is nested deeper than the limit of ${LIMITS.nestingDepth} levels.`;
    throw new HttpProblem(422, message, [{ code: 'limit_exceeded', path: '', message }]);
  }
  const read: (text: string) => Json = isHeld ? JSON.parse : readJson;
  return read(text);
}

function notJson(error: unknown): HttpProblem {
  const message = `The body is not JSON in UTF-8: ${errorMessage(error)}`;
  return new HttpProblem(400, message, [{ code: 'syntax', path: '', message }]);
}

/** Counts brackets in the text, so that nothing recursive ever meets a value that is too deep. */
function nestsTooDeep(text: string): boolean {
  let depth = 0;
  for (let at = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = endOfString(text, at) - 1;
    else if (char === ']' || char === '}') depth--;
    else if ((char === '[' || char === '{') && ++depth > LIMITS.nestingDepth) return true;
  }
  return false;
}
