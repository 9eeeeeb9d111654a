import { spawn } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { shellQuote } from '../../../src/cli/text.js';
import { BELAY, makeWorkspace } from '../../support/service.js';

const CLONE = fileURLToPath(new URL('../../..', import.meta.url));

export type Reader = Awaited<ReturnType<typeof followReadme>>;

/** Each `sh` block, with the `text` block that shows its output. */
function blocksOf(markdown: string) {
  const blocks: { commands: string; shown?: string }[] = [];
  for (const [, language, body] of markdown.matchAll(/^```(sh|text)\n([^]*?)^```$/gm)) {
    if (language === 'sh') blocks.push({ commands: body });
    else blocks[blocks.length - 1].shown = body;
  }
  return blocks;
}

/** One bash that is given an example's README block by block. Only `/tmp/` is replaced, by a fresh folder. */
export async function followReadme(example: string, page = `examples/${example}/README.md`) {
  const blocks = blocksOf(readFileSync(join(CLONE, page), 'utf8'));
  const workspace = await makeWorkspace();
  const at = (name: string) => join(workspace.dir, name);
  mkdirSync(at('bin'));
  const launcher = `#!/bin/sh\nexec ${shellQuote(process.execPath)} ${shellQuote(BELAY)} "$@"\n`;
  writeFileSync(at('bin/belay'), launcher, { mode: 0o755 });
  const shell = spawn('bash', [], {
    cwd: CLONE,
    env: { ...workspace.env, PATH: `${at('bin')}${delimiter}${workspace.env.PATH}` },
    detached: true,
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const statuses = createInterface(shell.stdout)[Symbol.asyncIterator]();
  const belay = (args: string[]) => workspace.cli(args, { env: { BELAY_HOME: at(`${example}-home`) } });

  return {
    dir: at(example),
    unread: () => blocks.map(({ commands }) => commands),
    status: async (id: string) => JSON.parse((await belay(['status', id, '--json'])).stdout),

    /** Runs the next block, and fails if it prints something else than the README shows. */
    async next() {
      const block = blocks.shift();
      if (!block) throw new Error(`The README of ${example} has no more commands`);
      const [script, out, err] = ['sh', 'out', 'err'].map((kind) => at(`${blocks.length}.${kind}`));
      writeFileSync(script, block.commands.replace(/(?<=[ =])\/tmp\//g, `${shellQuote(workspace.dir)}/`));
      shell.stdin.write(
        `. ${shellQuote(script)} </dev/null >${shellQuote(out)} 2>${shellQuote(err)}; echo $?\n`,
      );
      const code = Number((await statuses.next()).value);
      const result = { code, stdout: readFileSync(out, 'utf8'), stderr: readFileSync(err, 'utf8') };
      if (block.shown !== undefined) expect(result).toEqual({ ...result, stdout: block.shown });
      return result;
    },

    async stop() {
      await belay(['stop']);
      if (shell.pid !== undefined) process.kill(-shell.pid, 'SIGKILL');
      await workspace.stop();
    },
  };
}
