// Makes a small git repository with three failing tests, and serves a scripted model for it until stopped.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';
import { setTimeout } from 'node:timers/promises';
import { serveModel } from '../scripted-model.mjs';
import { replyTo } from './model.mjs';

const dir = process.argv[2];
if (!dir || (existsSync(dir) && readdirSync(dir).length > 0)) {
  process.stderr.write('Name a new or empty folder: node setup.mjs FOLDER\n');
  process.exit(2);
}

const test = (name, argument, expected) => `import assert from 'node:assert';
import test from 'node:test';
import { ${name} } from './${name}.mjs';

test('${name}', () => assert.equal(${name}(${argument}), ${expected}));
`;
const files = {
  'sum.mjs': 'export const sum = (numbers) => numbers.reduce((a, b) => a + b);\n',
  'title.mjs': 'export const title = (text) => text.toUpperCase();\n',
  'slug.mjs': "export const slug = (text) => text.replace(' ', '-');\n",
  'sum.test.mjs': test('sum', '[]', 0),
  'title.test.mjs': test('title', "'belay'", "'Belay'"),
  'slug.test.mjs': test('slug', "'On My Way'", "'on-my-way'"),
  'NOTES.md': '# Notes\n',
  '.gitignore': 'belay.yaml\n',
};

mkdirSync(dir, { recursive: true });
for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
const git = (...args) => execFileSync('git', args, { cwd: dir, stdio: 'pipe' });
git('init');
git('add', '.');
git('-c', 'user.name=Example', '-c', 'user.email=example@example.com', 'commit', '-m', 'Add three modules');

// A second for each reply leaves time to work beside the agents.
const url = await serveModel((messages) => setTimeout(1000, replyTo(messages)));
writeFileSync(
  join(dir, 'belay.yaml'),
  `providers:
  scripted: { adapter: openai-compatible, baseUrl: '${url}' }
models: { capable: [scripted/strong], efficient: [scripted/cheap] }
catalog:
  scripted/strong: { usdPerMtok: { input: 3, output: 15 }, toolCalling: true }
  scripted/cheap: { usdPerMtok: { input: 0.25, output: 1 }, toolCalling: true }
permissions:
  allow: ['bash(node --test *)']
isolate: true
`,
);
