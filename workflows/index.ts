import { workflowInfo } from '@temporalio/workflow';
import type { Json } from '../src/core/json.js';
import { STATE_VERSION } from '../src/core/run/call.js';
import type { RunInput } from '../src/core/run/history.js';
import { runLoop } from './run.js';
import type { RunInputV1 } from './v1/frozen.generated.js';
import { runUntilHandOver } from './v1/hand-over.js';

export { concurrency } from './concurrency.js';
export { files } from './files.js';
export { scheduled } from './scheduled.js';
export { webhooks } from './webhooks.js';

/** The version of its state chooses the code that an execution runs. */
export function run(input: RunInput | RunInputV1): Promise<Json> {
  const version: number = input.state.version;
  if (isV1(input)) return runUntilHandOver(input);
  if (version === STATE_VERSION) return runLoop(input);
  // A plain error fails the workflow task and not the run, so Temporal offers the task until a worker can take it.
  throw new Error(
    `Run ${workflowInfo().workflowId} has state version ${version}, and this worker reads up to version ${STATE_VERSION}. ` +
      'The run is unharmed, and goes on once a worker of the Belay version that wrote it takes it.',
  );
}

function isV1(input: RunInput | RunInputV1): input is RunInputV1 {
  return input.state.version === 1;
}
