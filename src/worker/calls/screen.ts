// What a terminal would show of a command's output: no colours, and each redrawn line as it was left.
/* eslint-disable no-control-regex */

/** A CSI sequence with its argument and letter, a title or link, any other escape, or a control character but tab. */
const CONTROL =
  /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b[\]P^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]|[\x00-\x08\x0a-\x1f\x7f]/g;
const DRAWS = /[\x00-\x08\x0b-\x1f\x7f]/;
/** A longer line has wrapped, and nothing redraws it. */
const WIDEST = 2000;
/** How far the cursor may go past the end of a line. */
const COLUMNS = 120;
const WARNING = /\b(?:warning|error):|\bWARN\b/i;
const MOST_RESCUED = 20;

/** Whether a text was written for a terminal. CRLF alone says nothing. */
export function isDrawn(text: string): boolean {
  return /\x1b\[|\r(?!\n)/.test(text);
}

/** The screen is as tall as the output, and what a program clears from all of it stays, as in the scrollback. */
export function screenOf(printed: string): string {
  if (!DRAWS.test(printed)) return printed;
  const screen = new Screen();
  let done = 0;
  for (const { 0: control, 1: argument, 2: letter, index } of printed.matchAll(CONTROL)) {
    screen.write(printed.slice(done, index));
    screen.obey(letter ?? control, Number.parseInt(argument ?? '', 10) || 0);
    done = index + control.length;
  }
  screen.write(printed.slice(done));
  return screen.text();
}

class Screen {
  private readonly lines = [''];
  /** Warnings that were drawn over. A person might have caught them, and a model cannot. */
  private readonly erased = new Set<string>();
  private row = 0;
  private column = 0;
  private saved = { row: 0, column: 0 };

  write(text: string): void {
    if (text === '') return;
    if (this.column !== this.line.length && this.line.length > WIDEST) this.moveTo(this.lines.length, 0);
    const { line, column } = this;
    if (column >= line.length) this.lines[this.row] = line.padEnd(column) + text;
    else this.redraw(line.slice(0, column) + text + line.slice(column + text.length));
    this.column += text.length;
  }

  /** `code` is a control character, an escape, or the letter of a CSI sequence with its `argument`. */
  obey(code: string, argument: number): void {
    const { row, column } = this;
    const count = Math.max(1, argument);
    switch (code) {
      case '\n':
        return this.moveTo(row + 1, 0);
      case '\r':
        return this.moveTo(row, 0);
      case '\b':
      case 'D':
        return this.moveTo(row, column - count);
      case 'C':
        return this.moveTo(row, column + count);
      case 'G':
        return this.moveTo(row, count - 1);
      case 'A':
      case 'F':
        return this.moveTo(row - count, code === 'A' ? column : 0);
      case 'B':
      case 'E':
        return this.moveTo(row + count, code === 'B' ? column : 0);
      case 'H':
        return this.moveTo(this.lines.length - (this.lines.at(-1) ? 0 : 1), 0);
      case 's':
      case '\x1b7':
        return void (this.saved = { row, column });
      case 'u':
      case '\x1b8':
        return this.moveTo(this.saved.row, this.saved.column);
      case 'K':
        return this.redraw(
          argument === 0 ? this.line.slice(0, column) : argument === 1 ? this.line.slice(column + 1) : '',
        );
      case 'J':
        if (argument !== 0) return;
        for (const line of this.lines.splice(row + 1)) this.rescue(line);
        return this.obey('K', 0);
    }
  }

  text(): string {
    const shown = this.lines.map((line) => line.trimEnd()).join('\n');
    const lost = [...this.erased].filter((line) => !shown.includes(line));
    return lost.length > 0 ? `${shown.trimEnd()}\n[Drawn over:]\n${lost.join('\n')}` : shown;
  }

  private get line(): string {
    return this.lines[this.row] ?? '';
  }

  private moveTo(row: number, column: number): void {
    this.row = Math.max(0, Math.min(row, this.lines.length));
    this.lines[this.row] ??= '';
    this.column = Math.max(0, Math.min(column, Math.max(this.line.length, COLUMNS)));
  }

  private redraw(line: string): void {
    if (this.line.length > WIDEST) return;
    if (this.column === 0 || line === '') this.rescue(this.line);
    this.lines[this.row] = line;
  }

  private rescue(line: string): void {
    if (this.erased.size < MOST_RESCUED && WARNING.test(line)) this.erased.add(line.trim());
  }
}
