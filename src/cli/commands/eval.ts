import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { RequestError } from '../../core/api/request-error.js';
import type { Context } from '../context.js';
import { evalTable } from '../eval/report.js';
import type { Result } from '../eval/run-case.js';
import type { Case, Strategy } from '../eval/suite.js';
import { BadFile, EXIT, usageError } from '../failure.js';
import { examples, repeated, STRATEGIES } from '../options.js';
import { note, print, printJson } from '../output.js';
import { plural } from '../text.js';

interface EvalOptions {
  strategy?: Strategy[];
  case?: string[];
  workspace?: string;
  keep?: boolean;
  dryRun?: boolean;
}

export function evalCommand(belay: Command, context: Context): void {
  belay
    .command('eval')
    .description('run a suite of goals across strategies, and report what they achieved and cost')
    .argument('<suite>', 'a suite in YAML, JSON or TOML')
    .addOption(new Option('--strategy <names...>', "use these instead of the suite's").choices(STRATEGIES))
    .option('--case <id>', 'run only this case; repeatable', repeated)
    .option('--workspace <folder>', "where the cases' folders are made (default: the first workspace)")
    .option('--keep', "keep the cases' folders")
    .option('--dry-run', 'check the suite and list its runs; needs no service')
    .addHelpText('after', examples('belay eval examples/eval/suite.yaml --strategy plan direct'))
    .action(async (file: string, options: EvalOptions) => {
      const runs = (await casesOf(context, file, options.case)).flatMap((one) =>
        [...new Set<Strategy>(options.strategy ?? one.strategies ?? ['plan'])].map((strategy) => ({
          one,
          strategy,
        })),
      );
      if (!options.dryRun) return evaluate(context, runs, options);
      if (context.json) printJson({ runs: runs.map(({ one, strategy }) => ({ ...one, strategy })) });
      else for (const { one, strategy } of runs) print(`${one.id} (${strategy})`);
    });
}

async function casesOf(context: Context, file: string, wanted: string[] | undefined): Promise<Case[]> {
  const { loadSuite } = await import('../eval/suite.js');
  const cases = await loadSuite(file, (warnings) => context.warn(warnings, file)).catch((error: unknown) => {
    throw error instanceof RequestError ? new BadFile(file, error.errors, 'suite') : error;
  });
  const ids = cases.map(({ id }) => id);
  const unknown = wanted?.find((id) => !ids.includes(id));
  if (unknown !== undefined) throw usageError(`${file} has no case "${unknown}". It has ${ids.join(', ')}.`);
  return cases.filter(({ id }) => wanted?.includes(id) ?? true);
}

async function evaluate(
  context: Context,
  runs: { one: Case; strategy: Strategy }[],
  { workspace, keep = false }: EvalOptions,
): Promise<void> {
  const [{ loadConfig }, { runCase }, { reportOf }] = await Promise.all([
    import('../../service/config/config.js'),
    import('../eval/run-case.js'),
    import('../eval/report.js'),
  ]);
  const { cwd, env, configFile } = context.place;
  const config = await loadConfig({ cwd, env, file: configFile });
  const parent = resolve(workspace ?? config.workspaces[0] ?? '.');
  if (!existsSync(parent)) throw usageError(`There is no folder ${parent}.`);
  const client = await context.client();
  const interrupted = new AbortController();
  process.on('SIGINT', () => interrupted.abort());
  const { signal } = interrupted;

  const { chosenBy, choice } = await client.models();
  if (chosenBy === null) note(`${choice} Until then, only arithmetic can be planned.`, 'yellow');
  // A case's folder is thrown away, so it needs no copy. Only an admin may say so; others approve the changes.
  const isAdmin = (await client.service()).caller.roles.includes('admin');
  const files = isAdmin ? { isolate: false } : { apply: 'ask' as const };
  note(`Evaluating ${plural(runs.length, 'run')}.`, 'dim');
  const results: Result[] = [];
  for (const { one, strategy } of runs) {
    if (signal.aborted) break;
    const result = await runCase(one, strategy, {
      client,
      parent,
      keep,
      files,
      tiers: config.models,
      signal,
    });
    results.push(result);
    const where = [result.run && `, run ${result.run}`, result.folder && `, in ${result.folder}`].join('');
    note(`${one.id} (${strategy}): ${result.passed ? 'passed' : 'failed'}${where}`);
    for (const failure of result.failures) note(`  ${failure}`, 'red');
  }
  const report = reportOf(results);
  if (context.json) printJson({ ...report, passed: report.passed && !signal.aborted });
  else print(evalTable(report));
  if (signal.aborted) context.exitStatus = EXIT.interrupted;
  else if (!report.passed) context.exitStatus = EXIT.failed;
}
