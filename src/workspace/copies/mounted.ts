/** A private copy, and the folder that it stands for: the workspace, or the repository around it. Both are real paths. */
export interface MountedCopy {
  dir: string;
  root: string;
  /** A folder that the copy never stands for, even below its root. */
  except?: string;
}
