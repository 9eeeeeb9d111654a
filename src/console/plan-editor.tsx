import { type ReactNode, useId, useMemo, useRef } from 'react';
import { isNode, LineCounter, parseDocument } from 'yaml';
import { describeProblem } from '../core/api/request-error.js';
import { isObject, type JsonObject } from '../core/json.js';
import { parsePath } from '../core/plan/path.js';
import type { Problem } from '../core/plan/schema.js';
import { readYaml } from '../core/yaml-text.js';
import { useSettled } from './data/clock.js';
import type { Draft } from './data/drafts.js';
import { useAsk } from './data/queries.js';
import { visible } from './format.js';

interface Fault {
  line: number;
  message: string;
}

/** Throws if the text is no plan at all. */
export function planOf(text: string): JsonObject {
  const [fault] = faultsOf(text, []);
  if (fault) throw new Error(`Nothing was sent. Line ${fault.line}: ${fault.message}`);
  const plan = readYaml(text);
  if (!isObject(plan)) throw new Error('Nothing was sent: a plan needs "steps".');
  return plan;
}

/** What the service finds wrong with a whole plan, as it is typed. */
export function useProblems(text: string, enabled: boolean): Problem[] {
  const settled = useSettled(text);
  const { data } = useAsk(['problems', settled], (client) => client.validate(planOf(settled)), {
    enabled,
    isPreview: true,
  });
  return (enabled && settled === text && data?.errors) || [];
}

/** A problem whose field is missing stands at the nearest one that is there. */
function faultsOf(text: string, problems: Problem[]): Fault[] {
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false });
  const lineAt = (offset = 0): number => lineCounter.linePos(offset).line;
  if (document.errors.length > 0)
    return document.errors.slice(0, 1).map(({ pos, message }) => ({ line: lineAt(pos[0]), message }));
  return problems.map((problem) => {
    const path = problem.file === undefined ? parsePath(problem.path.replace(/^(edit|plan)\b\.?/, '')) : [];
    const nodes = path.map((_, index): unknown => document.getIn(path.slice(0, index + 1), true));
    const message = problem.file === undefined ? problem.message : describeProblem(problem);
    return { line: lineAt(nodes.findLast(isNode)?.range?.[0]), message };
  });
}

export function PlanEditor({
  field,
  problems,
}: {
  field: ReturnType<Draft['field']>;
  problems: Problem[];
}): ReactNode {
  const id = useId();
  const area = useRef<HTMLTextAreaElement>(null);
  const lines = field.value.split('\n');
  const faults = useMemo(() => faultsOf(field.value, problems), [field.value, JSON.stringify(problems)]);
  function goTo(line: number): void {
    const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
    area.current?.focus({ preventScroll: true });
    area.current?.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    area.current?.previousElementSibling?.children[line - 1]?.scrollIntoView({ block: 'nearest' });
  }
  return (
    <div className="stack tight">
      <label htmlFor={id}>Plan (YAML)</label>
      <div className="editor mono">
        <div aria-hidden>
          {lines.map((_, index) => (
            <div key={index} className={faults.some(({ line }) => line === index + 1) ? 'failed' : undefined}>
              {index + 1}
            </div>
          ))}
        </div>
        <textarea
          {...field}
          id={id}
          ref={area}
          rows={lines.length + 1}
          wrap="off"
          spellCheck={false}
          autoCapitalize="off"
          aria-invalid={faults.length > 0}
          aria-describedby={`${id}-faults`}
        />
      </div>
      <div id={`${id}-faults`} className="faults" aria-live="polite">
        {faults.map(({ line, message }, index) => (
          <button key={index} type="button" onClick={() => goTo(line)}>
            <strong>Line {line}:</strong> {visible(message)}
          </button>
        ))}
      </div>
    </div>
  );
}
