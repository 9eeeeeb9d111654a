import type { ApplyMode, Budget } from '../../core/plan/schema.js';
import type { StepRules } from '../../core/plan/step-checks.js';
import type { Store } from '../../platform/store/store.js';
import type { Permissions } from '../../tools/permissions/schema.js';
import type { Toolbox } from '../../tools/toolbox.js';
import type { WebhookConfig } from '../../worker/webhooks/schema.js';
import type { Spool } from '../../workspace/command/spool.js';
import type { WorkspaceSettings } from '../../workspace/resolve.js';
import type { Temporal } from './temporal.js';
import type { Timelines } from './timelines.js';

/** The part of the config that decides how a run starts. */
export interface RunSettings extends WorkspaceSettings {
  /** The folder of registered flows. */
  flows: string;
  budget: Budget;
  permissions: Permissions;
  /** For goals and for plans that a model sends, like `apply`. */
  isolate: boolean;
  apply: ApplyMode;
  webhooks: WebhookConfig[];
}

/** What the operations on runs work with. */
export interface RunsDeps {
  temporal: Temporal;
  timelines: Timelines;
  store: Store;
  spool: Spool;
  config: RunSettings;
  rules: () => Promise<StepRules>;
  toolbox: Toolbox;
  rollAfterCalls?: number;
}
