import { checkSeed } from './carry-properties.js';

const FIRST_SEED = Number(process.env.CARRY_SEED ?? 1);
const SEEDS = Array.from({ length: Number(process.env.CARRY_RUNS ?? 6) }, (_, n) => FIRST_SEED + n);

test.each(SEEDS)(
  "a restore, its undo and an apply lose nothing of the user's, with seed %i",
  async (seed) => {
    const { restored, merged, collided, conflicts } = await checkSeed(seed);
    expect(restored + merged + collided + conflicts).toBeGreaterThan(0);
  },
);
