const PREFIX = 'schedule:';

/** Temporal adds the firing's time to this, to make the id of its workflow. */
export function firingIdStem(schedule: string): string {
  return PREFIX + schedule;
}

/** `schedule:ID`, which is also the name under which a firing starts and cancels its run. */
export function stemOfFiring(workflowId: string): string {
  return workflowId.replace(/-\d{4}-\d\d-\d\dT\d\d:[\d:.]+Z$/, '');
}

/** The schedule's id and the time, so a repeated start finds the same run. */
export function runIdOfFiring(workflowId: string): string {
  return workflowId.slice(PREFIX.length);
}

export function scheduleOfFiring(workflowId: string): string {
  return stemOfFiring(workflowId).slice(PREFIX.length);
}

/** The time that a firing stands for, however late it began. */
export function timeOfFiring(workflowId: string): number {
  return Date.parse(workflowId.slice(stemOfFiring(workflowId).length + 1));
}

export function firingIdAt(schedule: string, atMs: number): string {
  return `${firingIdStem(schedule)}-${new Date(atMs).toISOString().replace('.000', '')}`;
}
