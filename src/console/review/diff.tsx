import { structuredPatch } from 'diff';
import { memo, type ReactNode, useMemo } from 'react';
import { writeYaml } from '../../core/yaml-text.js';
import { visible } from '../format.js';
import { tokensOf } from './highlight.js';
import { type DiffLine, linesOf } from './patch.js';

/** The stylesheet draws the line numbers, so that they are not copied with the text. `path` gives the language. */
export const Diff = memo(function Diff({ patch, path = '' }: { patch: string; path?: string }): ReactNode {
  const lines = linesOf(patch);
  const highest = lines.reduce((most, { before = 0, after = 0 }) => Math.max(most, before, after), 0);
  const style: Record<string, number> = { '--digits': Math.max(2, String(highest).length) };
  return (
    <pre className={highest > 0 ? 'diff numbered' : 'diff'} style={style}>
      {lines.map((line, index) => (
        <Line key={index} {...line} path={line.kind === 'hunk' || line.kind === 'muted' ? '' : path} />
      ))}
    </pre>
  );
});

function Line({ kind, text, before, after, differs, path }: DiffLine & { path: string }): ReactNode {
  const bare = text.replace(/\r$/, '');
  const tokens = tokensOf(bare.slice(1), path, differs && { from: differs.from - 1, to: differs.to - 1 });
  return (
    <span className={kind} data-before={before} data-after={after} data-line={after ?? before}>
      {visible(bare.slice(0, 1))}
      {tokens.map((token, index) => {
        const Tag = token.differs ? 'mark' : 'span';
        return (
          <Tag key={index} className={token.kind}>
            {visible(token.text)}
          </Tag>
        );
      })}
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
  return patch ? <Diff patch={patch} path="plan.yaml" /> : <p className="muted">No step has changed.</p>;
}
