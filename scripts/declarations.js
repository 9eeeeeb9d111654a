// The package's types as one file. The modules behind src/index.ts also declare the engine's state, which no user needs.
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { dist, replaceFile, root } from './checkout.js';

export const DECLARATIONS = join(dist, 'src/index.d.ts');
let ts;

/** Writes what src/index.ts exports, and each declaration that this refers to. */
export function writeDeclarations() {
  ts ??= createRequire(import.meta.url)('typescript');
  const modules = declaredModules();
  const find = (path, name) => {
    const found = modules.get(path)?.get(name);
    if (!found?.from?.startsWith('.')) return found;
    const origin = find(beside(path, found.from), found.name);
    if (!origin) throw new Error(`${path} imports ${name}, which ${found.from} does not declare.`);
    return origin;
  };
  const exported = [...modules.get(DECLARATIONS).keys()].map((name) => [name, find(DECLARATIONS, name)]);

  const needed = new Set(exported.map(([, item]) => item));
  const globals = new Set();
  for (const { statements = [] } of needed) {
    for (const { text, path } of statements.flatMap(referencesIn)) {
      const item = find(path, text);
      if (item) needed.add(item);
      else globals.add(text);
    }
  }
  const names = uniqueNames(needed, globals);
  const print = (item) => {
    if (item.from) return `import { ${aliased(item.name, names.get(item))} } from '${item.from}';`;
    const rename = ({ path, text }) => names.get(find(path, text)) ?? text;
    return item.statements.map((statement) => renamed(statement, rename)).join('\n');
  };
  const list = exported.map(([name, item]) => `  ${aliased(names.get(item), name)},\n`).join('');
  const imports = new Set([...needed].filter(({ from }) => from).map(print));
  const declarations = [...needed].filter(({ from }) => !from).map(print);
  replaceFile(DECLARATIONS, [...imports, ...declarations, `export {\n${list}};\n`].join('\n'));
}

/** The names of each module that src/index.ts reaches, by its path in dist/. Declaring all modules takes far longer. */
function declaredModules() {
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile);
  const overrides = { noCheck: true, emitDeclarationOnly: true };
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, root, overrides);
  const modules = new Map();
  ts.createProgram([join(root, 'src/index.ts')], options).emit(undefined, (path, text) => {
    modules.set(path, namesIn(ts.createSourceFile(path, text, ts.ScriptTarget.Latest, true)));
  });
  return modules;
}

/** What each name of a module stands for: `{ name, statements }` there, or `{ name, from }` in another. */
function namesIn(file) {
  const names = new Map();
  for (const statement of file.statements) {
    if (ts.isImportDeclaration(statement) || ts.isExportDeclaration(statement)) {
      const from = statement.moduleSpecifier?.text;
      const { elements = [] } = statement.importClause?.namedBindings ?? statement.exportClause ?? {};
      for (const { name, propertyName = name } of from ? elements : []) {
        names.set(name.text, { name: propertyName.text, from });
      }
      continue;
    }
    for (const { text: name } of declaredBy(statement)) {
      names.set(name, { name, statements: [...(names.get(name)?.statements ?? []), statement] });
    }
  }
  return names;
}

function declaredBy(statement) {
  return (statement.declarationList?.declarations ?? [statement]).map(({ name }) => name);
}

/** Each use of a module's name in a statement, its own included, in the order of the text. */
function referencesIn(statement) {
  const path = statement.getSourceFile().fileName;
  const use = (name) => ({ path, text: name.text, start: name.getStart(), end: name.end });
  const names = new Set(declaredBy(statement));
  const parameters = new Set();
  const imported = [];
  const visit = (node) => {
    if (ts.isImportTypeNode(node) && node.argument.literal.text.startsWith('.')) {
      const start = node.getStart() + node.getText().indexOf('import(');
      imported.push({
        ...use(firstName(node.qualifier)),
        path: beside(path, node.argument.literal.text),
        start,
      });
    }
    if (ts.isTypeParameterDeclaration(node)) parameters.add(node.name.text);
    const name = firstName(node.typeName ?? node.exprName ?? node.expression);
    if (name) names.add(name);
    node.forEachChild(visit);
  };
  visit(statement);
  const local = [...names].filter(({ text }) => !parameters.has(text)).map(use);
  return [...local, ...imported].sort((a, b) => a.start - b.start);
}

/** The `a` of `a.b.c`. */
function firstName(node) {
  return !node || ts.isIdentifier(node) ? node : firstName(node.left ?? node.expression);
}

function beside(path, specifier) {
  return resolve(dirname(path), specifier).replace(/\.js$/, '.d.ts');
}

/** The first to want a name has it, so exports keep theirs. Imports of the same thing share one. */
function uniqueNames(items, globals) {
  const owners = new Map([...globals].map((name) => [name, 'global']));
  const names = new Map();
  for (const item of items) {
    const owner = item.from ?? item;
    let name = item.name;
    for (let count = 2; (owners.get(name) ?? owner) !== owner; count++) name = `${item.name}$${count}`;
    owners.set(name, owner);
    names.set(item, name);
  }
  return names;
}

/** A statement's text with its comment, and without `export`. */
function renamed(statement, rename) {
  const edits = referencesIn(statement).map((use) => [use.start, use.end - use.start, rename(use)]);
  const keyword = statement.modifiers?.find(({ kind }) => kind === ts.SyntaxKind.ExportKeyword);
  if (keyword) edits.unshift([keyword.getStart(), 'export '.length, '']);
  let text = statement.getFullText();
  for (const [start, length, put] of edits.reverse()) {
    text = text.slice(0, start - statement.pos) + put + text.slice(start - statement.pos + length);
  }
  return text.trim();
}

function aliased(name, alias) {
  return name === alias ? name : `${name} as ${alias}`;
}
