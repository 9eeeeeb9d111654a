import { z } from 'zod';
import { type ExactNumber, fitsDouble, jsonSpelling, readNumber } from '../core/exact-number.js';
import { CallFailure } from '../core/run/call.js';
import { needThread, threaded } from '../platform/threads.js';
import type { Tool } from './tool.js';

/** A bracketed list without spaces, a name such as `s3` or `utf-8`, or digits with what joins them. */
const TOKEN =
  /\[[-+\d.,e]+\]|[\p{Script=Latin}_][\p{Script=Latin}\w]*(?:[-.]\d\w*)*|(?:(?<![\p{Script=Latin}\d)%-])-[$€£]?)?(?:\d|(?<![\p{L}\d.])\.\d)(?:\d|[.,]\d|,[-+]?\.?\d|(?<=\d)e[-+]?\d)*/giu;
const NUMBER = /^[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?$/i;
const QUICK_CHARS = 20_000;
const THOUSANDS = /^-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$/;

/**
 * `1,2,3` is three numbers and `1,000` is one, but `[100,200]` is two. A hyphen between numbers, as in `3-5`,
 * is no sign. Digits in a name (`s3`) or a version (`1.2.3`) are no number; a unit may follow one (`5kg`).
 */
export function numbersIn(text: string): (number | ExactNumber)[] {
  return [...text.replaceAll('−', '-').matchAll(TOKEN)].flatMap(([token]) => {
    const digits = token.replace(/[[\]$€£]/g, '');
    const isOne = THOUSANDS.test(digits) && (!token.startsWith('[') || /,0/.test(digits));
    // No number is written `000` or `050`, so such a group belongs to the one before it, even in a list.
    const parts = (isOne ? digits.replaceAll(',', '') : digits.replace(/,(?=0\d\d(?!\d))/g, '')).split(',');
    return parts.filter((part) => NUMBER.test(part)).map(finite);
  });
}

/** The amount counts here, not its spelling: 3.50 is 3.5. Digits that a double would lose are kept. */
function finite(written: string): number | ExactNumber {
  const value = Number(written);
  if (Number.isFinite(value))
    return fitsDouble(written) ? value || 0 : (readNumber(jsonSpelling(written)) ?? value);
  throw new CallFailure(
    'tool_failed',
    `numbers: ${written.slice(0, 40)} is too large; the limit is about 1.8e308`,
  );
}

const input = z.strictObject({ text: z.string() });

export const numbersTool: Tool<z.infer<typeof input>> = {
  name: 'numbers',
  description: 'Lists the numbers written in digits in a text.',
  input,
  effect: 'read',
  pure: true,
  run: ({ text }, { signal }) => listAnywhere(signal, text),
};

const listAnywhere = threaded(import.meta.url, { listNumbers }, { what: 'numbers' });

export function listNumbers(text: string): ReturnType<typeof numbersIn> {
  if (text.length > QUICK_CHARS) needThread();
  return numbersIn(text);
}
