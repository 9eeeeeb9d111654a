import { range } from './measure.js';

export const COMMAND = 'echo done';

const bash = (id, deps) => ({ id, type: 'bash', command: COMMAND, effect: 'once', deps });

export const bashChain = (steps) => ({
  steps: range(steps).map((n) => bash(`s${n}`, n > 0 ? [`s${n - 1}`] : [])),
});

export const bashFan = (steps) => ({ maxParallel: steps, steps: range(steps).map((n) => bash(`s${n}`, [])) });

/** Each step adds one to the step before, so the output is the number of steps. */
export const calcChain = (steps) => ({
  steps: range(steps).map((n) => {
    const expression = n > 0 ? `{{s${n - 1}}} + 1` : '0 + 1';
    return { id: `s${n}`, type: 'tool', tool: 'calc', args: { expression } };
  }),
});

/** Doubles each number below `count`. */
export const calcList = (count) => ({
  steps: [
    { id: 'double', type: 'tool', tool: 'calc', forEach: range(count), args: { expression: '{{item}} * 2' } },
  ],
});
