// The form controls for declared values: a flow's inputs, and an approval's fields.
import { type ReactNode, useState } from 'react';
import { readNumber } from '../core/exact-number.js';
import type { Json, JsonObject } from '../core/json.js';
import { asText } from '../core/plan/references.js';
import type { Input } from '../core/plan/schema.js';
import { describeInput } from '../core/view/inputs.js';
import type { Draft, Values } from './data/drafts.js';
import { oneLine, parseJson, textOf, visible } from './format.js';

const nameIn = (name: string): string => `input.${name}`;

/** A value as its control holds it. */
function controlText({ type, enum: choices }: Input, value: Json | undefined): string {
  if (type === 'boolean') return value === true ? 'on' : '';
  if (value === undefined) return '';
  return choices ? asText(value) : textOf(value);
}

/** A draft that holds these values. */
export function draftOf(declared: Record<string, Input>, values: JsonObject): Values {
  const given = Object.entries(declared).filter(([name]) => Object.hasOwn(values, name));
  return Object.fromEntries(given.map(([name, input]) => [nameIn(name), controlText(input, values[name])]));
}

/** The values that differ from their defaults. The service has the last word on them. */
export function valuesOf(declared: Record<string, Input>, draft: Draft): JsonObject {
  const entries = Object.entries(declared).flatMap(([name, input]): [string, Json][] => {
    const usual = controlText(input, input.default);
    const [{ type }, text] = [input, draft.read(nameIn(name), usual)];
    if (input.default !== undefined && text === usual) return [];
    if (type === 'boolean') return [[name, text !== '']];
    if (type === 'string') return [[name, text]];
    const isNumber = type === 'number' || type === 'integer';
    return text === '' ? [] : [[name, isNumber ? (readNumber(text) ?? text) : parseJson(name, text)]];
  });
  return Object.fromEntries(entries);
}

export function InputFields({ of: declared, draft }: { of: Record<string, Input>; draft: Draft }): ReactNode {
  return Object.entries(declared).map(([name, input]) => (
    <InputField key={name} {...{ name, input, draft }} />
  ));
}

interface Props {
  name: string;
  input: Input;
  draft: Draft;
}

function InputField(props: Props): ReactNode {
  const { name, input, draft } = props;
  const { type, description = '', default: given } = input;
  if (type === 'boolean') {
    return (
      <label className="check">
        <input type="checkbox" {...draft.check(nameIn(name), given === true)} />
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
      <Control {...props} />
      <small>{visible([description, rule].filter(Boolean).join(' · '))}</small>
    </label>
  );
}

function Control({ name, input, draft }: Props): ReactNode {
  const { type, default: given, enum: choices, minimum, maximum } = input;
  const shared = { ...draft.field(nameIn(name), controlText(input, given)), required: given === undefined };
  const [isLong] = useState(shared.value.includes('\n'));
  if (choices) {
    return (
      <select {...shared}>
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
  if (type === 'string' && !isLong) return <input {...shared} type="text" />;
  const rows = Math.min(12, shared.value.split('\n').length + 1);
  return <textarea {...shared} className="mono" rows={rows} placeholder={`A JSON ${type}`} />;
}
