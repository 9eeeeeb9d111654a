import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { calls, sh } from '../agent/stage.js';

const ENV = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' };

export const run = (command) => calls(sh(command));
/** Ten lines, so that edits at its two ends do not collide. */
export const lines = (changed = {}) =>
  Array.from({ length: 10 }, (_, index) => `${changed[index + 1] ?? `line ${index + 1}`}\n`).join('');

/** A scene of the stage whose folder is a repository, with `files` committed. */
export function inRepository(stage, id, script, files = { 'a.txt': lines(), 'b.txt': lines() }) {
  const scene = stage.prepare(id, script);
  const git = (...args) => execFileSync('git', args, { cwd: scene.dir, env: ENV }).toString();
  const put = (path, content) => {
    mkdirSync(dirname(join(scene.dir, path)), { recursive: true });
    writeFileSync(join(scene.dir, path), content);
  };
  for (const [path, content] of Object.entries(files)) put(path, content);
  git('init', '-qb', 'main');
  git('config', 'user.name', 'Test');
  git('config', 'user.email', 'test@example.org');
  git('add', '-A');
  git('commit', '-qm', 'First');
  return {
    ...scene,
    git,
    put,
    names: () => readdirSync(scene.dir).filter((name) => name !== '.git'),
    changed: async (step?) =>
      (await stage.client.changes(id, { step })).items.map(({ change, path }) => `${change} ${path}`),
    /** Decides the open gate, and waits for what follows. */
    async decide(decision, more = {}) {
      const { id: gate } = (await scene.settled()).gates.find(({ status }) => status === 'open');
      await stage.client.decide(id, gate, { decision, ...more });
      return scene.settled();
    },
  };
}

/** A script that gives each agent step its own list of replies, over all its conversations. */
export function byStep(scripts) {
  const counts = {};
  return (request) => {
    const [, step] = /Do (\w+)\./.exec(JSON.stringify(request.body.messages[1]).split('Your task').at(-1));
    const reply = scripts[step][(counts[step] = (counts[step] ?? -1) + 1)];
    return typeof reply === 'function' ? reply(request) : reply;
  };
}

export const openGate = (view) => view.gates.find(({ status }) => status === 'open');
