import type { ASTNode } from '@marcbachmann/cel-js';
import { readNumber } from '../exact-number.js';
import { own } from '../json.js';
import { BadCondition, type Charge, CHARS_READ } from './condition-cost.js';
import { celNumber, Decimal } from './condition-numbers.js';

export interface Rewritten {
  source: string;
  steps: Set<string>;
  /** Those steps of which it reads more than the status. */
  outputs: Set<string>;
  inputs: Set<string>;
  /** `item`, `index`, `iteration`, `previous`, and `run.KEY`. */
  names: Set<string>;
  /** The literal patterns given to `matches()`. */
  patterns: string[];
}

const LOOPS = new Set(['all', 'exists', 'exists_one', 'filter', 'map']);
export const CONTEXT_NAMES = ['item', 'index', 'iteration', 'previous', 'run'] as const;
const ROOTS = new Set(['steps', 'inputs', 'item']);
/** What a round of a loop costs, besides one operation for each part of its body. */
const ROUND_OPERATIONS = 4;
/** What a function does with the value that it is called on. Any other copies it. */
const SUBJECT_CHARGES: Record<string, Charge | null> = {
  size: 'measured',
  contains: 'compared',
  indexOf: 'compared',
  lastIndexOf: 'compared',
  split: 'divided',
  duration: 'passed',
  startsWith: null,
  endsWith: null,
  bind: null,
  type: null,
  dyn: null,
};

/**
 * Prints a condition again, noting the names that it reads. cel-js lets neither member access nor a built-in
 * be replaced, so the new source calls `json()` wherever text must act as the JSON it holds, and
 * `matchesLinear()` for `matches()`. With `metered`, it also pays for its loops and for the sizes of its operands.
 * That hides their types, so only the source without it is fit for checking.
 */
