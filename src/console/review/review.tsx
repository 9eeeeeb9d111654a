// A list of changed files beside their diffs. A diff is drawn, and so loaded, only as it comes into view.
import { type ReactNode, type RefObject, useEffect, useRef, useState } from 'react';
import type { ChangedFile } from '../../core/view/files.js';
import { useDraft } from '../data/drafts.js';
import { BINARY, FileLine, HIDDEN } from '../files/parts.js';
import { count, oneLine } from '../format.js';

/** A diff of more changed lines is loaded only when asked for. */
const LONG_LINES = 5000;
const LINE_PX = 20;

interface Props {
  /** Of the draft that holds the files which were marked as viewed. It changes when their contents do. */
  name: string;
  files: ChangedFile[];
  /** Stands below the files. */
  more?: ReactNode;
  children: (file: ChangedFile) => ReactNode;
}

export function Review({ name, files, more, children }: Props): ReactNode {
  const viewed = useDraft(`viewed ${name}`);
  const [filter, setFilter] = useState('');
  const pane = useRef<HTMLDivElement>(null);
  const markOf = ({ path }: ChangedFile): ReturnType<typeof viewed.check> => viewed.check(`file ${path}`);
  const found = files.filter(({ path }) => path.toLowerCase().includes(filter.trim().toLowerCase()));
  function goTo(index: number): void {
    const section = pane.current?.children[index];
    if (!(section instanceof HTMLElement)) return;
    pane.current?.scrollTo(0, section.offsetTop);
    section.focus({ preventScroll: true });
  }
  if (files.length === 0) return null;
  return (
    <div className={files.length > 1 ? 'review several' : 'review'}>
      {files.length > 1 && (
        <div className="file-list">
          <div className="heading">
            <input
              aria-label="Find a file"
              placeholder="Find a file"
              value={filter}
              onChange={({ target }) => setFilter(target.value)}
            />
            <small className="muted">
              {files.filter((file) => markOf(file).checked).length} of {files.length} viewed
            </small>
          </div>
          <ul aria-label="Changed files" onKeyDown={moveAmongButtons}>
            {found.map((file, index) => (
              <li key={file.path}>
                <button
                  type="button"
                  className={markOf(file).checked ? 'file-line viewed' : 'file-line'}
                  title={oneLine(file.path)}
                  tabIndex={index === 0 ? 0 : -1}
                  onClick={() => goTo(index)}
                >
                  <FileLine file={file} />
                </button>
              </li>
            ))}
          </ul>
        </div>
      )}
      <div className="diffs" ref={pane} role="group" aria-label="Diffs" tabIndex={0}>
        {found.map((file) => (
          <File key={file.path} file={file} mark={markOf(file)} pane={pane}>
            {children}
          </File>
        ))}
        {found.length === 0 && <p className="empty">No file matches.</p>}
        {more}
      </div>
    </div>
  );
}

/** The list is one stop for Tab, however long it is. */
function moveAmongButtons(event: { key: string; target: EventTarget; preventDefault(): void }): void {
  const row = event.target instanceof Element ? event.target.closest('li') : null;
  const next =
    event.key === 'ArrowDown'
      ? row?.nextElementSibling
      : event.key === 'ArrowUp' && row?.previousElementSibling;
  if (!next) return;
  event.preventDefault();
  next.querySelector('button')?.focus();
}

function File({
  file,
  mark,
  pane,
  children,
}: {
  file: ChangedFile;
  mark: { checked: boolean; onChange: () => void };
  pane: RefObject<HTMLElement | null>;
} & Pick<Props, 'children'>): ReactNode {
  const lines = file.added + file.removed;
  const section = useRef<HTMLElement>(null);
  const [isNear, setNear] = useState(false);
  // Tab reaches only the box of the file that `j`, `k` or the list went to, so that it soon leaves a long review.
  const [isCurrent, setCurrent] = useState(false);
  const [wanted, want] = useState(lines <= LONG_LINES);
  useEffect(() => {
    if (isNear || !section.current) return;
    const observer = new IntersectionObserver(
      (seen) => seen.some(({ isIntersecting }) => isIntersecting) && setNear(true),
      {
        root: pane.current,
        rootMargin: '400px',
      },
    );
    observer.observe(section.current);
    return () => observer.disconnect();
  }, [isNear]);

  function content(): ReactNode {
    if (file.hidden ?? file.binary) return <p className="muted">{file.hidden ? HIDDEN : BINARY}</p>;
    if (!wanted) {
      return (
        <p className="heading muted">
          This diff is very long: {count(lines, 'changed line')}.
          <button onClick={() => want(true)}>Load it</button>
        </p>
      );
    }
    // Its place is kept, so that the files below it are not all in view at once.
    return <div style={{ minHeight: Math.min(lines + 1, 50) * LINE_PX }}>{isNear && children(file)}</div>;
  }
  return (
    <section
      ref={section}
      className="file"
      role="group"
      aria-label={oneLine(file.path)}
      tabIndex={-1}
      data-row
      onFocus={() => setCurrent(true)}
      onBlur={() => setCurrent(false)}
    >
      <div className="file-line">
        <FileLine file={file} />
        <label className="check">
          <input type="checkbox" {...mark} tabIndex={isCurrent ? 0 : -1} /> Viewed
        </label>
      </div>
      {!mark.checked && content()}
    </section>
  );
}
