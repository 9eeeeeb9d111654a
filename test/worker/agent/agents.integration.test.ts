import { faultCases } from './fault-cases.js';
import { handoffCases } from './handoff-cases.js';
import { questionCases } from './question-cases.js';
import { openStage } from './stage.js';
import { stepCases } from './step-cases.js';

const stage = openStage({
  permissions: { approval: 'auto', deny: ['bash(rm *)'], ask: ['bash(touch *)'] },
  handoff: { planningPrompt: 'PLAN FIRST', note: 'YOUR TURN' },
});

describe('an agent step', () => stepCases(stage));
describe('an agent that is stuck', () => questionCases(stage));
describe('the handoff', () => handoffCases(stage));
describe('when calls go wrong', () => faultCases(stage));
