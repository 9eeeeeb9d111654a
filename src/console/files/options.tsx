import type { ReactNode } from 'react';
import type { StartRequest } from '../../core/api/requests.js';
import { useRole } from '../session.js';

/** The fields of a new run that concern the workspace's files. */
export function FileOptions(): ReactNode {
  const isAdmin = useRole('admin');
  return (
    <details>
      <summary>Files: a private copy, protection and snapshots</summary>
      <div className="stack options">
        <div className="pair">
          <label>
            Work in
            <select name="isolate">
              <option value="">As configured</option>
              <option value="true">A private copy</option>
              <option value="false">The workspace itself</option>
            </select>
          </label>
          <label>
            Apply a copy's changes
            <select name="apply">
              <option value="">As configured</option>
              <option value="ask">After a review</option>
              <option value="auto">Without asking</option>
              <option value="never">Leave them in the copy</option>
            </select>
          </label>
          <label>
            Snapshots
            <select name="snapshots">
              <option value="">As configured</option>
              <option value="true">On</option>
              {isAdmin && <option value="false">Off</option>}
            </select>
          </label>
        </div>
        <label>
          Protected files
          <textarea name="protect" className="mono" rows={2} spellCheck={false} placeholder="test/**" />
          <small>
            One glob a line, with ! before an exception. The run works in a copy, and cannot pass while they
            are changed.
          </small>
        </label>
      </div>
    </details>
  );
}

/** Only what was set, since a field that is present replaces the flow's and the config's. */
export function fileOptionsOf(read: (name: string) => string): StartRequest {
  const flag = (name: string): boolean | undefined => (read(name) ? read(name) === 'true' : undefined);
  const protect = read('protect')
    .split('\n')
    .map((glob) => glob.trim())
    .filter(Boolean);
  return {
    isolate: flag('isolate'),
    apply: (['ask', 'auto', 'never'] as const).find((mode) => mode === read('apply')),
    snapshots: flag('snapshots'),
    protect: protect.length > 0 ? protect : undefined,
  };
}
