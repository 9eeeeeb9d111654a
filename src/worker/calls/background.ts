// A command that goes on after its call. In the sandbox no later command sees its processes, so it leaves them two
// files: a log, and a script that stops it.
import { join } from 'node:path';
import { LIMITS } from '../../core/limits.js';
import { putOutput } from '../../platform/store/outputs.js';
import type { Bucket } from '../../platform/store/store.js';
import { oneLineLiteral } from '../../tools/shell/quoting.js';
import { tailOf } from '../../workspace/command/printed.js';
import type { Result } from './context.js';

/** How long its call waits, for its first output or an early failure. */
export const FIRST_OUTPUT_MS = 2000;

const REACH = {
  shared: "Later commands and the step's checks reach it on localhost.",
  machine: "It is on this machine's network, so only commands that have the whole network reach it.",
  none: 'This machine cannot share a loopback between commands, so none can connect to it. To try a server, start it with & and call it in the same command.',
  unconfined: '',
};

export interface Started {
  /** The beginning of its files' paths, as commands see them. */
  stem: string;
  reach: keyof typeof REACH;
}

export function backgroundStem(tmp: string, entry: string): string {
  return join(tmp, 'background', entry.slice(0, 4) + entry.slice(entry.lastIndexOf('.') + 1));
}

/** One line, so that bash's errors give the command's own line numbers. */
export function inBackground(script: string, stem: string): string {
  const [log, pipe, stop] = ['log', 'pipe', 'stop'].map((end) => oneLineLiteral(`${stem}.${end}`));
  const stopping = `[ -p ${pipe} ] && echo 1<>${pipe}; while [ -p ${pipe} ] && ((i++ < 100)); do sleep 0.05; done`;
  return [
    `mkdir -p ${oneLineLiteral(join(stem, '..'))} && mkfifo ${pipe} && echo ${oneLineLiteral(stopping)} >${stop} || exit`,
    `exec 9<>${pipe}`,
    'trap : TERM',
    `{ trap '' TERM; read -r <&9; kill -TERM 0; read -rt 2 <&9; rm -f ${pipe}; kill -KILL $$; } &>/dev/null & disown`,
    'belay_stopper=$!',
    `eval ${oneLineLiteral(script)} 2>&1 9>&- | (trap '' TERM; exec tee ${log})`,
    'belay_status=${PIPESTATUS[0]}',
    'kill -KILL $belay_stopper',
    `echo "[ended with status $belay_status]" >>${log}`,
    `rm -f ${pipe}`,
    'exit $belay_status',
  ].join('; ');
}

/** What its call returns if it is still running after the wait. */
export async function startedResult(
  bucket: Bucket,
  folder: string,
  started: Started | undefined,
): Promise<Result> {
  const printed = tailOf(join(folder, 'out'), LIMITS.modelOutputChars / 4);
  const word = (path: string): string => (/^[\w./-]+$/.test(path) ? path : oneLineLiteral(path));
  const lines = [
    `It runs in the background until your step ends. ${started ? REACH[started.reach] : ''}`.trim(),
    ...(started
      ? [
          `Read its output: tail ${word(`${started.stem}.log`)}`,
          `Stop it: bash ${word(`${started.stem}.stop`)}`,
        ]
      : []),
    printed === '' ? 'It has printed nothing yet.' : `Its output so far:\n${printed}`,
  ];
  return { ok: true, output: await putOutput(bucket, lines.join('\n')) };
}
