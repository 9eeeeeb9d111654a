/** At most `chars` UTF-16 units, never ending in half a character. */
export function clip(text: string, chars: number): string {
  return text.length <= chars ? text : `${text.slice(0, chars - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** FNV-1a, as eight hex digits. */
export function shortHash(text: string): string {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(16).padStart(8, '0');
}

/** The start of a text on one line, short enough for an event that every call has. */
export function clipLine(text: string, chars = 120): string {
  const start = clip(text.trimStart(), chars * 8);
  return clip(start.replace(/[\s\p{Cc}\p{Cs}\p{Bidi_Control}]+/gu, ' ').trim(), chars);
}

/** `*` stands for any text, and nothing else is special. It never backtracks. */
export function globMatches(glob: string, text: string): boolean {
  const [first = '', ...middle] = glob.split('*');
  const last = middle.pop();
  if (last === undefined) return text === first;
  if (!text.startsWith(first)) return false;
  let at = first.length;
  for (const piece of middle) {
    const found = text.indexOf(piece, at);
    if (found < 0) return false;
    at = found + piece.length;
  }
  return text.length - last.length >= at && text.endsWith(last);
}

/** What was thrown, in words. */
export function errorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** `text` as it must be written between a shell's single quotes. */
export function inSingleQuotes(text: string): string {
  return text.replaceAll("'", "'\\''");
}
