// Two graphs in the form of DATA_DIR/dags, made from a seed. Their shapes follow real workflows; their times are drawn.
import { randomFrom } from '../test/chaos/random.js';
import { range } from './measure.js';

/** `build` gets a function that adds a task of between `least` and `most` seconds, and gives its id. */
function generate(name, build) {
  const random = randomFrom(name);
  const tasks = [];
  build((parents, least, most) => {
    const id = `t${tasks.length}`;
    tasks.push({ id, parents, seconds: random.between(100 * least, 100 * most) / 100 });
    return id;
  });
  return { name, tasks };
}

/** A mosaic in three bands: 16 long projections, a burst of short fits for their pairs, and then a narrow tail. */
const montage = generate('generated montage', (task) => {
  const bands = range(3).map(() => {
    const images = range(16).map(() => task([], 200, 900));
    const fits = images.flatMap((a, n) => images.slice(0, n).map((b) => task([a, b], 0.05, 3)));
    const model = task([task(fits, 0.5, 1)], 2, 6);
    const corrected = images.map((image) => task([image, model], 4, 20));
    const mosaic = task([task(corrected, 0.1, 0.3), ...corrected], 3, 8);
    task([mosaic], 4, 10);
    return mosaic;
  });
  task(bands, 15, 25);
});

/** Six samples, each through a chain of stages that has quick reports beside it, with two joins over all samples. */
const pipeline = generate('generated pipeline', (task) => {
  const reports = [];
  const through = (first, stages) =>
    range(stages).reduce((before, n) => {
      const stage = n % 2 === 0 ? task([before], 10, 120) : task([before], 0, 2);
      reports.push(task([stage], 0, 5));
      return stage;
    }, first);
  const index = task([task([], 0, 2)], 5, 20);
  const samples = range(6).map(() => through(task([index], 0, 2), 6));
  const assembly = task(samples, 60, 120);
  const summary = task(
    samples.map((sample) => through(task([sample, assembly], 0, 2), 5)),
    5,
    20,
  );
  task([task([summary, ...range(7).map(() => task([summary], 0, 5))], 0, 2), ...reports], 10, 20);
});

export const GENERATED_GRAPHS = [pipeline, montage];
