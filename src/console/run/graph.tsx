import { Graph, layout } from '@dagrejs/dagre';
import { type ReactNode, useEffect, useMemo, useRef, useState } from 'react';
import { nameOf } from '../../core/plan/step-id.js';
import { groupsAround, roundText, withItem } from '../../core/view/nesting.js';
import { marksOf } from '../../core/view/rework.js';
import type { RunView } from '../../core/view/schema.js';
import { StepLink } from '../address.js';
import { count, oneLine } from '../format.js';
import { Took } from '../parts.js';
import { isDone, toneOf } from './marks.js';
import { around, holds, type Shape, shapesOf } from './shapes.js';

const BOX = { width: 156, height: 54 };
const SMALLEST_SCALE = 0.7;

interface Point {
  x: number;
  y: number;
}

interface Drawing {
  width: number;
  height: number;
  centres: Map<string, Point>;
  edges: string[];
}

function draw(shapes: Shape[]): Drawing {
  const graph = new Graph().setGraph({ rankdir: 'TB', nodesep: 18, ranksep: 34, marginx: 16, marginy: 16 });
  // Dagre keeps nodes in plain objects, where a step named "constructor" would collide.
  const boxes = new Map(shapes.map(({ id }, index) => [id, { name: `n${index}`, ...BOX, x: 0, y: 0 }]));
  const links: { from: Point; to: Point; points: Point[] }[] = [];
  for (const box of boxes.values()) graph.setNode(box.name, box);
  for (const { id, deps } of shapes) {
    for (const dep of deps) {
      const [from, to] = [boxes.get(dep), boxes.get(id)];
      if (!from || !to) continue;
      const link = { from, to, points: [] };
      links.push(link);
      graph.setEdge(from.name, to.name, link);
    }
  }
  layout(graph);
  const all = [...boxes.values(), ...links.flatMap(({ points }) => points)];
  return {
    width: Math.max(...all.map(({ x }) => x)) + BOX.width / 2 + 16,
    height: Math.max(...all.map(({ y }) => y)) + BOX.height / 2 + 16,
    centres: boxes,
    edges: links.map(({ from, to, points }) => {
      const bends = points.length > 3 ? points.slice(1, -1) : [];
      return curve([{ ...from, y: from.y + BOX.height / 2 }, ...bends, { ...to, y: to.y - BOX.height / 2 }]);
    }),
  };
}

function curve(points: Point[]): string {
  const parts = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${x},${y}`;
    const middle = (before.y + y) / 2;
    return `C${before.x},${middle} ${x},${middle} ${x},${y}`;
  });
  return parts.join('');
}

export function PlanGraph({ run, selected }: { run: RunView; selected: string | undefined }): ReactNode {
  const path = groupsAround(selected ?? '')
    .reverse()
    .flatMap((id) => run.steps.find((step) => step.id === id) ?? []);
  const within = path.at(-1)?.id;
  const all = useMemo(() => shapesOf(run.steps, within), [run.seq, within]);
  const shapes = around(all, selected);
  const structure = JSON.stringify(shapes.map(({ id, deps }) => [id, deps]));
  const { width, height, centres, edges } = useMemo(() => draw(shapes), [structure]);
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(Infinity);
  const zoom = Math.max(SMALLEST_SCALE, Math.min(1, room / width));
  const focus = shapes.find((shape) => holds(shape, selected))?.id;

  useEffect(() => {
    const observer = new ResizeObserver(() => setRoom(frame.current?.clientWidth ?? Infinity));
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  useEffect(() => {
    const centre = centres.get(focus ?? '');
    const view = frame.current;
    if (centre)
      view?.scrollTo(centre.x * zoom - view.clientWidth / 2, centre.y * zoom - view.clientHeight / 2);
  }, [focus, centres, zoom]);

  return (
    <>
      {path[0] && (
        <p className="muted">
          <StepLink step={path[0].id}>The plan</StepLink>
          {path.map((group) => (
            <span key={group.id}>
              {' › '}
              <StepLink step={group.id}>{oneLine(withItem(nameOf(group.id), group.item))}</StepLink>
              {group.round !== undefined && `, ${roundText(group)}`}
            </span>
          ))}
        </p>
      )}
      {shapes.length < all.length && (
        <p className="muted">
          The {shapes.length} steps nearest to <code>{selected}</code>. Choose another to move, or find it
          under Steps.
        </p>
      )}
      <div className="graph" ref={frame}>
        <div style={{ width, height, zoom }}>
          <svg width={width} height={height} aria-hidden>
            {edges.map((edge, index) => (
              <path key={index} d={edge} />
            ))}
          </svg>
          {shapes.map((shape) => (
            <Box key={shape.id} shape={shape} at={centres.get(shape.id)} current={shape.id === focus} />
          ))}
        </div>
      </div>
    </>
  );
}

function Box({ shape, at, current }: { shape: Shape; at?: Point; current: boolean }): ReactNode {
  if (!at) return null;
  const { step, members, isBundle } = shape;
  const done = members.filter(isDone).length;
  const many = members.length > 0;
  const marks = isBundle ? (members.map(marksOf).find(({ length }) => length > 0) ?? []) : marksOf(step);
  const round = !isBundle && step.round !== undefined && `round ${step.round}`;
  const time = step.superseded ? 'replaced' : step.startedAt ? <Took of={step} /> : step.type;
  const detail = round || (many ? `${done}/${members.length}` : time);
  return (
    <StepLink
      className={`node ${toneOf(step, marks)}${many ? ' many' : ''}${step.superseded ? ' superseded' : ''}`}
      step={step.id}
      title={step.description ?? step.id}
      aria-current={current}
      data-row
      style={{ ...BOX, left: at.x - BOX.width / 2, top: at.y - BOX.height / 2 }}
    >
      <strong className="clip">
        {isBundle ? count(members.length, 'step') : nameOf(step.id)}
        {!isBundle && step.agent && <small> {step.agent}</small>}
        {step.finally && <small> finally</small>}
      </strong>
      <small className="clip">
        <span>{marks.join(', ') || (step.sleep ? 'sleeping' : step.status)}</span> · {detail}
      </small>
    </StepLink>
  );
}
