import type { AgentStep } from '../core/plan/schema.js';
import type { StepOutline, StepView } from '../core/view/schema.js';
import { oneLine } from './text.js';

export type GraphStep = StepOutline &
  Pick<AgentStep, 'isolate' | 'attempts' | 'protect'> & { status?: StepView['status'] };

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
} as const;

/** A Mermaid flowchart. Nodes are numbered, since a step's id may be one of Mermaid's keywords. */
export function mermaid(steps: GraphStep[]): string {
  const names = new Map(steps.map(({ id }, index) => [id, `s${index + 1}`]));
  const nodes = steps.map(({ id, type, description, status, isolate, attempts, protect }) => {
    const lines = [
      id,
      oneLine(description ?? '', 80),
      [type, isolate && 'isolated', status].filter(Boolean).join(', '),
      attempts ? `tries ${attempts.join(', ')}` : '',
      protect ? oneLine(`protects ${protect.join(', ')}`, 80) : '',
    ];
    const [open, close] = SHAPES[type];
    const label = lines.filter(Boolean).map(asText).join('<br>');
    return `${names.get(id)}${open}"${label}"${close}${status ? `:::${status}` : ''}`;
  });
  const edges = steps.flatMap(({ id, deps }) =>
    deps.filter((dep) => names.has(dep)).map((dep) => `${names.get(dep)} --> ${names.get(id)}`),
  );
  const styles = Object.entries(FILLS)
    .filter(([name]) => steps.some(({ status }) => status === name))
    .map(([name, fill]) => `classDef ${name} fill:${fill},color:#000`);
  return `${['flowchart TD', ...nodes, ...edges, ...styles].join('\n  ')}\n`;
}

/** Mermaid finds directives, Markdown, HTML and `direction TB` even inside quotes. Entity codes hide them. */
function asText(text: string): string {
  return text.replace(/[^\p{L}\p{M}\p{N} ,.-]|(?<=direction) /gu, (char) => `#${char.codePointAt(0)};`);
}
