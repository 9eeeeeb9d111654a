export { z } from 'zod';
export { BelayClient, BelayError } from './client/client.js';
export type { ClientOptions, Endpoint } from './client/transport.js';
export type { Json } from './core/json.js';
export type { Budget, Effect, Plan, Problem, Step } from './core/plan/schema.js';
export type {
  DecideRequest,
  PruneRequest,
  RetryRequest,
  RunSettings,
  StartRequest,
  SteerRequest,
} from './core/api/requests.js';
export type {
  Applied,
  ApplyRequest,
  Changes,
  DiffQuery,
  ForkRequest,
  Restored,
  RestoreRequest,
} from './core/api/files.js';
export type { CommandsQuery, StepCommands } from './core/api/commands.js';
export type { ScheduleChange, ScheduleRequest, ScheduleView, Triggered } from './core/api/schedule.js';
export type { SendRequest, Sent } from './core/api/send.js';
export type { TriggerView } from './core/api/trigger.js';
export type { UsageQuery, UsageReport } from './core/api/usage.js';
export type { EventOf, RunEvent } from './core/view/events.js';
export type { LogPiece, PlanRevision, TranscriptMessage } from './core/view/records.js';
export type { RetryPreview } from './core/view/retry-preview.js';
export type { Notice } from './core/view/notice.js';
export type {
  Check,
  ErrorType,
  GateKind,
  GateView,
  Phase,
  RunError,
  RunStatus,
  RunSummary,
  RunView,
  StepView,
  StopReason,
  Usage,
} from './core/view/schema.js';
export type { ModelListing } from './core/api/service-info.js';
export type {
  FlowEntry,
  InboxGate,
  Page,
  PageQuery,
  Pruned,
  RunFilter,
  StartedRun,
  ToolListing,
} from './core/api/listings.js';
export { defineTool, type ToolDefinition } from './tools/define.js';
export type { ToolContext } from './tools/tool.js';
export type { ToolInfo } from './core/api/listings.js';
