import { Fragment, type ReactNode, useEffect, useRef, useState } from 'react';
import type { CommandView, StepCommands } from '../../core/api/commands.js';
import type { StepView } from '../../core/view/schema.js';
import { type Loaded, useTopic } from '../data/queries.js';
import { count, plain, visible } from '../format.js';
import { Await, Badge } from '../parts.js';

const MORE = { limit: 1000, bytes: 2_000_000 };

export function useCommands(
  run: string,
  step: string,
  { enabled = true, more = false } = {},
): Loaded<StepCommands> {
  return useTopic('commands', { id: run, step, ...(more && MORE) }, { enabled, keepsLast: true });
}

/** A step's commands, divided by try, each with its two streams in the order in which it printed them. */
export function Logs({ run, step }: { run: string; step: StepView }): ReactNode {
  const [more, showMore] = useState(false);
  const commands = useCommands(run, step.id, { more });
  const view = useRef<HTMLDivElement>(null);
  const atEnd = useRef(true);
  useEffect(() => {
    if (atEnd.current) view.current?.scrollTo(0, view.current.scrollHeight);
  }, [commands.data]);
  const isAtWork = step.endedAt === null || step.undo?.status === 'running';

  return (
    <Await of={commands}>
      {({ items, earlier }) => {
        if (items.length === 0) return <p className="muted">It has run no command.</p>;
        const isCut = earlier > 0 || items.some(({ skippedBytes }) => skippedBytes > 0);
        const isDivided = items.some((each) => each.role === 'undo' || (each.try ?? 1) > 1);
        return (
          <>
            {isCut && (
              <p className="heading muted">
                <span>
                  This is the end of the log{earlier > 0 && `, after ${count(earlier, 'earlier command')}`}.{' '}
                  <code>belay logs</code> prints all of it.
                </span>
                {!more && <button onClick={() => showMore(true)}>Show more</button>}
              </p>
            )}
            <div
              ref={view}
              className="log"
              tabIndex={0}
              onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
                atEnd.current = scrollHeight - scrollTop - clientHeight < 24;
              }}
            >
              {items.map((command, index) => (
                <Fragment key={earlier + index}>
                  {isDivided && partOf(command) !== partOf(items[index - 1]) && <h3>{partOf(command)}</h3>}
                  <Command of={command} mayRun={isAtWork && command.try === items.at(-1)?.try} />
                </Fragment>
              ))}
            </div>
          </>
        );
      }}
    </Await>
  );
}

function partOf(command: CommandView | undefined): string | undefined {
  if (command?.try === undefined) return undefined;
  if (command.role === 'undo') return 'Undo';
  return command.round === undefined ? `Try ${command.try}` : `Round ${command.round}, try ${command.try}`;
}

function Command({ of, mayRun }: { of: CommandView; mayRun: boolean }): ReactNode {
  const { command, role, exitCode, stoppedBy, log, skippedBytes } = of;
  const ending = stoppedBy ? { timeout: 'timed out', cancel: 'cancelled' }[stoppedBy] : `exit ${exitCode}`;
  return (
    <div className="command">
      {command !== undefined && (
        <div className="heading">
          <code className="message">{visible(command)}</code>
          {role === 'check' && <Badge status="pending">check</Badge>}
          {exitCode === undefined ? (
            <Badge status={mayRun ? 'running' : 'waiting'}>{mayRun ? 'running' : 'end unknown'}</Badge>
          ) : (
            <Badge status={exitCode === 0 && !stoppedBy ? 'completed' : 'failed'}>{ending}</Badge>
          )}
        </div>
      )}
      {log.length > 0 && (
        <pre>
          {skippedBytes > 0 && (
            <span className="muted">{`… ${count(skippedBytes, 'byte')} before this\n`}</span>
          )}
          {log.map(({ stream, text }, index) => (
            <span key={index} className={stream}>
              {visible(plain(text))}
            </span>
          ))}
        </pre>
      )}
    </div>
  );
}
