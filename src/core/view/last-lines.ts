import { clip } from '../text.js';

const LINE_CHARS = 300;
/** A terminal's control sequences: those that set a title or a link, those with parameters, and the short ones. */
const ESCAPES = new RegExp(
  String.raw`\x1b(\][^\x07\x1b]*(\x07|\x1b\\)?|\[[0-?]*[ -/]*[@-~]?|[ -/]*[0-~]?)`,
  'g',
);
const TO_LINE_START = new RegExp(String.raw`\r|\x1b\[[01]?G`);

/** The lines of a command's output that are not blank, each as it was last redrawn, and without escape codes. */
export function shownLines(printed: string): string[] {
  return printed.split('\n').flatMap((line) => {
    const drawings = line.split(TO_LINE_START).map((drawing) => drawing.replace(ESCAPES, '').trimEnd());
    return drawings.findLast((drawing) => drawing !== '') ?? [];
  });
}

export function lastLines(printed: string, count: number): string[] {
  return shownLines(printed)
    .slice(-count)
    .map((line) => clip(line, LINE_CHARS));
}
