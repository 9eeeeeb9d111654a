import { writeJson } from '../core/json-text.js';
import type { AgentStep } from '../core/plan/schema.js';
import { DEFAULT_ROUNDS } from '../core/run/steps/placement.js';
import { childrenIn, roundText, withItem } from '../core/view/nesting.js';
import type { StepOutline, StepView } from '../core/view/schema.js';
import { oneLine } from './text.js';

type Settings = Partial<Record<'forEach' | 'flow' | 'file' | 'duration' | 'time' | 'event', unknown>>;

/** A group's steps have it as their `parent`. */
export type GraphStep = StepOutline &
  Settings &
  Pick<AgentStep, 'isolate' | 'attempts' | 'protect'> &
  Partial<Pick<StepView, 'status' | 'round' | 'undone' | 'undoneInside'>>;

const SHAPES = {
  bash: ['[', ']'],
  tool: ['[', ']'],
  agent: ['([', '])'],
  approval: ['{{', '}}'],
  merge: ['[[', ']]'],
  value: ['[/', '/]'],
  wait: ['(', ')'],
  group: ['[[', ']]'],
  flow: ['[[', ']]'],
} as const;

const FILLS = {
  pending: '#ffffff',
  running: '#cfe2ff',
  waiting: '#fff3cd',
  completed: '#d1e7dd',
  failed: '#f8d7da',
  skipped: '#e9ecef',
  cancelled: '#e9ecef',
  undone: '#e9ecef',
} as const;

/** A Mermaid flowchart. Nodes are numbered, since a step's id may be one of Mermaid's keywords. */
export function mermaid(steps: GraphStep[]): string {
  const names = new Map(steps.map(({ id }, index) => [id, `s${index + 1}`]));
  const inside = childrenIn(steps);

  function draw(step: GraphStep): string[] {
    const [name, children] = [names.get(step.id), inside(step.id)];
    const lines = linesOf(step).map(asText);
    const status = statusOf(step);
    const [open, close] = SHAPES[step.type];
    if (children.length === 0)
      return [`${name}${open}"${lines.join('<br>')}"${close}${status ? `:::${status}` : ''}`];
    // Mermaid leaves room for one line of a subgraph's title.
    const frame = subgraph(
      `${name}["${lines.join(' · ')}"]`,
      step.finally ? chart(children) : withFinally(children, name),
    );
    return status ? [...frame, `class ${name} ${status}`] : frame;
  }

  /** What a step needs from outside its group, the group waits for. So arrows join only steps that stand side by side. */
  function chart(level: GraphStep[]): string[] {
    const ids = new Set(level.map(({ id }) => id));
    const edges = level.flatMap(({ id, deps }) =>
      deps.filter((dep) => ids.has(dep)).map((dep) => `${names.get(dep)} --> ${names.get(id)}`),
    );
    return [...level.flatMap(draw), ...edges];
  }

  function withFinally(level: GraphStep[], owner = 'run'): string[] {
    const [main, last] = [level.filter((step) => !step.finally), level.filter((step) => step.finally)];
    if (last.length === 0) return chart(main);
    const needed = new Set(main.flatMap(({ deps }) => deps));
    const edges = main.filter(({ id }) => !needed.has(id)).map(({ id }) => `${names.get(id)} -.-> ${owner}f`);
    return [...chart(main), ...subgraph(`${owner}f["finally"]`, chart(last)), ...edges];
  }

  const styles = Object.entries(FILLS)
    .filter(([name]) => steps.some((step) => statusOf(step) === name))
    .map(([name, fill]) => `classDef ${name} fill:${fill},color:#000`);
  return `${['flowchart TD', ...withFinally(inside(undefined)), ...styles].join('\n  ')}\n`;
}

function statusOf({ status, undone, undoneInside }: GraphStep): keyof typeof FILLS | undefined {
  return status === 'completed' && (undone ?? undoneInside) ? 'undone' : status;
}

function subgraph(head: string, body: string[]): string[] {
  return [`subgraph ${head}`, ...['direction TB', ...body].map((line) => `  ${line}`), 'end'];
}

function linesOf(step: GraphStep): string[] {
  const { id, item, type, description, isolate, attempts, protect, forEach, maxParallel, until } = step;
  const subject = [step.flow, step.file, step.duration, step.time].find((each) => typeof each === 'string');
  const kind =
    typeof step.event === 'string' ? `wait for ${step.event}` : [type, subject].filter(Boolean).join(' ');
  const rounds = roundText(step) ?? `at most ${step.maxIterations ?? DEFAULT_ROUNDS} rounds`;
  const lines = [
    description,
    [kind, isolate && 'isolated', step.undoneInside === 'some' ? 'partly undone' : statusOf(step)]
      .filter(Boolean)
      .join(', '),
    forEach !== undefined &&
      `for each of ${oneLine(typeof forEach === 'string' ? forEach : writeJson(forEach), 40)}${maxParallel ? `, ${maxParallel} at a time` : ''}`,
    until !== undefined && `until ${oneLine(until, 50)}, ${rounds}`,
    attempts && `tries ${attempts.join(', ')}`,
    protect && `protects ${protect.join(', ')}`,
  ];
  return [withItem(id, item), ...lines.flatMap((line) => (line ? oneLine(line, 80) : []))];
}

/** Mermaid finds directives, Markdown, HTML and `direction TB` even inside quotes. Entity codes hide them. */
function asText(text: string): string {
  return text.replace(/[^\p{L}\p{M}\p{N} ,.-]|(?<=direction) /gu, (char) => `#${char.codePointAt(0)};`);
}
