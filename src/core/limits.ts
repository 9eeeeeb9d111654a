const MB = 1024 * 1024;

export const DEFAULT_MAX_PARALLEL = 8;

export const LIMITS = {
  /** A request or a plan file. */
  requestBytes: 4 * MB,
  nestingDepth: 64,
  /** Steps of one run, after fan-out. */
  steps: 5000,
  /** Groups and called flows inside one another. */
  groupDepth: 8,
  /** The most that `maxIterations` may be. */
  rounds: 100_000,
  /** One event's data, as JSON. */
  eventChars: 256 * 1024,
  eventIdChars: 200,
  /** Events that a run keeps until a step takes them, and their data together. */
  keptEvents: 1000,
  keptEventChars: 4 * MB,
  /** What is kept of one step's output. */
  outputBytes: 64 * MB,
  /** What a model sees of one output. */
  modelOutputChars: 30_000,
  /** An output up to this size travels in history and is shown whole; a larger one goes by reference. */
  inlineChars: 4096,
  /** What the conditions or the expression of one step may cost, as condition-cost.ts counts it. */
  conditionOperations: 100_000_000,
  /** Threads at work for each kind of heavy work, and what one piece of that work may take. */
  threads: 4,
  threadSeconds: 120,
  threadMegabytes: 3072,
} as const;

/** Node fires a longer timer at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** The most that the `bash` tool's `timeout` may be. */
export const LONGEST_COMMAND_SECONDS = 3600;
