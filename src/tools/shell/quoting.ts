import { inSingleQuotes } from '../../core/text.js';
import type { ShellPosition } from './positions.js';

const PLAIN = /^[\w./:@%+-]+$/;
const RESERVED_WORDS =
  'if then else elif fi case esac for select while until do done in function time coproc';
/** Controls and direction marks, which could disguise a command on a screen. */
const HIDDEN = /[^\P{Cc}\t\n]|\p{Bidi_Control}/u;

/** A `$'…'` word on one line. Bash 3.2 has no `\u`, so controls are written as bytes. */
export function oneLineLiteral(value: string): string {
  const escaped = value.replace(/[\\'\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    if (character === '\n') return '\\n';
    if (character === '\\' || character === "'") return `\\${character}`;
    return Buffer.from(character).toString('hex').replace(/../g, '\\x$&');
  });
  return `$'${escaped}'`;
}

function escapeDocument(text: string): string {
  return text.replace(/[\\$`]/g, '\\$&');
}

/** Expands a variable to exactly its text. */
export function expansionAt(place: ShellPosition, variable: string): string {
  const expansion = `\${${variable}}`;
  switch (place.quoting) {
    case 'bare':
      return `"${expansion}"`;
    case 'single':
      return `'"${expansion}"'`;
    case 'ansi':
      return `'"${expansion}"$'`;
    default:
      return expansion;
  }
}

/** Writes a value so that bash reads exactly its text. Undefined where bash's versions agree on no way to. */
export function literalAt(place: ShellPosition, value: string, nextCharacter: string): string | undefined {
  if (place.operand) return /^\w[\w.-]*$/.test(value) ? value : undefined;
  // A here-document drops a backslash and newline even from the single quotes of a command inside it.
  const needsEscapes = HIDDEN.test(value) || /\\(\n|$)/.test(value);
  switch (place.quoting) {
    case 'single':
      return needsEscapes ? `'${oneLineLiteral(value)}'` : inSingleQuotes(value);
    case 'ansi':
      // Closing the quotes keeps an unfinished escape such as `\x4` from reaching into the value.
      return `'${oneLineLiteral(value).slice(0, -1)}'$'`;
    case 'double':
      return needsEscapes ? `"${oneLineLiteral(value)}"` : value.replace(/[\\$`"]/g, '\\$&');
    case 'document':
      return escapeDocument(value);
    case 'raw_document':
      return value;
    default: {
      const isDescriptor = /^[<>]/.test(nextCharacter);
      const isReserved = RESERVED_WORDS.split(' ').includes(value);
      if (place.plain && PLAIN.test(value) && !isDescriptor && !isReserved) return value;
      return needsEscapes ? oneLineLiteral(value) : `'${inSingleQuotes(value)}'`;
    }
  }
}
