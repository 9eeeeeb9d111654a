import type { JsonObject } from '../../core/json.js';
import type { Plan } from '../../core/plan/schema.js';
import { CallFailure } from '../../core/run/call.js';
import { numbersIn } from '../../tools/numbers.js';

const STATISTICS: [names: RegExp, name: string, expression: string][] = [
  [/^(?:arithmetic )?(?:average|mean|avg)\b/, 'average', 'mean(values)'],
  [/^(?:sum(?: up)?|total|add(?: up| together)?)\b/, 'sum', 'sum(values)'],
  [/^(?:product|multiply)\b/, 'product', 'prod(values)'],
  [/^(?:min|minimum|smallest|lowest)\b/, 'minimum', 'min(values)'],
  [/^(?:max|maximum|largest|biggest|highest|greatest)\b/, 'maximum', 'max(values)'],
  [/^median\b/, 'median', 'median(values)'],
  [/^(?:sample )?(?:standard deviation|std ?dev|stdev|std)\b/, 'sample standard deviation', 'std(values)'],
  [/^(?:sample )?variance\b/, 'sample variance', 'variance(values)'],
  [
    /^population standard deviation\b/,
    'population standard deviation',
    'std(values) * sqrt(1 - 1 / count(values))',
  ],
  [/^population variance\b/, 'population variance', 'variance(values) * (count(values) - 1) / count(values)'],
  [/^range\b/, 'range', 'max(values) - min(values)'],
  [/^(?:count|how many)\b/, 'count', 'count(values)'],
];
const OPENING =
  /^(?:(?:please|can you|could you|compute|calculate|evaluate|find|work out|get|give me|tell me|what is|what['’]?s|how much is|the)\b[ ,:]*)*/;
const BEFORE_LIST = /^(?:[ :]|(?:of|in|for|among|are|the|these|this|my|following|list|numbers?|values?)\b)*/;
const UNSIGNED = /(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?/.source;
/** Numbers, each followed by a separator: `3-5` and `1/2` are not lists. */
const LIST = new RegExp(`^(?:[-+]?${UNSIGNED}(?:(?:[ ,;]|and\\b)+|$))*$`);
const OPERAND = new RegExp(`[1-9]\\d{0,2}(?:,\\d{3})+(?!\\d)(?:\\.\\d+)?|${UNSIGNED}`, 'g');
const OPERATOR_WORDS: [RegExp, string][] = [
  [/\bplus\b/g, '+'],
  [/\bminus\b/g, '-'],
  [/\*\*|\bto the power of\b/g, '^'],
  [/×|\btimes\b|\bmultiplied by\b|(?<=[\d)] )x(?= )/g, '*'],
  [/÷|\bdivided by\b/g, '/'],
];

/** Plans a goal only if it understands every word of it. Otherwise throws a CallFailure. */
export function planOffline(goal: string): Plan {
  const question = goal
    .toLowerCase()
    .replaceAll('−', '-')
    .replace(/\s+/g, ' ')
    .trim()
    .replace(/(?:,? please)? ?=? ?[.?]?$/, '')
    .replace(OPENING, '');
  const plan = planStatistic(question) ?? planArithmetic(question);
  if (plan) return plan;
  const shown = JSON.stringify(goal.length > 200 ? `${goal.slice(0, 200)}…` : goal);
  throw new CallFailure(
    'unsupported_step',
    `the offline planner cannot plan ${shown}: it handles only arithmetic, or one statistic of a list of numbers, ` +
      'as in "Compute average of [1,2,3,4]". To plan other goals, set a provider\'s key, such as ' +
      'ANTHROPIC_API_KEY or OPENAI_API_KEY, or configure a model in belay.yaml: ' +
      'providers: { local: { adapter: openai-compatible, baseUrl: URL } } and models: { capable: [local/MODEL] }',
  );
}

function planStatistic(question: string): Plan | undefined {
  const statistic = STATISTICS.find(([names]) => names.test(question));
  if (!statistic) return undefined;
  const [names, name, expression] = statistic;
  const rest = question.replace(names, '').replace(BEFORE_LIST, '');
  const written = question.startsWith('multiply') ? rest.replace(' by ', ' and ') : rest;
  const list = (/^(?:\[(.*)\]|\((.*)\)|\{(.*)\})$/.exec(written)?.slice(1).join('') ?? written).trim();
  if (!/\d/.test(list)) {
    // "Add a test" and "Count the files" are other work, not sums that lack their numbers.
    if (list !== '' && /^(?:add|count|how many)\b/.test(question)) return undefined;
    throw new CallFailure(
      'missing_numbers',
      `the goal asks for the ${name} but gives no numbers; write them in digits, as in "${name} of [1, 2, 3]"`,
    );
  }
  if (!LIST.test(list) || isAmbiguous(list)) return undefined;
  // Brackets make `100,200` two numbers. So does standing alone: nobody asks for a statistic of one number.
  const isBracketed = written.startsWith('[') || !list.includes(' ');
  // In `[1,200, 3,400]` the commas do two jobs.
  if (isBracketed && list.includes(' ') && /(?<!\d)\d{1,3},[1-9]\d\d(?!\d)/.test(list)) return undefined;
  const text = isBracketed ? `[${list.split(/(?:[ ,;]|and)+/).join(',')}]` : list;
  if (/^(?:std|variance)/.test(expression) && numbersIn(text).length < 2) {
    throw new CallFailure('missing_numbers', `the ${name} needs at least two numbers; the goal gives one`);
  }
  return twoSteps(`the ${name}`, text, { expression, variables: { values: '{{s1}}' } });
}

/** `100,200 and 300` may be two numbers or three, and `1,5; 2,5` may have decimal commas. */
function isAmbiguous(list: string): boolean {
  if (list.includes(';') && /\d,\d/.test(list)) return true;
  return list.includes(' ') && !list.includes(', ') && /(?<![\d,])\d{3}(?:,[1-9]\d\d)+(?![\d.,])/.test(list);
}

function planArithmetic(question: string): Plan | undefined {
  const formula = OPERATOR_WORDS.reduce((text, [words, sign]) => text.replace(words, sign), question);
  if (!isFormula(formula.replace(OPERAND, 'n').replaceAll(' ', '')) || /[^-+*/^().,\de ]/.test(formula)) {
    return undefined;
  }
  const operands: string[] = [];
  const expression = formula.replace(OPERAND, (operand) => `n${operands.push(operand)}`);
  const variables = Object.fromEntries(operands.map((_, index) => [`n${index + 1}`, `{{s1[${index}]}}`]));
  return twoSteps('the expression', operands.join(' '), { expression, variables });
}

/** `shape` has an `n` for each number. */
function isFormula(shape: string): boolean {
  let depth = 0;
  for (const character of shape) {
    depth += Number(character === '(') - Number(character === ')');
    if (depth < 0) return false;
  }
  return depth === 0 && /^[-+(]*n\)*(?:[-+*/^][-+(]*n\)*)+$/.test(shape);
}

function twoSteps(what: string, text: string, args: JsonObject): Plan {
  return {
    rationale: `No model is configured, so the offline planner wrote this plan: load the goal's numbers, then compute ${what}.`,
    steps: [
      { id: 's1', type: 'tool', description: 'Load the numbers', tool: 'numbers', args: { text } },
      { id: 's2', type: 'tool', description: `Compute ${what}`, tool: 'calc', deps: ['s1'], args },
    ],
  };
}
