// The end of a step's background processes. Their calls have stayed open, so that what they wrote is the run's.
import type { RunContext, Sent } from '../../core/run/call.js';
import type { Changed, FilesCall, Traces } from '../../core/run/files/contract.js';
import { Session } from '../../workspace/command/session.js';
import { FilesFailure } from '../../workspace/snapshots/change.js';
import type { CallDeps } from '../calls/context.js';
import { changedBy } from './describe.js';
import { OpenCalls } from './open-calls.js';
import { type FilesDeps, siteOf } from './site.js';

/** Brings the records of a step's background processes up to date, and leaves their calls open. */
export async function recordSoFar(deps: FilesDeps, run: RunContext, step: string): Promise<Changed[]> {
  const changed: Changed[] = [];
  if (!run.files || !deps.hasWorkspace(run.workspace)) return changed;
  try {
    const site = await siteOf(deps, run);
    await site.repo.locked(async () => {
      for (const place of [site.copy, site.folder]) {
        const records = await new OpenCalls(site, place).recordSoFar(step);
        changed.push(...records.map((record) => changedBy(site, record, run.files?.copy !== undefined)));
      }
    });
  } catch (error) {
    // Their end meets the same failure, and reports it.
    if (!(error instanceof FilesFailure)) throw error;
  }
  return changed;
}

export async function endBackground(
  deps: FilesDeps & Pick<CallDeps, 'spool'>,
  { run, step, copy }: Sent<FilesCall>,
  session: string,
): Promise<Traces> {
  const entries = await new Session(deps.spool, run.id, step, session).end();
  if (!run.files || !deps.hasWorkspace(run.workspace)) return {};
  const changed: Changed[] = [];
  try {
    const site = await siteOf(deps, run);
    await site.repo.locked(async () => {
      for (const place of [site.copy, site.folder]) {
        const calls = new OpenCalls(site, place);
        for (const entry of entries) {
          const record = await calls.close(`${entry} ${place.kind}`);
          if (record) changed.push(changedBy(site, record, (copy ?? run.files?.copy) !== undefined));
        }
      }
    });
    return { changed };
  } catch (error) {
    if (!(error instanceof FilesFailure)) throw error;
    return {
      changed,
      warnings: [`What a background process changed could not be recorded. ${error.message}`],
    };
  }
}
