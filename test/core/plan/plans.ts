import { validatePlan } from '../../../src/core/plan/validate.js';

export const bash = (id, more = {}) => ({ id, type: 'bash', command: 'true', ...more });
export const echo = (id, text, more = {}) => bash(id, { command: `echo ${text}`, ...more });
export const group = (id, steps, more = {}) => ({ id, type: 'group', steps, ...more });
export const call = (id, definition, more = {}) => ({ id, type: 'flow', flow: 'sub', definition, ...more });

export const validate = (plan, options = {}) => validatePlan(plan, { tools: new Map(), ...options });
export const errorsOf = (plan, options?) =>
  validate(plan, options).errors.map(({ code, path, message }) => `${code} ${path}: ${message}`);

export function checked(plan) {
  expect(errorsOf(plan)).toEqual([]);
  return validate(plan).checked;
}
