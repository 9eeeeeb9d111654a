import { scheduleActivity } from '@temporalio/workflow';
import type { Errand } from '../src/core/run/files/contract.js';
import { ACTIVITY_OPTIONS } from './calls.js';

const SUMMARIES: Record<Errand['do'], string> = {
  restore: "restore the run's files",
  apply: "apply the run's copy",
  drop: "remove a pruned run's snapshots and copies",
  drop_scratch: "remove a pruned run's scratch folder",
};

/** Has a worker do something to the files of a run that has ended. Gives the bytes that this has freed. */
export function files(errand: Errand): Promise<number> {
  const options = { ...ACTIVITY_OPTIONS, startToCloseTimeout: '1h' as const, summary: SUMMARIES[errand.do] };
  return scheduleActivity<number>('errand', [errand], options);
}
