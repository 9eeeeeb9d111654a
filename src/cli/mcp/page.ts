import { z } from 'zod';

const PAGE_CHARS = 20_000;

export const offsetSchema = z
  .int()
  .nonnegative()
  .optional()
  .describe('Of a long text: the character to begin at.');

/** One page of a text of any length, with a line that says how to get the rest. It holds no more than that page. */
export async function readPage(
  pieces: AsyncIterable<string> | Iterable<string>,
  from: number | 'end',
): Promise<string> {
  let [kept, total] = ['', 0];
  for await (const piece of pieces) {
    if (from === 'end') kept = (kept + piece).slice(-PAGE_CHARS);
    else if (kept.length < PAGE_CHARS)
      kept = (kept + piece.slice(Math.max(0, from - total))).slice(0, PAGE_CHARS);
    total += piece.length;
  }
  if (kept.length === total) return kept;
  if (kept === '') return `[The text has only ${total} characters. Give a lower offset.]`;
  // Half a character is not valid text, and some providers refuse a conversation that holds one.
  const text = kept.replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '');
  const start = (from === 'end' ? total - kept.length : from) + (/^[\udc00-\udfff]/.test(kept) ? 1 : 0);
  const end = start + text.length;
  const way =
    end < total
      ? `For more, call again with offset ${end}.`
      : `That is the end. What comes before it begins at offset ${Math.max(0, start - PAGE_CHARS)}.`;
  return `${text}\n[Characters ${start} to ${end} of ${total}. ${way}]`;
}
