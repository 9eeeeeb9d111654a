/**
 * Chance, as a list that fast-check can shrink. A roll of 0, and every roll after the list is used up,
 * takes the first choice. That is always the kindest one, so every simulated run must come to an end.
 */
export class Dice {
  private next = 0;

  constructor(private readonly rolls: number[]) {}

  /** The same rolls from another place, for another run. */
  from(place) {
    return new Dice(this.rolls.slice(place));
  }

  below(bound) {
    return (this.rolls[this.next++] ?? 0) % bound;
  }

  oneIn(odds) {
    return this.below(odds) === odds - 1;
  }

  pick(choices) {
    return choices[this.below(choices.length)];
  }

  /** Calls one of the `[weight, action]` pairs. */
  choose(...choices) {
    let roll = this.below(choices.reduce((sum, [weight]) => sum + weight, 0));
    return choices.find(([weight]) => (roll -= weight) < 0)[1]();
  }
}
