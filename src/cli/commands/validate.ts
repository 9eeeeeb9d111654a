import type { Command } from 'commander';
import type { Problem } from '../../core/plan/schema.js';
import { allSteps } from '../../core/plan/tree.js';
import type { Context } from '../context.js';
import { EXIT, noteWarning, problemLine } from '../failure.js';
import { checkFlowFile } from '../flow-file.js';
import { examples } from '../options.js';
import { note, print, printJson } from '../output.js';
import { plural } from '../text.js';

interface Checked {
  file: string;
  /** What it holds, if it is valid. */
  what: string;
  errors: Problem[];
  warnings: Problem[];
}

export function validateCommand(belay: Command, context: Context): void {
  belay
    .command('validate')
    .description('check flow files, or a config and its flows; needs no service')
    .argument('<files...>', 'flows in YAML, JSON or TOML, or belay.yaml')
    .option('--strict', 'exit with 2 on a warning too')
    .addHelpText(
      'after',
      examples(
        'belay validate flows/*.yaml',
        'belay validate --strict release.yaml',
        'belay validate belay.yaml',
      ),
    )
    .action(async (files: string[], { strict }: { strict?: boolean }) => {
      const results = [];
      for await (const { file, what, errors, warnings } of checkFiles(files, context.place)) {
        results.push({ file, valid: errors.length === 0, errors, warnings });
        if (context.json) continue;
        const doubts = warnings.length > 0 ? `, ${plural(warnings.length, 'warning')}` : '';
        if (errors.length === 0) print(`${file}: valid, ${what}${doubts}`);
        for (const problem of errors) note(problemLine(problem, file));
        for (const warning of warnings) noteWarning(warning, file);
      }
      const valid = results.every((result) => result.valid);
      const errors = results.flatMap(({ file, errors }) => errors.map((problem) => ({ file, ...problem })));
      const warnings = results.flatMap(({ file, warnings }) => warnings.map((one) => ({ file, ...one })));
      if (context.json)
        printJson({ valid, files: results.map(({ file, valid }) => ({ file, valid })), errors, warnings });
      if (!valid || (strict && warnings.length > 0)) context.exitStatus = EXIT.badInput;
    });
}

/** A config is followed by the flows that it registers, checked against it. */
async function* checkFiles(files: string[], place: Context['place']): AsyncGenerator<Checked> {
  const { checkConfigFile, isConfigFile } = await import('../config-file.js');
  const checkFlow = async (file: string, configFile = place.configFile): Promise<Checked> => {
    const { checked, errors, warnings } = await checkFlowFile(file, { ...place, configFile }, 'here');
    return { file, what: plural(checked ? [...allSteps(checked.plan)].length : 0, 'step'), errors, warnings };
  };
  for (const file of files) {
    if (!(await isConfigFile(file, place))) {
      yield await checkFlow(file);
      continue;
    }
    const { flows, errors, warnings } = await checkConfigFile(file, place);
    yield { file, what: `a config with ${plural(flows.length, 'flow')}`, errors, warnings };
    for (const flow of flows) yield await checkFlow(flow, file);
  }
}
