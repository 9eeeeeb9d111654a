// A retry takes a `finally` step to have cleaned up the steps that it names. One that tells how the run ended has not.
import type { Finding } from '../issues.js';
import { referencesIn } from '../references.js';
import type { Step } from '../schema.js';
import { holdsSteps } from '../tree.js';
import type { Listed } from './lists.js';

const ENDING = ['status', 'stopReason', 'error'];

export function* checkReport({ step, links, at, list }: Listed): Generator<Finding> {
  if (!list.inFinally || step.effect !== undefined || list.find('run') || !tellsEnding(step)) return;
  const repeated = [...new Set([...links.reads, ...(links.outer ?? [])])].flatMap((path) => {
    const named = list.find(path.replace(/^(\.\.\/)+/, ''));
    return named && !named.list.inFinally && mayActOnce(named.step) ? `"${named.step.id}"` : [];
  });
  if (repeated.length === 0) return;
  const message = `this step names ${repeated.join(', ')}, so a retry counts that as cleaned up and runs it again; if this step only reports, give it "effect: read", and otherwise "effect: once"`;
  yield { code: 'repeats_on_retry', at, message };
}

function tellsEnding(step: Step): boolean {
  const sent =
    step.type === 'bash'
      ? [step.command, step.stdin ?? '', step.env ?? {}]
      : step.type === 'tool'
        ? (step.args ?? {})
        : [];
  return referencesIn(sent).some(({ root, path }) => root === 'run' && ENDING.includes(String(path[0])));
}

function mayActOnce(step: Step): boolean {
  if (step.type === 'agent') return step.readonly !== true;
  return (
    holdsSteps(step) || ((step.type === 'bash' || step.type === 'tool') && (step.effect ?? 'once') === 'once')
  );
}
