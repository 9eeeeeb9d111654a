// All that follows from a command's text and its values alone. With a long command or large values, that is slow.
import { lookup, parseTemplate, renderText, type Scope } from '../../core/plan/references.js';
import type { CommandAction } from '../../core/run/call.js';
import type { CallScope } from '../../core/run/scope.js';
import { type Bucket, digest } from '../../platform/store/store.js';
import { needThread, threaded } from '../../platform/threads.js';
import { type LineReading, readLine } from '../../tools/permissions/command-line.js';
import { analyseCommand, isQuickToAnalyse } from '../../tools/shell/analyse.js';
import { bindCommand } from '../../tools/shell/bind.js';
import { type Discard, discardsOf } from '../../tools/shell/discards.js';
import type { CallContext } from './context.js';
import { largestValue, type Oversized } from './oversized.js';
import { loadScope, untrustedInputsOf } from './scope.js';
import { areSurroundingsTainted } from './taint.js';

interface FilledCommand {
  script: string;
  /** With its values written in. */
  line: string;
  reading: LineReading;
  discards: Discard[];
  stdin: Uint8Array;
  cwd: string;
  env: (readonly [string, string])[];
  /** An untrusted value decides what it runs. */
  tainted: boolean;
  digests: { values: string; stdin: string };
  largest?: Oversized;
}

export function fillCommand(
  { bucket, call, grant, policy }: CallContext,
  action: CommandAction,
): Promise<FilledCommand> {
  const untrustedInputs = untrustedInputsOf(call.scope, grant.untrustedInputs);
  const options = { untrustedInputs, listsFiles: policy.limitsReading };
  return fillAnywhere(undefined, bucket, call.scope, action, options);
}

const fillAnywhere = threaded(import.meta.url, { fill }, { what: 'Reading the command' });

export async function fill(
  bucket: Bucket,
  values: CallScope,
  action: CommandAction,
  { untrustedInputs, listsFiles }: { untrustedInputs: string[]; listsFiles: boolean },
): Promise<FilledCommand> {
  if (!isQuickToAnalyse(action.command)) needThread();
  const scope = Object.assign(await loadScope(bucket, values), { untrustedInputs });
  const { script, shown: line, tainted } = bindCommand(action.command, scope);
  if (!isQuickToAnalyse(line)) needThread();
  const stdin = Buffer.from(renderText(action.stdin ?? '', scope));
  const cwd = renderText(action.cwd ?? '.', scope);
  const env = Object.entries(action.env ?? {}).map(
    ([name, value]) => [name, renderText(value, scope)] as const,
  );
  const analysis = analyseCommand(line);
  return {
    script,
    line,
    reading: readLine(line, analysis, { listsFiles }),
    discards: discardsOf(analysis),
    stdin,
    cwd,
    env,
    tainted: tainted || areSurroundingsTainted(action, scope),
    digests: { values: valuesIn(action.command, scope), stdin: digest(stdin) },
    largest: largestValue(action.command, env, scope),
  };
}

function valuesIn(template: string, scope: Scope): string {
  return digest(
    JSON.stringify(
      parseTemplate(template).map((part) => (typeof part === 'string' ? null : lookup(part, scope))),
    ),
  );
}
