import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { followReadme, type Reader } from './readme.js';

let reader: Reader;
beforeAll(async () => {
  reader = await followReadme('folder-report');
});
afterAll(() => reader?.stop());

test('awkward names stay names, a bad file is reported, and a retry counts that file alone', async () => {
  expect((await reader.next()).code).toBe(0);
  expect(existsSync(join(reader.dir, 'oops'))).toBe(false);

  expect(await reader.next()).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/Error: 1 of 7 items failed[^]*data\/cut\.json: not JSON/),
  });

  expect((await reader.next()).stderr.match(/counts\[\d+\](?= \(.*\): started)/g)).toEqual(['counts[3]']);
  expect(reader.unread()).toEqual([]);
});
