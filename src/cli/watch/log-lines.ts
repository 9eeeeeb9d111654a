import type { RunEvent } from '../../core/view/events.js';
import type { LogPiece } from '../../core/view/records.js';

/** A longer line is broken, so that a command that prints no line end cannot fill the memory. */
const LONGEST_LINE = 65_536;
/** A progress bar's every state is a line. A carriage return at the very end may be half of a line end. */
const LINE_END = /\r?\n|\r(?!$)/;
const COLOUR = new RegExp(String.raw`\x1b\[[\d;]*[mK]`, 'g');

/** Makes whole lines of commands' output, each marked with its step and without colours. */
export class LogLines {
  /** By stream: the line that has not ended yet. */
  readonly #partial = new Map<string, { step: string | null; text: string }>();

  constructor(private readonly show: (lines: string) => void) {}

  add({ step, stream, text }: LogPiece): void {
    const lines = ((this.#partial.get(stream)?.text ?? '') + text).split(LINE_END);
    const rest = (lines.at(-1)?.length ?? 0) > LONGEST_LINE ? '' : (lines.pop() ?? '');
    if (rest === '') this.#partial.delete(stream);
    else this.#partial.set(stream, { step, text: rest });
    this.#mark(step, lines);
  }

  /** News of a step ends its last line. */
  event(event: RunEvent): void {
    const owner = 'step' in event ? event.step : 'agent' in event ? event.agent : undefined;
    this.end((step) => step === owner);
  }

  end(which: (step: string | null) => boolean = () => true): void {
    for (const [stream, { step, text }] of this.#partial) {
      if (!which(step)) continue;
      this.#partial.delete(stream);
      this.#mark(step, [text.replace(/\r$/, '')]);
    }
  }

  #mark(step: string | null, lines: string[]): void {
    if (lines.length > 0)
      this.show(lines.map((line) => `${step ?? '@run'} | ${line.replace(COLOUR, '')}`).join('\n'));
  }
}
