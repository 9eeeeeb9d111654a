// Whether a run takes snapshots, and what it notes of them. The workers take them, around its calls.
import { own } from '../../json.js';
import type { Step } from '../../plan/schema.js';
import { joined } from '../../view/fold-files.js';
import type { Owners } from '../call.js';
import { enqueue } from '../queue.js';
import { emit, nodeOf, type RunState } from '../state.js';
import { allSteps } from '../../plan/tree.js';
import { topSteps } from '../steps/nesting.js';
import { kindOf } from '../steps/kinds.js';
import type { FilesTask, RunFiles, StepCopy, Traces } from './contract.js';

/** Built-in tools that change no file. */
const READING_TOOLS = ['calc', 'numbers', 'read_file', 'list_files', 'search', 'http'];

const LABELS: Record<FilesTask['do'], string> = {
  open: 'take the first snapshot',
  guard: 'check the protected files',
  merge: 'merge its copy',
  stop: 'end its background processes',
  discard: 'discard its copy',
  review: 'sum up the changes',
  apply: 'apply the changes',
};

export function sendFilesCall(
  state: RunState,
  owner: Owners['files'],
  task: FilesTask,
  { step = null, copy }: { step?: string | null; copy?: StepCopy } = {},
): void {
  const position = `files/${state.counts.calls}`;
  const label = `${step ?? 'files'}: ${LABELS[task.do]}`;
  enqueue(state, owner, label, { kind: 'files', position, step, copy, ...task });
}

/** Turns snapshots on once the run needs them. `planning`: a model is about to look at the files. */
export function openFiles(state: RunState, { planning = false } = {}): void {
  const { snapshots, isolate, from } = state.spec.files ?? {};
  if ((state.files && state.files.status !== 'opening') || state.spec.planOnly) return;
  const steps = topSteps(state).map((id) => nodeOf(state, id).def);
  const defs = [...allSteps({ steps, finally: state.plan?.finally?.steps })].map(([def]) => def);
  const writes = defs.some(mayWrite) || state.plan?.accept !== undefined || state.spec.accept.length > 0;
  const modelChecks = state.spec.origin === 'model' && state.spec.accept.length > 0;
  const modelWrites =
    state.plan?.trust === 'model' || modelChecks ? writes : defs.some((def) => kindOf(def).modelWrites);
  const required =
    snapshots === true || (isolate !== undefined && (planning || writes || from !== undefined));
  const awaited = required || defs.some((def) => kindOf(def).isolated);
  if (!awaited && !(snapshots ?? modelWrites)) return;
  const status = awaited ? 'awaited' : 'opening';
  if (state.files) return void (state.files.status = status);
  state.files = { status, touched: [], warnings: [] };
  // Nobody has watched the calls so far.
  for (const step of Object.values(state.steps))
    if (step.try > 0 && mayWrite(nodeOf(state, step.node).def)) step.outside = true;
  if (awaited) emit(state, { type: 'snapshot.started' });
  sendFilesCall(state, { of: 'files' }, { do: 'open', from });
}

function mayWrite(def: Step): boolean {
  const { work, modelWrites } = kindOf(def);
  if (def.accept ?? def.undo ?? def.probe ?? (def.type === 'flow' && def.definition?.accept)) return true;
  if (work.by !== 'call') return modelWrites;
  return work.action.type === 'bash' || !READING_TOOLS.includes(work.action.tool);
}

export function isIsolated({ files, spec }: RunState): boolean {
  return files !== undefined && spec.files?.isolate !== undefined;
}

export function runFilesOf({ files, spec }: RunState): RunFiles | undefined {
  const { snapshots, isolate } = spec.files ?? {};
  if (!files || (files.status === 'failed' && !isolate && !snapshots)) return undefined;
  return {
    snapshots: snapshots === undefined ? 'wanted' : snapshots ? 'required' : 'off',
    copy: isolate && { protect: isolate.protect },
  };
}

export function noteTraces(state: RunState, step: string | null, traces: Traces = {}): void {
  for (const message of traces.warnings ?? []) warn(state, message);
  for (const changed of traces.changed ?? []) {
    if (state.files) state.files.touched = joined(state.files.touched, changed.paths);
    emit(state, { type: 'files.changed', step, ...changed });
  }
  const conversation = step === null ? undefined : own(state.conversations, step);
  if (conversation && traces.background) conversation.background = true;
  if (!traces.outside || step === null) return;
  for (const part of [own(state.steps, step), own(state.conversations, step)]) if (part) part.outside = true;
}

/** Each thing is said once. */
export function warn(state: RunState, message: string): void {
  const { files } = state;
  if (!files || files.warnings.includes(message)) return;
  files.warnings = joined(files.warnings, [message]);
  emit(state, { type: 'files.warning', message });
}
