// Work that a probe or a person vouched for may have no output. Whatever would act on that waits until it is given.
import { own } from '../../json.js';
import { parentOf } from '../../plan/step-id.js';
import type { Output } from '../../view/schema.js';
import { openGate } from '../gates/gate.js';
import { emit, type RunState, stepOf } from '../state.js';
import type { StepState } from '../step-state.js';
import { fansOut, outputSourcesOf } from '../steps/nesting.js';
import { wake } from '../steps/slots.js';
import { setOwnOutput } from './record.js';
import { reopenFor } from './reopen.js';

/** False if any of these steps has an unknown output, which is then asked for. */
export function knowsOutputs(state: RunState, ids: string[], reader: string): boolean {
  const unknown = ids.flatMap((id) => unknownIn(state, stepOf(state, id)));
  for (const part of unknown) askForOutput(state, part, reader);
  return unknown.length === 0;
}

/** The steps and items whose lost outputs leave this one's unknown. */
function unknownIn(state: RunState, step: StepState): StepState[] {
  if (!isUnknown(step)) return [];
  const inner = outputSourcesOf(state, step).flatMap((source) => unknownIn(state, source));
  return inner.length > 0 ? inner : [step];
}

function isUnknown({ status, work }: StepState): boolean {
  return status === 'completed' && work?.output.unknown === true;
}

export function askForOutput(state: RunState, { id }: StepState, reader: string): void {
  if (
    state.halt ||
    Object.values(state.gates).some(
      ({ target }) => target.kind === 'doubt' && target.about === 'output' && target.step === id,
    )
  )
    return;
  openGate(state, {
    target: { kind: 'doubt', about: 'output', step: id },
    step: id,
    message: `Step ${id} did its work, but its output was lost. ${reader} cannot go on without it: look it up, and give it as the output.`,
    subject: { about: 'output' },
  });
}

export function outputGiven(state: RunState, part: StepState, output: Output): void {
  if (part.work?.output.unknown) {
    part.work.output = output;
    for (const undo of state.undos) {
      if (undo.id === part.work.undo) setOwnOutput(undo, output);
      else if (undo.id > (part.work.undo ?? 0)) {
        // A later effect may have read it in its undo alone.
        for (const read of undo.call.scope.steps)
          if (read.id === part.id && !read.own && read.output?.unknown) read.output = output;
      }
    }
    emit(state, { type: 'step.output_given', step: part.id, ...output });
  }
  if (part.status === 'running') return wake(state, part);
  const parent = part.aside ? undefined : own(state.steps, parentOf(part.id) ?? '');
  if (parent && isUnknown(parent) && !outputSourcesOf(state, parent).some(isUnknown)) {
    // A merge that showed the list as unknown reports again, which makes stale what was done on its first report.
    state.epoch++;
    reopenFor(
      state,
      parent,
      `the outputs of its ${fansOut(state, parent) ? 'items' : 'steps'} are known now`,
    );
  }
  state.unreviewed = true;
}
