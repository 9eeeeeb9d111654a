import { invalid } from '../../../core/api/request-error.js';
import type { StartRequest } from '../../../core/api/requests.js';
import { type FileSettings, fileSettingsOf } from '../../../core/plan/isolation.js';
import type { ApplyMode, Plan, Problem } from '../../../core/plan/schema.js';
import type { FilesSpec } from '../../../core/run/files/contract.js';
import { whyNoSnapshots } from '../../../workspace/snapshots/root.js';
import type { RunSettings } from '../deps.js';

/** The request's word counts first, then that of the flow or, for a goal, the config's. */
export function filesSpecOf(
  request: StartRequest,
  plan: Plan | undefined,
  config: RunSettings,
): FilesSpec | undefined {
  const standing = standingOf(request, plan, config);
  const {
    snapshots = standing.snapshots,
    isolate = standing.isolate,
    apply = standing.apply ?? 'ask',
  } = request;
  const protect = request.protect?.length ? request.protect : undefined;
  if (protect ?? isolate) return { snapshots, isolate: { apply, protect } };
  return snapshots === undefined ? undefined : { snapshots };
}

/** A plan that a model sent is no way around what the config asks of a goal. */
function standingOf(
  request: StartRequest,
  plan: Plan | undefined,
  { isolate, apply }: RunSettings,
): FileSettings {
  if (!plan) return { isolate, apply };
  const own = fileSettingsOf(plan);
  if (request.origin !== 'model' || request.flow !== undefined) return own;
  return { ...own, isolate: isolate || own.isolate, apply: own.apply ?? apply };
}

const CAUTION: Record<ApplyMode, number> = { auto: 0, ask: 1, never: 2 };

/** A safeguard that was edited into a flow holds from its reload on. None is lifted, since the request may have asked for it too. */
export function reloadFiles(
  current: FilesSpec | undefined,
  before: FileSettings,
  after: FileSettings,
): { files?: FilesSpec; problems: Problem[] } {
  const files = { ...current };
  if (after.isolate && !before.isolate && !files.isolate) {
    const message = 'it works in the workspace itself; only a new run can have a private copy';
    return { problems: [{ code: 'invalid_value', path: 'isolate', message }] };
  }
  const [was, apply] = [before.apply ?? 'ask', after.apply ?? 'ask'];
  if (files.isolate && CAUTION[apply] > Math.max(CAUTION[was], CAUTION[files.isolate.apply]))
    files.isolate = { ...files.isolate, apply };
  if (after.snapshots && !before.snapshots) files.snapshots = true;
  else if (after.snapshots === undefined && before.snapshots === false && !files.snapshots)
    delete files.snapshots;
  return { files: current === undefined && !files.snapshots ? undefined : files, problems: [] };
}

/** Refuses at once what a worker would only find out. One on another queue may have another disk. */
export async function checkSnapshots(
  { queue }: StartRequest,
  files: FilesSpec | undefined,
  workspace: string,
): Promise<void> {
  const why = files?.snapshots && queue === undefined ? await whyNoSnapshots(workspace) : undefined;
  if (why === undefined) return;
  const message = `snapshots cannot be taken. ${why}`;
  throw invalid('The run cannot start', [{ code: 'invalid_value', path: 'snapshots', message }]);
}
