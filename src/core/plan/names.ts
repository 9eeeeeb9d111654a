// What the references and conditions at one place of a plan can name, and what is wrong where they name something else.
import { isObject } from '../json.js';
import { BadCondition, type CelUse, conditionNames } from './condition.js';
import type { Finding } from './issues.js';
import { suggest } from './nearest.js';
import type { Path } from './path.js';
import { parseTemplate } from './references.js';

const SUGGESTIONS = 50;
const RUN_KEYS = ['id', 'dir', 'usage'];
const ENDING_KEYS = ['status', 'stopReason', 'error'];
const IN_ROUNDS = ', in its rounds, which "when" and "forEach" come before';
const GIVEN_BY = new Map([
  ['item', 'forEach'],
  ['index', 'forEach'],
  ['iteration', 'until'],
  ['previous', 'until'],
]);

export interface Visible {
  /** The ids of each list of steps around the place, innermost first. */
  steps: ReadonlySet<string>[];
  inputs: ReadonlySet<string>;
  forEach: boolean;
  until: boolean;
  finally: boolean;
  /** Why a step that the plan has cannot be named here. */
  whyHidden?: (id: string) => string | undefined;
}

/** A step that is named, and how many groups further out it is. */
export interface Named {
  id: string;
  depth: number;
  at: Path;
  /** A condition names it, and whether for more than its status. */
  condition?: 'status' | 'output';
}

/** Every string in a value, with its path. */
export function* stringsIn(value: unknown, at: Path): Generator<[string, Path]> {
  if (typeof value === 'string') yield [value, at];
  else if (Array.isArray(value) || isObject(value)) {
    for (const [key, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
      yield* stringsIn(part, [...at, key]);
    }
  }
}

/** Reads the names in a plan's texts. It trusts no field's type. */
export class NameReader {
  readonly findings: Finding[] = [];
  namesRun = false;
  /** How often `previous` has been named so far. */
  previous = 0;

  report(code: string, at: Path, message: string): void {
    this.findings.push({ code, at, message });
  }

  *inDeps(value: unknown, base: Path, visible: Visible): Generator<Named> {
    for (const [id, at] of stringsIn(value, base)) {
      const advice = /[,\s]/.test(id) ? ' (write several as a list: [a, b])' : '';
      yield* this.step(id, at, visible, 'unknown_dependency', '', advice);
    }
  }

  *inReferences(value: unknown, base: Path, visible: Visible): Generator<Named> {
    for (const [text, at] of stringsIn(value, base)) {
      for (const part of parseTemplate(text)) {
        if (typeof part === 'string') continue;
        const { root, path } = part;
        const [lead, key] = [`${part.text}: `, path[0]?.toString()];
        // A step's id wins over the names that came after `inputs` and `item`.
        const isStep = root !== 'item' && visible.steps.some((ids) => ids.has(root));
        if (root === 'inputs') this.input(key, at, visible, lead);
        else if (!isStep && (root === 'run' || GIVEN_BY.has(root))) this.name(root, key, at, visible, lead);
        else
          yield* this.step(root, at, visible, 'unknown_reference', lead, ' (write \\{{ for literal braces)');
      }
    }
  }

  *inCondition(source: unknown, at: Path, visible: Visible, use: CelUse = 'condition'): Generator<Named> {
    if (typeof source !== 'string' || source === '') return;
    try {
      const { steps, outputs, inputs, names } = conditionNames(source, use);
      for (const name of inputs) this.input(name, at, visible, '');
      for (const [root = '', key] of [...names].map((name) => name.split('.')))
        this.name(root, key, at, visible, '');
      for (const id of steps) {
        for (const named of this.step(id, at, visible, 'unknown_reference', '', ''))
          yield { ...named, condition: outputs.has(id) ? 'output' : 'status' };
      }
    } catch (error) {
      if (!(error instanceof BadCondition)) throw error;
      this.report('bad_condition', at, error.message);
    }
  }

  private step(id: string, at: Path, visible: Visible, code: string, lead: string, advice: string): Named[] {
    const depth = visible.steps.findIndex((ids) => ids.has(id));
    if (depth >= 0) return [{ id, depth, at }];
    const hidden = visible.whyHidden?.(id);
    const tail = visible.inputs.has(id) ? `; the input is inputs.${id}` : this.hint(id, visible.steps);
    this.report(code, at, lead + (hidden ?? `there is no step "${id}"${tail}${advice}`));
    return [];
  }

  private input(name: string | undefined, at: Path, { inputs }: Visible, lead: string): void {
    if (name === undefined || inputs.has(name)) return;
    const tail = inputs.size > 0 ? this.hint(name, [inputs]) : '; declare it under "inputs"';
    this.report('unknown_reference', at, `${lead}there is no input "${name}"${tail}`);
  }

  private name(root: string, key: string | undefined, at: Path, visible: Visible, lead: string): void {
    const wrong = (why: string): void => this.report('unknown_reference', at, lead + why);
    const field = GIVEN_BY.get(root);
    if (root === 'previous') this.previous++;
    if (field !== undefined) {
      if (!(field === 'forEach' ? visible.forEach : visible.until))
        wrong(`"${root}" exists only inside a step with ${field}${field === 'until' ? IN_ROUNDS : ''}`);
      return;
    }
    this.namesRun = true;
    if (key === undefined || RUN_KEYS.includes(key)) return;
    if (!ENDING_KEYS.includes(key))
      wrong(`"run" has ${RUN_KEYS.join(', ')}, and in "finally" also ${ENDING_KEYS.join(', ')}`);
    else if (!visible.finally) wrong(`run.${key} exists only in "finally", once the run has ended`);
  }

  private hint(word: string, among: ReadonlySet<string>[]): string {
    if (this.findings.length >= SUGGESTIONS) return '';
    return suggest(
      word,
      among.flatMap((names) => [...names]),
    );
  }
}
