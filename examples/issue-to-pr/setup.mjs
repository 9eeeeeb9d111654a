// Makes a small git repository with a bug, and plays its forge and a scripted model until stopped.
// The forge keeps what is pushed in forge/slug.git, and writes each pull request into forge/pulls.
import { execFileSync } from 'node:child_process';
import { appendFileSync, cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { copyExample, emptyFolder, serveMock } from '../mock-site.mjs';
import { serveModel } from '../scripted-model.mjs';
import { replyTo } from './model.mjs';

const dir = emptyFolder();
const files = {
  'slug.mjs': "export const slug = (text) => text.replace(' ', '-');\n",
  'slug.test.mjs': `import assert from 'node:assert';
import test from 'node:test';
import { slug } from './slug.mjs';

test('slug', () => assert.equal(slug('on my way'), 'on-my-way'));
`,
  '.gitignore': '/belay.yaml\n/flows\n/forge\n/deliver.mjs\n/issue.json\n/answers\n/serve.log\n',
};

mkdirSync(dir, { recursive: true });
for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
const git = (args, input) => execFileSync('git', args, { cwd: dir, input, stdio: 'pipe' });
git(['init', '-b', 'main']);
git(['add', '.']);
git(['-c', 'user.name=Example', '-c', 'user.email=example@example.com', 'commit', '-m', 'Add slug']);
git(['clone', '--bare', '.', 'forge/slug.git']);

const receive = (flags, input) => git(['receive-pack', '--stateless-rpc', ...flags, 'forge/slug.git'], input);
const typed = (type) => ({ 'content-type': `application/${type}` });
let pulls = 0;

const address = await serveMock(({ url, headers }, body) => {
  if (url === '/slug.git/info/refs?service=git-receive-pack') {
    const refs = `001f# service=git-receive-pack\n0000${receive(['--advertise-refs'])}`;
    return [200, refs, typed('x-git-receive-pack-advertisement')];
  }
  if (url === '/slug.git/git-receive-pack')
    return [200, receive([], body), typed('x-git-receive-pack-result')];
  if (url !== '/repos/example/slug/pulls') return [404];
  if (headers.authorization !== 'Bearer an-example-token') return [401];
  const pull = JSON.parse(body);
  appendFileSync(join(dir, 'forge/pulls'), `${pull.head} into ${pull.base}: ${pull.title}\n${pull.body}`);
  return [201, JSON.stringify({ html_url: `https://forge.example/slug/pull/${++pulls}` }), typed('json')];
});

cpSync(join(import.meta.dirname, 'issue.json'), join(dir, 'issue.json'));
const models = `providers:
  scripted: { adapter: openai-compatible, baseUrl: '${await serveModel(replyTo)}' }
models: { capable: [scripted/strong], efficient: [scripted/cheap] }
catalog:
  scripted/strong: { usdPerMtok: { input: 3, output: 15 }, toolCalling: true }
  scripted/cheap: { usdPerMtok: { input: 0.25, output: 1 }, toolCalling: true }
`;
copyExample(import.meta.dirname, dir, address, models);
