import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { CHECKOUT, type Project } from './project.js';

/** The tests that an installed Belay must pass. */
export function testUsable(project: () => Project) {
  test.each(['tour.yaml', 'greet.json', 'sum.toml'])('validates %s', async (file) => {
    expect(await project().belay(['validate', file])).toMatchObject({ code: 0, stderr: '' });
  });

  test("refuses a flow that misspells the project's own tool", async () => {
    const { code, stdout, stderr } = await project().belay(['validate', 'misspelt.json']);
    expect(stdout + stderr).toMatch(/shuot.*shout/);
    expect(code).toBe(2);
  });

  test('gives a strict TypeScript program real types, from one file and those of zod', async () => {
    const tsc = join(CHECKOUT, 'node_modules/typescript/bin/tsc');
    const { stdout, ...rest } = await project().node([tsc, '--listFiles']);
    const known = /\/node_modules\/(typescript|@types\/node|undici-types|zod)\//;
    expect({ ...rest, lines: stdout.split('\n').filter((line) => line && !known.test(line)) }).toEqual({
      code: 0,
      stderr: '',
      lines: [join(project().installed, 'dist/src/index.d.ts'), join(project().dir, 'typed.ts')],
    });
  });

  describe('belay serve', () => {
    let service: { url: string; token: string };
    beforeAll(async () => {
      service = await project().serve();
    });

    test("runs a sandboxed command, calc and the project's own tool", async () => {
      // The token exists, so only the sandbox can keep the command from seeing it.
      const file = join(project().home, 'token');
      const result = await project().belay(['run', 'tour.yaml', '--input', `file=${file}`]);
      expect(result).toMatchObject({ code: 0, stdout: 'HIDDEN 42\n' });
    });

    test('keeps a command from changing the packages that Belay loads', async () => {
      expect(await project().belay(['run', 'writable.yaml'])).toMatchObject({
        code: 0,
        stdout:
          'tools.js is read-only\nnode_modules/zod/package.json is read-only\npackage.json is writable\n',
      });
    });

    test('works on a goal in a copy, and applies its diff once that is approved', async () => {
      const { belay, dir, model } = project();
      const greeting = () => readFileSync(join(dir, 'job/greeting.txt'), 'utf8');
      const options = ['--strategy', 'direct', '--isolate', '--workspace', 'job', '--id', 'goal'];
      expect(await belay(['run', 'Mend the greeting', ...options])).toMatchObject({ code: 3 });
      expect((await belay(['diff', 'goal'])).stdout).toContain('-helo\n+hello\n');
      expect(greeting()).toBe('helo\n');
      expect(await belay(['approve', 'goal', '--follow'])).toMatchObject({ code: 0 });
      expect([greeting(), model.rejected]).toEqual(['hello\n', []]);
    });

    test('hosts an outside agent, which reaches the gateway through its proxy', async () => {
      const options = ['--agent', 'small', '--workspace', 'job', '--yes'];
      const result = await project().belay(['run', 'Write a file', ...options]);
      expect(result).toMatchObject({ code: 0, stdout: 'Written.\n' });
      expect(readFileSync(join(project().dir, 'job/a.txt'), 'utf8')).toBe('a\n');
    });

    test('passes its own examination', async () => {
      const stdout = expect.stringMatching(/temporal[^]*sandbox[^]*models/);
      expect(await project().belay(['doctor'])).toMatchObject({ code: 0, stdout });
    });

    test('lists its tools to an MCP client', async () => {
      const { bin: command, dir: cwd, env } = project();
      const client = new Client({ name: 'test', version: '1' });
      await client.connect(new StdioClientTransport({ command, args: ['mcp'], cwd, env }));
      const { tools } = await client.listTools().finally(() => client.close());
      expect(tools.length).toBeGreaterThan(0);
    });

    test("serves the console's page and all that it links", async () => {
      const page = await (await fetch(service.url)).text();
      const linked = [...page.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, name]) => name);
      expect(linked).toContain('console.js');
      for (const name of linked) {
        const response = await fetch(`${service.url}/${name}`);
        const shipped = readFileSync(join(project().installed, `dist/console/${name}`), 'utf8');
        expect([name, response.status, (await response.text()) === shipped]).toEqual([name, 200, true]);
      }
    });

    test('answers a program that imports BelayClient', async () => {
      const { code, stdout, stderr } = await project().node(['client.js', service.url, service.token]);
      expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
      expect(JSON.parse(stdout)).toEqual({ output: 'APPROVED', missing: 404 });
    });
  });
}
