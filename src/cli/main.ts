import { runCommandLine } from './program.js';

/** The `belay` command. The build writes the file that calls this. */
export async function main(): Promise<never> {
  // A reader that has seen enough, as in `belay logs RUN | head`, is no failure.
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code === 'EPIPE') process.exit(process.exitCode ?? 0);
    process.stderr.write(`error: cannot write the output: ${error.message}\n`);
    process.exit(1);
  });
  // Progress that nobody reads must not stop the result.
  process.stderr.on('error', () => {});

  process.exitCode = await runCommandLine(process.argv.slice(2));

  // Exit at once, whatever connections are still open, but only after a slow pipe has taken everything.
  for (const stream of [process.stdout, process.stderr])
    await new Promise((resolve) => stream.write('', resolve));
  process.exit();
}