export function rewrite(ast: ASTNode, { metered = false } = {}): Rewritten {
  const found: Rewritten = {
    source: '',
    steps: new Set(),
    outputs: new Set(),
    inputs: new Set(),
    names: new Set(),
    patterns: [],
  };

  /** The variables of the loops around the place that is being printed. */
  const bound: string[] = [];
  const isFree = (name: string): boolean =>
    CONTEXT_NAMES.some((known) => known === name) && !bound.includes(name);
  const json = (node: ASTNode): string => `json(${print(node)})`;
  const list = (nodes: ASTNode[]): string => nodes.map(print).join(', ');
  const beside = (node: ASTNode, other: ASTNode): string =>
    isNumberOrBool(other) ? json(node) : print(node);
  // Two outputs "9" and "10" compare as numbers; beside a quoted literal, text compares as text.
  const ordered = (node: ASTNode, other: ASTNode): string =>
    isText(node) || isText(other) ? print(node) : json(node);

  let printed = 0;
  const paying = (charge: Charge | null, source: string): string =>
    metered && charge ? `${charge}(${source})` : source;
  /** Comparing with a literal costs no more than the literal is long. */
  const comparison = (sign: string, [a, b]: [ASTNode, ASTNode], side: typeof beside): string =>
    `(${paying(isShort(a) || isShort(b) ? null : 'compared', side(a, b))} ${sign} ${side(b, a)})`;
  const operand = (charge: Charge | null, node: ASTNode, source = print(node)): string =>
    paying(isShort(node) ? null : charge, source);

  function owner(node: ASTNode, key: string | undefined): string {
    const step = memberOf(node);
    if (step && isName(step.owner, 'steps') && key !== undefined && key !== 'status' && key !== 'output') {
      throw new BadCondition(`a step has "status" and "output", not "${key}"; did you mean output.${key}?`);
    }
    if (key === undefined || node.op !== 'id') return json(node);
    if (isFree(node.args) && node.args === 'run') found.names.add(`run.${key}`);
    if (node.args !== 'steps' && node.args !== 'inputs') return json(node);
    found[node.args].add(key);
    return node.args;
  }

  function call(name: string, receiver: ASTNode | undefined, args: ASTNode[]): string {
    const [first] = args;
    if (!receiver) {
      if (name === 'has' && first?.op === '.' && args.length === 1)
        return `("${first.args[1]}" in ${owner(...first.args)})`;
      const called = `${name}(${args.map((arg) => operand(chargeOf(name), arg)).join(', ')})`;
      return name === 'int' || name === 'uint' ? `json(${called})` : called;
    }
    if (name === 'matches') {
      if (first?.op === 'value' && typeof first.args === 'string') found.patterns.push(first.args);
      return `${print(receiver)}.matchesLinear(${list(args)})`;
    }
    if ((LOOPS.has(name) || name === 'bind') && first?.op === 'id' && ROOTS.has(first.args)) {
      throw new BadCondition(`"${first.args}" is taken; give the variable of ${name}() another name`);
    }
    if (!LOOPS.has(name) && name !== 'bind') {
      const subject = operand(chargeOf(name), receiver);
      const given = args.map((arg) =>
        name.startsWith('get') ? paying('zoned', print(arg)) : operand('passed', arg),
      );
      return `${subject}.${name}(${given.join(', ')})`;
    }
    const subject = name === 'bind' ? print(receiver) : json(receiver);
    const before = printed;
    bound.push(first?.op === 'id' ? first.args : '');
    const given = list(args);
    bound.pop();
    const each = printed - before + ROUND_OPERATIONS;
    return `${metered && name !== 'bind' ? `looped(${subject}, ${each})` : subject}.${name}(${given})`;
  }

  const forStatus = new Set<ASTNode>();

  function print(node: ASTNode): string {
    printed += isText(node) ? Math.ceil((node.end - node.start) / CHARS_READ) : 1;
    const member = memberOf(node);
    if (member?.key === 'status') forStatus.add(member.owner);
    if (member && isName(member.owner, 'steps') && !forStatus.has(node)) found.outputs.add(member.key);
    switch (node.op) {
      case 'value':
        return literal(node.input.slice(node.start, node.end));
      case 'id':
        if (node.args === 'steps') {
          throw new BadCondition("name the step in the condition itself, as steps.ID or steps['ID']");
        }
        if (isFree(node.args)) found.names.add(node.args);
        return node.args;
      case '.':
        return `${owner(...node.args)}.${node.args[1]}`;
      case '[]':
        return `${owner(node.args[0], memberOf(node)?.key)}[index(${print(node.args[1])})]`;
      case '.?':
      case '[?]':
        throw new BadCondition('optional access is not supported; use has()');
      case 'call':
        return call(node.args[0], undefined, node.args[1]);
      case 'rcall':
        return call(...node.args);
      case 'list':
        return `[${list(node.args)}]`;
      case 'map':
        return `{${node.args.map(([key, value]) => `${print(key)}: ${print(value)}`).join(', ')}}`;
      case '?:':
        return `(${json(node.args[0])} ? ${print(node.args[1])} : ${print(node.args[2])})`;
      case '!_':
        return `(!${json(node.args)})`;
      case '-_':
        return `(-${json(node.args)})`;
      case 'in':
        return `(${print(node.args[0])} in ${paying('searched', json(node.args[1]))})`;
      case '&&':
      case '||':
      case '-':
      case '*':
      case '/':
      case '%':
        return `(${json(node.args[0])} ${node.op} ${json(node.args[1])})`;
      case '<':
      case '<=':
      case '>':
      case '>=':
        return comparison(node.op, node.args, ordered);
      case '+': {
        const [a, b] = node.args;
        return `(${operand('copied', a, beside(a, b))} + ${operand('copied', b, beside(b, a))})`;
      }
      case '==':
      case '!=':
        return comparison(node.op, node.args, beside);
    }
  }

  found.source = print(ast);
  return found;
}

/** A number that a double would change is read as the same number in an output is. */
function literal(written: string): string {
  const digits = written.replace(/u$/i, '');
  const number = readNumber(digits) === undefined ? undefined : celNumber(digits);
  return number instanceof Decimal ? `json("${number.text}")` : written;
}

function chargeOf(name: string): Charge | null {
  const charge = own(SUBJECT_CHARGES, name);
  return charge === undefined ? 'copied' : charge;
}

function isShort(node: ASTNode): boolean {
  return node.op === 'value' && node.end - node.start <= CHARS_READ;
}

function isName(node: ASTNode, name: string): boolean {
  return node.op === 'id' && node.args === name;
}

function isText(node: ASTNode): boolean {
  return node.op === 'value' && typeof node.args === 'string';
}

function memberOf(node: ASTNode): { owner: ASTNode; key: string } | undefined {
  if (node.op === '.') return { owner: node.args[0], key: node.args[1] };
  if (node.op !== '[]') return undefined;
  const [owner, key] = node.args;
  return key.op === 'value' && typeof key.args === 'string' ? { owner, key: key.args } : undefined;
}

function isNumberOrBool(node: ASTNode): boolean {
  if (node.op === 'value') return ['number', 'bigint', 'boolean'].includes(typeof node.args);
  return ['-_', '-', '*', '/', '%'].includes(node.op);
}
