// Node's module hooks for the sources, in which `./name.js` stands for `name.ts`.
import { existsSync, readFileSync } from 'node:fs';
import { transformSync } from '@swc/core';

const OPTIONS = { swcrc: false, jsc: { target: 'es2022', parser: { syntax: 'typescript' } } };

export function resolve(specifier, context, next) {
  if (!/^(\.|file:)/.test(specifier) || context.parentURL?.includes('/node_modules/')) return next(specifier);
  const source = new URL(specifier.replace(/\.js$/, '.ts'), context.parentURL);
  return existsSync(source) ? { url: source.href, shortCircuit: true } : next(specifier);
}

export function load(url, context, next) {
  if (!url.endsWith('.ts')) return next(url);
  const { code } = transformSync(readFileSync(new URL(url), 'utf8'), OPTIONS);
  return { format: 'module', source: code, shortCircuit: true };
}
