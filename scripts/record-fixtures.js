import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root, say } from './checkout.js';
import { runJest } from './jest.js';

const { version } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const [name = version, ...rest] = process.argv.slice(2);

if (rest.length > 0 || !/^\w[\w.-]*$/.test(name)) {
  say(
    'Usage: npm run fixtures -- [NAME]. The name, by default the version, is that of a folder in test/fixtures.',
  );
  process.exit(2);
}
await runJest(['fixtures'], [], { BELAY_FIXTURE: name });
