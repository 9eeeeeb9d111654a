import { followReadme, type Reader } from './readme.js';

let reader: Reader;
beforeAll(async () => {
  reader = await followReadme('tutorial', 'docs/tutorial.md');
});
afterAll(() => reader?.stop());

test("the tutorial's commands print what it shows", async () => {
  expect(await reader.next()).toMatchObject({ code: 0, stderr: expect.not.stringContaining('warning') });
  expect(await reader.next()).toMatchObject({ code: 0 });
  expect((await reader.next()).stderr).toContain('Sign the greeting?');
  while (reader.unread().length > 0) expect(await reader.next()).toMatchObject({ code: 0 });
  expect(await reader.status('first')).toMatchObject({ status: 'completed', files: { restored: true } });
});
