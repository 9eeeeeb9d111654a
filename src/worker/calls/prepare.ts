import { writeJson } from '../../core/json-text.js';
import { isObject, type Json } from '../../core/json.js';
import { LIMITS } from '../../core/limits.js';
import { asksOfItem, evaluateCondition } from '../../core/plan/condition.js';
import { describeValue } from '../../core/plan/issues.js';
import {
  asText,
  lookup,
  parseJson,
  parseTemplate,
  renderJson,
  renderText,
  type Scope,
} from '../../core/plan/references.js';
import type { PrepareCall, Prepared } from '../../core/run/pure-calls.js';
import { CallFailure } from '../../core/run/call.js';
import { putOutput } from '../../platform/store/outputs.js';
import type { Bucket } from '../../platform/store/store.js';
import { meterHere, threaded } from '../../platform/threads.js';
import { faultOfSetting, SETTINGS, type Settings } from '../../core/plan/settings.js';
import { nameOf } from '../../core/plan/step-id.js';
import { loadCelValues, loadScope } from './scope.js';

const MESSAGE_CHARS = 20_000;

/** Works out whether a step runs, for which items, with which settings, and what its gate says. */
export function prepare(bucket: Bucket, call: PrepareCall, stop?: AbortSignal): Promise<Prepared> {
  return prepareAnywhere(stop, bucket, call);
}

const prepareAnywhere = threaded(import.meta.url, { prepareStep }, { what: 'Working out the step' });

export async function prepareStep(bucket: Bucket, call: PrepareCall): Promise<Prepared> {
  const scope = await loadScope(bucket, call.scope);
  const { when, forEach, settings, message } = call;
  if (settings) return { kind: 'ready', settings: fillSettings(settings, scope) };
  const values = await loadCelValues(bucket, call.scope, scope);
  const meter = meterHere();
  const perItem = when !== undefined && forEach !== undefined && asksOfItem(when, meter);
  if (when !== undefined && !perItem && !evaluateCondition(when, values, meter)) return { kind: 'skipped' };
  if (forEach !== undefined) {
    const items = [];
    for (const [index, item] of itemsOf(forEach, scope).entries()) {
      const runs = !perItem || evaluateCondition(when, Object.assign(values, { item, index }), meter);
      items.push(runs ? await putOutput(bucket, item) : null);
    }
    return { kind: 'items', items };
  }
  return {
    kind: 'ready',
    message: message === undefined ? undefined : shorten(messageOf(message, call, scope)),
  };
}

function fillSettings(settings: Settings, scope: Scope): Settings {
  const filled: Settings = {};
  for (const setting of SETTINGS) {
    const template = settings[setting];
    if (template === undefined) continue;
    const text = (filled[setting] = renderText(template, scope).trim());
    const fault = faultOfSetting(setting, text);
    if (fault)
      throw new CallFailure(
        'bad_reference',
        `"${setting}: ${template}" is ${describeValue(text)}: ${fault}.`,
      );
  }
  return filled;
}

/** An unknown output is shown as such, so that nobody takes it for an empty one. */
function messageOf(template: string, call: PrepareCall, scope: Scope): string {
  const unknown = new Set(
    call.scope.steps.flatMap(({ id, output }) => (output?.unknown ? [nameOf(id)] : [])),
  );
  return parseTemplate(template)
    .map((part) =>
      typeof part === 'string' ? part : unknown.has(part.root) ? '(unknown)' : asText(lookup(part, scope)),
    )
    .join('');
}

function listIn(forEach: Json, value: Json): Json | undefined {
  if (isObject(forEach) && isObject(value)) {
    const text = value.lines === null ? '' : asText(value.lines ?? '');
    return text.split(/\r\n|\r|\n/).filter((line) => line.trim() !== '');
  }
  return typeof value === 'string' ? (value.trim() === '' ? [] : parseJson(value)) : value;
}

function itemsOf(forEach: Json, scope: Scope): Json[] {
  const value = renderJson(forEach, scope);
  const list = listIn(forEach, value);
  if (!Array.isArray(list)) {
    const hint =
      typeof value === 'string'
        ? ` A command must print a JSON list, such as ["a", "b"]; for its lines, write {lines: ${writeJson(forEach)}}.`
        : '';
    const message = `forEach needs a list, and ${writeJson(forEach)} is ${describeValue(value)}.${hint}`;
    throw new CallFailure('bad_reference', message);
  }
  if (list.length <= LIMITS.steps) return list;
  throw new CallFailure(
    'limit_exceeded',
    `Its ${list.length} items pass the limit of ${LIMITS.steps} steps.`,
  );
}

function shorten(message: string): string {
  if (message.length <= MESSAGE_CHARS) return message;
  const left = `[${message.length - MESSAGE_CHARS} characters are left out here; the steps' outputs have them]`;
  return `${message.slice(0, MESSAGE_CHARS / 2)}\n${left}\n${message.slice(-MESSAGE_CHARS / 2)}`;
}
