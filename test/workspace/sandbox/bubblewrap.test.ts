import { execFileSync } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { tryBubblewrap } from '../../../src/workspace/sandbox/bubblewrap.js';

const onLinux = process.platform === 'linux' ? test : test.skip;

onLinux(
  "gives an AppArmor profile for the program's real path, only where AppArmor restricts it",
  async () => {
    const dir = realpathSync(mkdtempSync(join(tmpdir(), 'belay-test-')));
    const [program, setting] = [join(dir, 'real bwrap'), join(dir, 'setting')];
    writeFileSync(program, '#!/bin/sh\necho "bwrap: setting up uid map: Permission denied" >&2; exit 1', {
      mode: 0o755,
    });
    symlinkSync(program, join(dir, 'bwrap'));
    const fixWith = async (value) => {
      writeFileSync(setting, value);
      return (await tryBubblewrap({}, [dir], setting)).fix;
    };
    const [restricted, free] = [await fixWith('1\n'), await fixWith('0\n')];
    rmSync(dir, { recursive: true });

    const [, writing, loading] = restricted.split('\n');
    expect(execFileSync('sh', ['-c', writing.split(' | sudo tee ')[0]]).toString()).toBe(
      `abi <abi/4.0>,\ninclude <tunables/global>\nprofile belay-bwrap "${program}" flags=(unconfined) {\n  userns,\n}\n`,
    );
    expect(loading).toBe('sudo apparmor_parser -r /etc/apparmor.d/belay-bwrap');
    expect(free).not.toContain('apparmor_parser');
  },
);
