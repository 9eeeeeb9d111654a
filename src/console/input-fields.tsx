// The form controls for declared values: a flow's inputs, and an approval's fields.
import type { ReactNode } from 'react';
import { readNumber } from '../core/exact-number.js';
import type { Json, JsonObject } from '../core/json.js';
import { asText } from '../core/plan/references.js';
import type { Input } from '../core/plan/schema.js';
import { describeInput } from '../core/view/inputs.js';
import { oneLine, parseJson, textOf, visible } from './format.js';

/** What a form's `InputField`s hold. The service has the last word on them. */
export function valuesOf(declared: Record<string, Input>, read: (name: string) => string): JsonObject {
  const entries = Object.entries(declared).flatMap(([name, { type }]): [string, Json][] => {
    const text = read(`input.${name}`);
    if (type === 'boolean') return [[name, text !== '']];
    if (type === 'string') return [[name, text]];
    const isNumber = type === 'number' || type === 'integer';
    return text === '' ? [] : [[name, isNumber ? (readNumber(text) ?? text) : parseJson(name, text)]];
  });
  return Object.fromEntries(entries);
}

export function InputField({ name, input }: { name: string; input: Input }): ReactNode {
  const { type, description = '', default: given } = input;
  if (type === 'boolean') {
    return (
      <label className="check">
        <input type="checkbox" name={`input.${name}`} defaultChecked={given === true} />
        {oneLine(name)} <small>{visible(description)}</small>
      </label>
    );
  }
  // A browser would match a pattern by backtracking, and in another syntax, so it is only shown.
  const hasRule = !input.enum && (input.pattern ?? input.minimum ?? input.maximum) !== undefined;
  const rule = hasRule ? `Takes ${describeInput(input)}` : '';
  return (
    <label>
      {oneLine(name)}
      <Control name={`input.${name}`} input={input} />
      <small>{visible([description, rule].filter(Boolean).join(' · '))}</small>
    </label>
  );
}

function Control({ name, input }: { name: string; input: Input }): ReactNode {
  const { type, default: given, enum: choices, minimum, maximum } = input;
  const text = given === undefined ? '' : textOf(given);
  const shared = { name, required: given === undefined, defaultValue: text };
  if (choices) {
    return (
      <select {...shared} defaultValue={given === undefined ? '' : asText(given)}>
        {given === undefined && <option value="">Choose…</option>}
        {choices.map(asText).map((choice) => (
          <option key={choice} value={choice}>
            {oneLine(choice)}
          </option>
        ))}
      </select>
    );
  }
  if (type === 'number') return <input {...shared} type="number" step="any" min={minimum} max={maximum} />;
  if (type === 'integer')
    return <input {...shared} type="number" step={1} min={minimum && Math.ceil(minimum)} max={maximum} />;
  if (type === 'string' && !text.includes('\n')) return <input {...shared} type="text" />;
  const rows = Math.min(12, text.split('\n').length + 1);
  return <textarea {...shared} className="mono" rows={rows} placeholder={`A JSON ${type}`} />;
}
