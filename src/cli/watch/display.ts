import type { RunEvent } from '../../core/view/events.js';
import type { RunView } from '../../core/view/schema.js';
import type { Colour } from '../output.js';
import type { Tails } from './tails.js';

/** How a run's progress reaches standard error. */
export interface Display {
  event(event: RunEvent): void;
  /** Lines that stay, in their place among those of the events. */
  add(text: string): void;
  /** `tails` is undefined until the events have caught up with the present. */
  draw(run: RunView, tails?: Tails): void;
  /** Prints text that stays, above anything that is redrawn. */
  say(text: string, colour?: Colour): void;
  /** Leaves what was drawn where it is, so that other text can follow it. */
  release(): void;
}
