// Makes one carry, and after a chosen change to the disk kills itself or saves a file as an editor would.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { carry } from '../../../src/workspace/snapshots/carry.js';
import { Repository } from '../../../src/workspace/snapshots/repository.js';

const CHANGING_CALLS = ['appendFileSync', 'fchmodSync', 'mkdirSync', 'renameSync', 'rmdirSync', 'unlinkSync'];

const { repo, folder, changes, options, killAt, save, uid } = JSON.parse(process.argv[2]);
const calls: string[] = [];

for (const name of CHANGING_CALLS) {
  const real = fs[name];
  fs[name] = (...args) => {
    const result = real(...args);
    calls.push(`${name} ${String(name === 'renameSync' ? args[1] : args[0]).replace(`${folder}/`, '')}`);
    if (calls.length === killAt) process.kill(process.pid, 'SIGKILL');
    if (calls.length === save?.at) fs.writeFileSync(`${folder}/${save.path}`, save.text);
    return result;
  };
}
syncBuiltinESMExports();

const repository = await Repository.open(repo);
if (uid !== undefined) process.setuid(uid);
const outcome = await carry(repository, folder, changes, options).catch((error) => ({
  error: String(error),
}));
console.log(JSON.stringify({ outcome, calls }));
