// The ignore rules that are in no .gitignore, and which git therefore does not find through a git directory of ours.
import { writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { type RawPath, toRawPath } from './change.js';
import { git } from './git.js';
import { ownText, rawBytes, readRegular, settingOf, type UserGit } from './user-git.js';

let asked: { key: string; file: RawPath | undefined } | undefined;

export function userHome(): string {
  return process.env.HOME || homedir();
}

/** Writes them to a file in a git directory of ours, and gives the arguments that make git use it. */
export async function ignoreArguments(gitDir: string, user: UserGit | undefined): Promise<string[]> {
  const named = (user && settingOf(user.shared, 'excludesFile')) ?? (await globalIgnoreFile(gitDir));
  const general = readRegular(
    resolve(
      user?.top ?? '/',
      named.replace(/^~(?=\/)/, () => toRawPath(userHome())),
    ),
  );
  const file = join(gitDir, 'ignore');
  const local = user ? ownText(user.shared, 'info/exclude') : '';
  await writeFile(file, rawBytes(`${general?.toString('latin1') ?? ''}\n${local}`));
  return ['-c', `core.excludesFile=${file}`];
}

/** Git is asked only when the user's settings may name a file, and have changed. */
async function globalIgnoreFile(gitDir: string): Promise<RawPath> {
  const HOME = userHome();
  const XDG_CONFIG_HOME = process.env.XDG_CONFIG_HOME || join(HOME, '.config');
  const { GIT_CONFIG_GLOBAL } = process.env;
  const files = GIT_CONFIG_GLOBAL
    ? [GIT_CONFIG_GLOBAL]
    : [join(XDG_CONFIG_HOME, 'git', 'config'), join(HOME, '.gitconfig')];
  const settings = files.map((file) => readRegular(toRawPath(file))?.toString() ?? '').join('\n');
  const standard = toRawPath(join(XDG_CONFIG_HOME, 'git', 'ignore'));
  if (!/excludesfile|include/i.test(settings)) return standard;
  const key = [...files, settings].join('\n');
  if (asked?.key !== key) {
    const env = { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL };
    const { output, code } = await git(gitDir, ['config', '-z', 'core.excludesFile'], {
      env,
      accepts: () => true,
    });
    asked = { key, file: code === 0 ? output.toString('latin1').slice(0, -1) : undefined };
  }
  return asked.file ?? standard;
}
