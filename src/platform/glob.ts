// picomatch turns a glob into a pattern that backtracks: `*a*a*a*a*a*a*b` takes minutes on one long name.
// So a glob with many choices has that same pattern run by RE2, whose time is linear.
import picomatch from 'picomatch';
import { RE2JS } from 're2js';
import { CallFailure } from '../core/run/call.js';

const MOST_BACKTRACKED_CHOICES = 3;
/** RE2 has no lookahead. These keep a wildcard from matching `.` and `..`, which are the names of no file. */
const NOT_DOTS = /\(\?!(?:\(\?:\^\|\\\/\))?\\\.\{[01],[12]\}\(\?:\\\/\|\$\)\)/g;
/** A star that is a whole name, or ends one after a dot, may not be empty. */
const LAST_STAR = /\(\?=\.\)\[\^\/\]\*\?(?=\\\/|\(\?:\\\/|\)\$$)/g;
const NEGATED = /^\^\(\?!(.*)\)\.\*\$$/s;

/** For paths that are relative, with no `.` or `..` in them. */
export function globMatcher(
  glob: string,
  options: picomatch.PicomatchOptions = {},
): (path: string) => boolean {
  const settings = { ...options, dot: true, noextglob: true };
  const choices = glob.match(/\*+|\{|[\]})]\+/g)?.length ?? 0;
  if (choices <= MOST_BACKTRACKED_CHOICES && !/(?<!\\)(?:\\\\)*\(/.test(glob))
    return picomatch(glob, settings);
  const { source, dotAll } = picomatch.makeRe(glob, settings);
  const negated = NEGATED.exec(source)?.[1];
  const linear = (negated ?? source)
    .replace(NOT_DOTS, '')
    .replace(LAST_STAR, '[^/]+')
    .replaceAll('(?=.)', '');
  try {
    const pattern = RE2JS.compile(linear, dotAll ? RE2JS.DOTALL : 0);
    return (path) => path === glob || pattern.test(path) === (negated === undefined);
  } catch {
    const advice = 'Put a backslash before each bracket that is part of a name, or use fewer wildcards';
    throw new CallFailure('invalid_arguments', `The glob ${JSON.stringify(glob)} cannot be read. ${advice}.`);
  }
}
