import { structuredPatch } from 'diff';
import { type ReactNode, useMemo } from 'react';
import { writeYaml } from '../core/yaml-text.js';
import { visible } from './format.js';
import { type DiffLine, linesOf } from './patch.js';

/** The stylesheet draws the line numbers, so that they are not copied with the text. */
export function Diff({ patch }: { patch: string }): ReactNode {
  const lines = useMemo(() => linesOf(patch), [patch]);
  const highest = lines.reduce((most, { before = 0, after = 0 }) => Math.max(most, before, after), 0);
  const style: Record<string, number> = { '--digits': Math.max(2, String(highest).length) };
  return (
    <pre className={highest > 0 ? 'diff numbered' : 'diff'} style={style} tabIndex={0}>
      {lines.map((line, index) => (
        <Line key={index} {...line} />
      ))}
    </pre>
  );
}

function Line({ kind, text, before, after, differs }: DiffLine): ReactNode {
  const bare = text.replace(/\r$/, '');
  return (
    <span className={kind} data-before={before} data-after={after} data-line={after ?? before}>
      {visible(bare.slice(0, differs?.from))}
      {differs && <mark>{visible(bare.slice(differs.from, differs.to))}</mark>}
      {differs && visible(bare.slice(differs.to))}
      {bare !== text && <i title="The line ends in a carriage return" />}
      {'\n'}
    </span>
  );
}

/** Two values, compared as YAML. Past a second of comparing, all of one is shown as replaced by the other. */
export function Changes({ before, after }: { before: unknown; after: unknown }): ReactNode {
  const patch = useMemo(() => {
    const [old, fresh] = [writeYaml(before), writeYaml(after)];
    const found = structuredPatch('', '', old, fresh, '', '', { context: 4, timeout: 1000 });
    if (!found) return `${old.trimEnd().replace(/^/gm, '-')}\n${fresh.trimEnd().replace(/^/gm, '+')}`;
    return found.hunks.map(({ lines }) => lines.join('\n')).join('\n@@\n');
  }, [JSON.stringify([before, after])]);
  return patch ? <Diff patch={patch} /> : <p className="muted">No step has changed.</p>;
}
