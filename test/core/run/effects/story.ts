import { byPath } from '../scenarios.js';
import { History } from './history.js';

const QUIET = [
  'run.started',
  'run.parked',
  'run.resumed',
  'phase.changed',
  'model.called',
  'step.started',
  'undo.started',
];
const text = (value) =>
  JSON.stringify(value, (key, part) => (part === null && key !== 'output' ? undefined : part));

function planLines(plan) {
  return [...byPath(plan)].map(
    ([path, { id, type, description, steps, definition, ...rest }]) => `      ${path}: ${type} ${text(rest)}`,
  );
}

function narrator(lines) {
  const say = (line) => lines.push(line);
  return () => ({
    event({ seq, at, type, step, gate, requestId, opened, by, expiresAt, ...rest }) {
      if (QUIET.includes(type)) return;
      if (type === 'plan.adopted')
        return void lines.push(`  ${type}, keeping ${text(rest.kept)}`, ...planLines(rest.definition));
      if (type === 'steps.placed')
        return void say(
          `  ${type} ${rest.steps.map(({ id, item = '' }) => `${id} ${item}`.trim()).join(', ')}`,
        );
      say(`  ${[type, gate, step].filter(Boolean).join(' ')} ${text(rest).replace(/^{}$/, '')}`);
    },
    started({ step, input: { resolveOnly, resumes, stop } }) {
      if (resolveOnly && !stop) say(`    ${step} settles ${resumes}`);
    },
    began: ({ by, line }) => say(`    ${by} begins: ${line}`),
    finished: ({ by, ending, output }) =>
      say(`    ${by} ${ending}${output === undefined ? '' : ` (prints ${output})`}`),
    probed: ({ by }, answer) => say(`    the probe of ${by} says: ${answer}`),
    moved: (what, detail) => say(`* ${what}${detail ? ` to ${text(detail)}` : ''}`),
    retried: ({ plan, ...request }) =>
      say(`* retry ${text(request)}${plan ? ' with the flow reloaded' : ''}`),
  });
}

/** Plays a seed again, and tells all that happened up to its end or its failure. */
export function storyOf(seed, checks) {
  const lines = [`Seed ${seed}`];
  try {
    new History(seed, [narrator(lines), ...checks]).play();
  } catch (error) {
    lines.push(error.message.startsWith('Broken') ? error.message : error.stack);
  }
  return lines.join('\n');
}
