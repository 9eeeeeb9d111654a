// The names under which a client asks for a tier, or for the handoff between them.
import { z } from 'zod';
import { own } from '../../core/json.js';
import { globMatches } from '../../core/text.js';
import { GatewayError } from './errors.js';

const choiceSchema = z.enum(['handoff', 'capable', 'efficient']);
export type Choice = z.infer<typeof choiceSchema>;

export const gatewaySchema = z.strictObject({
  models: z
    .record(z.string().min(1), choiceSchema)
    .optional()
    .describe('What answers to other model names. * stands for any text, and the first match counts.'),
});

export const MODEL_NAMES: Record<string, Choice> = {
  'belay/handoff': 'handoff',
  'belay/capable': 'capable',
  'belay/efficient': 'efficient',
};

export function choiceFor(model: string, mapped: Record<string, Choice>): Choice {
  const choice =
    own(MODEL_NAMES, model) ?? Object.entries(mapped).find(([glob]) => globMatches(glob, model))?.[1];
  if (choice) return choice;
  const advice = `Use ${Object.keys(MODEL_NAMES).join(', ')}, or map the name under "gateway.models" in belay.yaml.`;
  throw new GatewayError(404, `There is no model ${JSON.stringify(model.slice(0, 200))}. ${advice}`, {
    code: 'model_not_found',
    param: 'model',
  });
}
